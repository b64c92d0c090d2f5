//! A CPU profile of every JavaScript thread of a V8 runtime.
//!
//! Starting V8's profiler walks the heap, unless it is running already. So it is started once, and only where the
//! budget allows. A thread with a larger heap is sampled by asking for its stack.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use monitor_formats::v8::{CallTree, parse_cpu};
use monitor_model::{Chunk, Code, Limitation, Window};
use serde::de::IgnoredAny;
use serde_json::json;

use super::call_sites::{Evaluated, LiveFrame, console_evaluation, read_stack};
use super::refine::{Delivered, cpu_profile, profile_of_stacks};
use super::session::Ticket;
use super::v8::{Connection, LONGEST_UNOPTIMISED};
use super::{ANSWER_TIME, FIRST_ANSWER_TIME, Scripts, Thread};
use crate::runtimes::{Opened, Pause, Probe};

/// Not a whole number of milliseconds, so that it keeps no step with timers.
const INTERVAL: Duration = Duration::from_micros(5100);
/// Each live stack costs the target up to a millisecond, so beside a profile they thin out as a window goes on.
const FIRST_STACK_GAP: Duration = Duration::from_millis(60);
const STACK_GAP_GROWTH: f64 = 1.03;
/// Where they are all there is, they come this often.
const STACK_GAP_ALONE: Duration = Duration::from_millis(29);
const UNOPTIMISED_STACKS: usize = 16;
const INLINED: &str =
    "this Node's profiler loses the lines of inlined code, so a loop's head may stand for its body";
const STARTING: Pause = Pause { what: "starting V8's profiler", per_million: Duration::from_micros(1600) };

struct Recorder<'a> {
    v8: Connection<'a>,
    scripts: Scripts,
    has_asked_for_maps: bool,
    unmapped: Option<Limitation>,
    threads: HashMap<Thread, Followed>,
    trees: Vec<CallTree>,
    /// Of the threads that are profiled, to tell where calls are made from.
    stacks: Vec<Vec<LiveFrame>>,
    /// Of the others, each with the time that it stands for.
    samples: Vec<(Vec<LiveFrame>, Duration)>,
    stack_gap: Duration,
    began: Instant,
    over_budget: Option<Limitation>,
    /// Why its lines may be those of a caller.
    optimised: Option<Limitation>,
    loses_inlined_lines: bool,
}

struct Followed {
    is_profiled: bool,
    /// The request for its stack that is still unanswered.
    asked: Option<Ticket>,
    sampled_at: Instant,
}

/// With `only_if_cheap`, it fails where the profiler is over the budget.
pub(super) fn open(v8: Connection<'_>, only_if_cheap: bool) -> Opened<'_> {
    let mut recorder = Recorder {
        scripts: Scripts::new(v8.request.process.files()),
        v8,
        has_asked_for_maps: false,
        unmapped: None,
        threads: HashMap::new(),
        trees: Vec::new(),
        stacks: Vec::new(),
        samples: Vec::new(),
        stack_gap: FIRST_STACK_GAP,
        began: Instant::now(),
        over_budget: None,
        optimised: None,
        loses_inlined_lines: false,
    };
    recorder.start_new_threads()?;
    recorder.over_budget.clone().filter(|_| only_if_cheap).map_or(Ok(()), Err)?;
    recorder.v8.request.touched.add("read its stack with a fixed expression");
    recorder.loses_inlined_lines =
        recorder.v8.dialect.is_node && !recorder.v8.node_version().is_ok_and(|version| version < 22);
    recorder.began = Instant::now();
    if recorder.v8.dialect.loses_positions {
        recorder.optimised = recorder.read_unoptimised_stacks().err();
    }
    Ok(Box::new(recorder))
}

impl Probe for Recorder<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        let mut next_stack = Instant::now() + STACK_GAP_ALONE;
        loop {
            self.start_new_threads()?;
            if !self.v8.listen(by)? {
                break;
            }
            let is_alone = self.over_budget.is_some();
            if Instant::now() >= next_stack && (is_alone || !self.v8.dialect.loses_positions) {
                self.ask_for_stacks()?;
                self.stack_gap = self.stack_gap.mul_f64(STACK_GAP_GROWTH).min(Duration::from_secs(5));
                next_stack = Instant::now() + if is_alone { STACK_GAP_ALONE } else { self.stack_gap };
            }
        }
        self.collect_profiles()?;
        Ok(self.chunk())
    }

    fn address(&self) -> Option<SocketAddr> {
        Some(self.v8.address())
    }

    fn close(self: Box<Self>) -> Option<Limitation> {
        self.v8.close()
    }
}

