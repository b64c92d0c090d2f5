//! Captures one profile into a file.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use monitor_adapters::{Permit, Request, Runtime, Touched};
use monitor_formats::pprof::with_extent;
use monitor_host::Launched;
use monitor_model::{
    Action, Code, CodeMap, CommandEnding, Cut, Extent, Files, Limitation, LocalFiles, ProfileSummary, Signal,
    Window, sha256_hex,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::profiling::{self, Profiled};
use super::{Operation, artifacts};
use crate::investigate::check_window;
use crate::pipeline::summarise;
use crate::remote::Link;
use crate::target::finish;
use crate::{Engine, Error, Target};

const DEFAULT_WINDOW: Duration = Duration::from_secs(5);

/// The kind of profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProfileType {
    /// Go's whole heap; elsewhere, what is allocated during the window and kept.
    #[default]
    Heap,
    /// CPU time, by the runtime's own profiler where there is one.
    Cpu,
    /// Every goroutine of a Go program.
    Goroutine,
    /// CPU time, by the system's sampler.
    Sample,
}

/// Asks for a [`ProfileCapture`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProfileRequest {
    /// What to profile.
    pub target: Target,
    /// The kind of profile.
    #[serde(rename = "type")]
    pub kind: ProfileType,
    /// How long to watch: 5 s by default, from 1 s to 5 min.
    pub duration: Option<Duration>,
    /// Watch until the target exits, with `duration` as the limit.
    pub until_exit: bool,
    /// Whether the target may be signalled or stopped.
    pub attach: bool,
    /// The longest pause that a probe may cause, if not 50 ms, or 250 ms with `attach`.
    pub max_pause: Option<Duration>,
    /// Go's pprof address. It must still be the target's.
    pub pprof_address: Option<SocketAddr>,
    /// The file to write, if not a new one in monitor's state folder. A server is not told of it.
    #[serde(skip)]
    pub output: Option<PathBuf>,
}

/// A profile's file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProfileArtifact {
    /// Where it is. Only its owner can read it.
    pub path: String,
    /// Always true: it was read back, and holds what was captured.
    pub verified: bool,
    /// Its size.
    pub size_bytes: u64,
    /// Its SHA-256.
    pub sha256: String,
}

/// A profile, or why there is none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProfileCapture {
    /// Whether there is a profile with something in it.
    pub captured: bool,
    /// The process that was profiled: a wrapper's working descendant, if a wrapper was asked for.
    pub pid: u32,
    /// The profiler that served.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The profile in brief.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<ProfileSummary>,
    /// The whole of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact: Option<ProfileArtifact>,
    /// What the profiler saw besides.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What could not be seen.
    #[serde(flatten)]
    pub limitation: Option<Limitation>,
    /// What to do next.
    pub next_actions: Vec<String>,
    /// All that was done to the target.
    pub touched: Vec<String>,
    /// How the command ended, if monitor started one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<CommandEnding>,
}

impl Operation for ProfileRequest {
    const NAME: &str = "profile";
    type Output = ProfileCapture;

    fn run(&self, engine: &Engine, run: &Window) -> Result<ProfileCapture, Error> {
        check_window(self.length(), self.until_exit)?;
        let (asked, launched) = self.target.locate(run)?;
        let process = profiling::worker(asked, run)?;
        let (pid, taken, touched) = (process.pid(), Timestamp::now(), Touched::default());
        // A file that cannot be written is found out before the target is touched.
        let (stem, draft) = self.draft(&pid.to_string())?;
        let life = run.dependant(Duration::MAX);
        let (window, missed) = (life.dependant(self.length()), launched.as_ref().map(Launched::age));
        let permit = Permit::new(self.attach || launched.is_some(), self.max_pause);
        let request = Request {
            process: &process,
            run: &life,
            permit: &permit,
            address: self.pprof_address,
            touched: &touched,
        };
        let Profiled { provider, profile, bytes, notes, mut limitations } = self.take(&request, &window);
        let cut = window.cut_by().or((!process.is_alive()).then_some(Cut::TargetExited));
        let cut = cut.filter(|cut| !self.until_exit || *cut != Cut::TargetExited);
        let (rest, mut touched) =
            (run.dependant(self.length().saturating_sub(window.elapsed())), touched.list());
        let command =
            launched.map(|launched| finish(launched, self.until_exit.then_some(&rest), &mut touched));
        let missed = missed.filter(|_| command.is_some_and(CommandEnding::is_its_own));
        let bytes = bytes
            .map(|bytes| with_extent(bytes, missed.map_or(Extent::Window, |missed| Extent::Run { missed })));
        limitations.splice(0..0, cut.map(|cut| cut.limitation(window.elapsed())));
        let artifact = bytes.map(|bytes| self.keep(draft, &stem, &bytes)).transpose()?;
        if artifact.is_none() && limitations.is_empty() {
            limitations.push(Limitation::new(Code::BadCapture, "nothing was captured", "run it again"));
        }
        let mut next_actions: Vec<_> = limitations.iter().map(|why| why.recovery.clone()).collect();
        next_actions.dedup();
        next_actions.push(match &artifact {
            Some(file) => format!("`monitor replay {}` names the line", file.path),
            None => format!(
                "{} takes the profile that fits the symptom",
                engine.voice.say(&Action::Investigate(pid))
            ),
        });
        let profile = profile.zip(artifact.as_ref()).map(|(profile, file)| ProfileSummary {
            path: Some(file.path.clone()),
            ..summarise(&profile, &CodeMap::default(), Some(pid), taken)
        });
        Ok(ProfileCapture {
            captured: artifact.is_some(),
            pid,
            provider,
            profile,
            artifact,
            notes,
            limitation: Limitation::join(limitations),
            next_actions,
            touched,
            command,
        })
    }

