//! Starts the sick programs, watches them, and ends them.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use monitor_adapters::{Permit, Request, Runtime, Touched};
use monitor_host::{Meter, Process, descendants, list_processes};
use monitor_model::{
    Frame, NodeId, ProcessIdentity, Profile, Signal, Source, Stream, Symptom, Track, Window,
};
pub(crate) use monitor_test_support::skip;
use rustix::process::{Pid, kill_process_group};
use tempfile::TempDir;

const SOURCES: [(&str, &str); 4] = [
    ("worker.py", include_str!("fixtures/worker.py")),
    ("Shop.java", include_str!("fixtures/Shop.java")),
    ("future_python.c", include_str!("fixtures/future_python.c")),
    ("embedder.c", include_str!("fixtures/embedder.c")),
];

pub(crate) const AS_NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";
pub(crate) const CONTAINED: &str = "unshare --pid --mount --net --fork --kill-child --mount-proc";

/// Tries until there is a value.
pub(crate) fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(started.elapsed() < Duration::from_secs(30), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A folder with a copy of the programs.
pub(crate) struct Stage(TempDir);

impl Stage {
    /// Runs the shell commands of `build`, or skips the test if one of the tools is missing.
    pub(crate) fn building(build: &str) -> Option<Self> {
        let stage = Self(tempfile::tempdir().unwrap());
        fs::set_permissions(stage.0.path(), Permissions::from_mode(0o755)).unwrap();
        SOURCES.iter().for_each(|(name, text)| fs::write(stage.path(name), text).unwrap());
        let output = stage.shell(build).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        if output.status.code() == Some(127) {
            return skip(&format!("a tool is missing for `{build}`: {}", errors.trim()));
        }
        assert!(output.status.success(), "{build}: {errors}");
        Some(stage)
    }

    /// This stage, if `wrapper` has the rights to run a command.
    pub(crate) fn allowing(self, wrapper: &str) -> Option<Self> {
        self.output(&format!("{wrapper} true"))
            .or_else(|| skip(&format!("`{wrapper}` needs root")))
            .map(|_| self)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.0.path());
        command
    }

    /// What a script prints, if it succeeds.
    pub(crate) fn output(&self, script: &str) -> Option<String> {
        let output = self.shell(script).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// Starts a program, and waits until it says `ready`, with the pid to watch if that is a child's.
    pub(crate) fn start(&self, command: &str) -> Running {
        let mut shell = self.shell(&format!("exec {command}"));
        let mut group = Group(shell.stdout(Stdio::piped()).process_group(0).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(group.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let named = line.strip_prefix("ready").unwrap_or_else(|| panic!("{command}: {line}")).trim().parse();
        let contained = || Some(descendants(group.0.id(), &list_processes()).first()?.pid);
        let pid = named.ok().or_else(contained).unwrap_or(group.0.id());
        Running { process: Process::open(pid).unwrap(), touched: Touched::default(), _group: group }
    }
}

struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), rustix::process::Signal::KILL);
        let _ = self.0.wait();
    }
}

pub(crate) struct Running {
    pub(crate) process: Process,
    pub(crate) touched: Touched,
    _group: Group,
}

impl Running {
    /// Takes a chunk for each of `slices`, and calls `between` after each.
    fn record(
        &self,
        signal: Signal,
        slices: impl IntoIterator<Item = Window>,
        attach: bool,
        mut between: impl FnMut() -> f64,
    ) -> Stream {
        let (run, permit) = (Window::endless(), Permit::new(attach, None));
        let request = Request {
            process: &self.process,
            run: &run,
            permit: &permit,
            address: None,
            touched: &self.touched,
        };
        let (mut probes, mut stream) =
            (Runtime::of(&self.process).probes(signal, &request), Stream::of(signal));
        for slice in slices {
            let Some(chunk) = probes.take(&slice) else { break };
            stream.source = probes
                .source()
                .map(|(provider, _)| Source { provider: provider.into(), ..Source::default() });
            stream.add(monitor_model::Chunk { at_seconds: between(), ..chunk });
        }
        probes.close();
        Stream { refusals: probes.refusals, ..stream }
    }

    pub(crate) fn observe_in(&self, signal: Signal, window: &Window, attach: bool) -> Stream {
        self.record(signal, [window.clone()], attach, || 0.0)
    }