impl Recorder<'_> {
    /// It lasts only as long as it takes to see where calls are made from.
    fn read_unoptimised_stacks(&mut self) -> Result<(), Limitation> {
        let because = "its optimised code may show a caller in place of the function that ran";
        let attach =
            self.v8.request.attach(because, "runs it unoptimised for a moment to find the exact line")?;
        self.v8.stop_optimising(&Thread::Main, attach)?;
        let unoptimised = self.v8.request.run.dependant(LONGEST_UNOPTIMISED);
        while unoptimised.is_open() && self.stacks.len() < UNOPTIMISED_STACKS {
            self.ask_for_stacks()?;
            // One message, or a short pause when there is none.
            self.v8.session.pump()?;
            unoptimised.wait(FIRST_STACK_GAP / 6);
        }
        self.v8.optimise_again(&Thread::Main)
    }

    fn start_new_threads(&mut self) -> Result<(), Limitation> {
        for thread in self.v8.session.threads() {
            if self.threads.contains_key(&thread) {
                continue;
            }
            self.v8.session.send(&thread, "Profiler.enable", json!({}))?;
            self.v8.session.send(
                &thread,
                "Profiler.setSamplingInterval",
                json!({"interval": INTERVAL.as_micros()}),
            )?;
            let started = self.v8.walk(STARTING, &thread, "Profiler.start", json!({}));
            match &started {
                Ok(()) => self.v8.request.touched.add("ran its CPU profiler"),
                // Without positions, optimised code gives its stack only between two callbacks.
                Err(why) if why.code == Code::OverBudget && !self.v8.dialect.loses_positions => {
                    self.over_budget = Some(why.clone());
                    // Left enabled, it would be started along with any other session's.
                    self.v8.session.send(&thread, "Profiler.disable", json!({}))?;
                }
                Err(why) if thread == Thread::Main => return Err(why.clone()),
                // A worker may have ended.
                Err(_) => {}
            }
            self.threads.insert(
                thread,
                Followed { is_profiled: started.is_ok(), asked: None, sampled_at: Instant::now() },
            );
        }
        Ok(())
    }

    /// Returns whether the thread can be asked again.
    fn collect_stack(&mut self, thread: &Thread) -> bool {
        let Some(followed) = self.threads.get_mut(thread) else { return false };
        let Some(ticket) = followed.asked else { return true };
        let Some(reply) = self.v8.session.take::<Evaluated<Vec<LiveFrame>>>(ticket) else { return false };
        let time = std::mem::replace(&mut followed.sampled_at, Instant::now()).elapsed();
        followed.asked = None;
        match reply.map(|reply| reply.result.value) {
            Ok(stack) if followed.is_profiled => self.stacks.push(stack),
            Ok(stack) => self.samples.push((stack, time)),
            Err(_) => {}
        }
        true
    }

    fn ask_for_stacks(&mut self) -> Result<(), Limitation> {
        for thread in self.v8.session.threads() {
            if self.collect_stack(&thread) {
                let ticket = self.v8.session.send(&thread, "Runtime.evaluate", read_stack())?;
                self.threads.entry(thread).and_modify(|followed| followed.asked = Some(ticket));
            }
        }
        Ok(())
    }

    /// A recording is had only by ending it. A brief second one keeps the profiler running until the next begins.
    fn collect_profiles(&mut self) -> Result<(), Limitation> {
        let (mut stopping, goes_on) = (Vec::new(), self.v8.request.run.is_open());
        for thread in self.v8.session.threads() {
            if !self.threads.get(&thread).is_some_and(|followed| followed.is_profiled) {
                continue;
            }
            let mut send = |method, params| self.v8.session.send(&thread, method, params);
            send("Runtime.evaluate", console_evaluation("profile('monitor')"))?;
            let stop = send("Profiler.stop", json!({}))?;
            if goes_on {
                send("Profiler.start", json!({}))?;
            }
            send("Runtime.evaluate", console_evaluation("profileEnd('monitor')"))?;
            stopping.push((stop, thread));
        }
        let mut patience = Window::of(if goes_on { ANSWER_TIME } else { FIRST_ANSWER_TIME });
        for (ticket, thread) in stopping {
            let tree = self.v8.session.wait::<Delivered>(&thread, ticket, &patience).and_then(|delivered| {
                let unreadable = |error| {
                    Limitation::new(
                        Code::BadCapture,
                        format!("its profile is unreadable: {error}"),
                        "run it again",
                    )
                };
                parse_cpu(delivered.profile.get().as_bytes()).map_err(unreadable)
            });
            if thread == Thread::Main {
                self.trees.push(tree?);
                patience = Window::of(FIRST_ANSWER_TIME);
            } else {
                // A worker that has ended takes its profile along.
                self.trees.extend(tree);
            }
            self.collect_stack(&thread);
        }
        self.v8.session.events::<IgnoredAny>("Profiler.consoleProfileFinished");
        Ok(())
    }

    fn chunk(&mut self) -> Chunk {
        let profiled = self.trees.iter().flat_map(|tree| &tree.nodes).map(|node| node.frame.url.as_str());
        let mut urls = profiled.chain(self.samples.iter().flat_map(|(stack, _)| stack).map(LiveFrame::url));
        if !self.has_asked_for_maps
            && urls.any(|url| url.starts_with(['f', '/']) && Scripts::is_transpiled(url))
        {
            self.has_asked_for_maps = true;
            self.unmapped = self.v8.ask_for_maps(&mut self.scripts).err();
        }
        let dialect = self.v8.dialect;
        let profiled =
            cpu_profile(&self.trees, &self.stacks, &mut self.scripts, dialect, INTERVAL.as_nanos() as f64);
        let mut profile = profile_of_stacks(&profiled, &self.samples, &mut self.scripts, dialect);
        profile.duration = Some(self.began.elapsed());
        let asked = "its stack was asked for and not sampled, so time in a built-in is charged to the code that runs next";
        Chunk {
            notes: self
                .over_budget
                .as_ref()
                .map(|_| asked)
                .or(self.loses_inlined_lines.then_some(INLINED))
                .into_iter()
                .map(String::from)
                .collect(),
            limitations: self
                .scripts
                .limitation()
                .into_iter()
                .chain(self.unmapped.clone())
                .chain(self.optimised.clone())
                .chain(self.over_budget.clone())
                .collect(),
            may_hide_calls: self.loses_inlined_lines
                || self.optimised.is_some()
                || self.over_budget.is_some(),
            ..Chunk::of(profile)
        }
    }
}