    fn run_on(&self, link: &Link, run: &Window) -> Result<ProfileCapture, Error> {
        self.target.check_for_server()?;
        let (stem, draft) = self.draft(
            match &self.target {
                Target::Pid(pid) => pid.to_string(),
                _ => "remote".into(),
            }
            .as_str(),
        )?;
        let (mut capture, bytes) = link.perform(self, run)?;
        if let Some(theirs) = capture.artifact.take() {
            if theirs.sha256 != sha256_hex(&bytes) {
                return Err(link.bad_answer("its profile does not match its SHA-256"));
            }
            monitor_formats::decode(&bytes).map_err(|cause| link.bad_answer(cause))?;
            let ours = self.keep(draft, &stem, &bytes)?;
            capture.next_actions.retain(|action| !action.contains(&theirs.path));
            capture.next_actions.push(format!("`monitor replay {}` names the line", ours.path));
            capture.artifact = Some(ours);
        }
        if let Some(profile) = &mut capture.profile {
            profile.path = capture.artifact.as_ref().map(|file| file.path.clone());
        }
        Ok(ProfileCapture { captured: capture.artifact.is_some(), ..capture })
    }

    fn length(&self) -> Duration {
        self.duration.unwrap_or(DEFAULT_WINDOW)
    }
}

impl ProfileRequest {
    /// The profile's path, less the extension of one that monitor names, and a file that can be renamed to it.
    fn draft(&self, name: &str) -> Result<(PathBuf, NamedTempFile), Error> {
        if self.output.as_deref() == Some(Path::new("-")) {
            let why = "a profile is read back to verify it, so it cannot go to stdout; name a file with -o";
            return Err(Error::InvalidArgument(why.into()));
        }
        let stem = self.output.clone().map_or_else(|| artifacts::new_stem("profiles", name), Ok)?;
        let draft = draft_beside(&stem).map_err(|cause| Error::unwritable(&stem, cause))?;
        Ok((stem, draft))
    }

    fn take(&self, request: &Request<'_>, window: &Window) -> Profiled {
        let runtime = Runtime::of(request.process);
        match self.kind {
            ProfileType::Heap => {
                profiling::whole(runtime, Signal::LiveHeap, request).unwrap_or_else(|refusal| {
                    profiling::over(window, runtime, Signal::Allocations, request).after(refusal)
                })
            }
            ProfileType::Cpu => profiling::over(window, runtime, Signal::OnCpu, request),
            ProfileType::Sample => profiling::over(window, Runtime::system(), Signal::OnCpu, request),
            ProfileType::Goroutine => {
                profiling::whole(runtime, Signal::Tasks, request).unwrap_or_else(|refusal| {
                    let none = Limitation::new(
                        Code::Unsupported,
                        format!("a {} process has no goroutines", runtime.name),
                        "ask for the type cpu",
                    );
                    match runtime.providers(Signal::Tasks).is_empty() {
                        true => Profiled::default().after(Some(none)),
                        false => profiling::over(
                            &window.dependant(Duration::from_millis(1)),
                            runtime,
                            Signal::Tasks,
                            request,
                        )
                        .after(refusal),
                    }
                })
            }
        }
    }

    fn keep(&self, mut draft: NamedTempFile, stem: &Path, bytes: &[u8]) -> Result<ProfileArtifact, Error> {
        let path = if self.output.is_some() { stem.into() } else { stem.with_added_extension("pb.gz") };
        let written = draft.write_all(bytes).and_then(|()| draft.as_file().sync_all()).and_then(|()| {
            draft.persist(&path)?;
            match LocalFiles.read(&path, monitor_formats::MAX_PROFILE_BYTES)? == bytes {
                true => std::path::absolute(&path),
                false => Err(io::Error::other("it does not read back as it was written")),
            }
        });
        Ok(ProfileArtifact {
            path: written.map_err(|cause| Error::unwritable(&path, cause))?.to_string_lossy().into_owned(),
            verified: true,
            size_bytes: bytes.len() as u64,
            sha256: sha256_hex(bytes),
        })
    }
}

/// A private file that can be renamed to `path`.
fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    if path.symlink_metadata().is_ok_and(|there| !there.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let path = std::path::absolute(path)?;
    let draft = tempfile::Builder::new().prefix("monitor-draft-").tempfile_in(path.parent().unwrap_or(&path));
    // The draft's own name would only confuse.
    draft.map_err(|error| error.kind().into())
}