    /// A second of it in four chunks, with what the kernel shows meanwhile.
    fn track(&self, signal: Signal, attach: bool) -> Track {
        let (clock, (mut meter, mut measurements)) = (Window::endless(), Meter::start(&self.process, 0.0));
        let stream =
            self.record(signal, (0..4).map(|_| Window::of(Duration::from_millis(250))), attach, || {
                meter.read(&mut measurements, clock.elapsed().as_secs_f64());
                clock.elapsed().as_secs_f64()
            });
        meter.look_at_threads(&mut measurements);
        let identity =
            ProcessIdentity { runtime: Runtime::of(&self.process).name.into(), ..ProcessIdentity::default() };
        Track { identity, measurements, streams: vec![stream], ..Track::default() }
    }

    pub(crate) fn observe(&self, signal: Signal, attach: bool) -> Stream {
        self.track(signal, attach).streams.remove(0)
    }

    /// Asserts that `provider` charges most of the CPU time to the line marked `at NAME`.
    #[track_caller]
    pub(crate) fn assert_busy_at(&self, name: &str, provider: &str) -> Profile {
        let seen = eventually("there are enough samples", || {
            let seen = self.observe(Signal::OnCpu, false);
            assert_eq!(served_by(&seen), provider);
            latest(&seen).filter(|profile| profile.samples() >= 10)
        });
        // A young JVM also compiles and collects, which has no stack.
        let stacks = || seen.stacks().filter(|(stack, _)| frames(&seen, *stack).any(|it| it.file.is_some()));
        let there: f64 = stacks().filter(|(stack, _)| is_at(&seen, *stack, name)).map(|it| it.1).sum();
        let share = there / stacks().map(|it| it.1).sum::<f64>();
        assert!(share > 0.7, "{share} at {name} in {:?}", self.process.executable());
        seen
    }

    /// What the rules say of each of its stuck threads.
    pub(crate) fn stuck_now(&self, attach: bool) -> Vec<String> {
        let track = self.track(Signal::Threads, attach);
        assert!(latest(&track.streams[0]).is_some(), "{:?}", track.streams[0].refusals);
        let faults = monitor_analysis::examine(&track).faults.into_iter();
        faults.filter(|fault| fault.symptom == Symptom::Blocked).flat_map(|fault| fault.evidence).collect()
    }

    /// The same, once `count` threads are stuck.
    pub(crate) fn stuck(&self, count: usize, attach: bool) -> Vec<String> {
        eventually("its threads are stuck", || {
            Some(self.stuck_now(attach)).filter(|stuck| stuck.len() == count)
        })
    }

    /// Asserts that two threads wait for each other at the line marked `at NAME`.
    #[track_caller]
    pub(crate) fn assert_deadlocked_at(&self, name: &str, attach: bool) {
        let (stuck, threads) = (self.stuck(2, attach), self.process.thread_ids().unwrap());
        for (one, other) in [(&stuck[0], &stuck[1]), (&stuck[1], &stuck[0])] {
            let id: u32 = other.split(' ').nth(1).unwrap().parse().unwrap();
            assert!(one.contains(&format!(":{}) waits for", marked_line(name))), "{one}");
            assert!(one.contains(&format!("held by thread {id} ")) && threads.contains(&id), "{stuck:?}");
        }
    }
}

pub(crate) fn latest(stream: &Stream) -> Option<Profile> {
    stream.profiles().next_back().cloned()
}

#[track_caller]
pub(crate) fn served_by(stream: &Stream) -> &str {
    &stream.source.as_ref().unwrap_or_else(|| panic!("{:?}", stream.refusals)).provider
}

pub(crate) fn marked_line(name: &str) -> u32 {
    let marked = |text: &str| text.lines().position(|line| line.ends_with(&format!(" at {name}")));
    SOURCES.iter().find_map(|(_, text)| marked(text)).unwrap() as u32 + 1
}

fn frames(profile: &Profile, stack: NodeId) -> impl Iterator<Item = &Frame> {
    profile.frames_of(stack).map(|frame| profile.frame(frame))
}

/// Whether a stack passes through the function `name`, at its marked line.
pub(crate) fn is_at(profile: &Profile, stack: NodeId, name: &str) -> bool {
    let line = marked_line(name);
    frames(profile, stack).any(|frame| frame.function.ends_with(name) && frame.line == Some(line))
}
