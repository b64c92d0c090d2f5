//! A CPU profile of every JavaScript thread of a V8 runtime.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use monitor_formats::v8::{CallTree, parse_cpu};
use monitor_model::{Code, Cut, Limitation, Window};
use serde_json::{Value, json};

use super::call_sites::{Evaluated, LiveFrame, read_stack};
use super::refine::{Delivered, cpu_profile};
use super::session::Ticket;
use super::v8::stop_optimising;
use super::{ANSWER_TIME, Dialect, FIRST_ANSWER_TIME, Scripts, Session, Thread};
use crate::runtime::{Capture, Request};

/// Not a whole number of milliseconds, so that it keeps no step with timers.
const INTERVAL: Duration = Duration::from_micros(3100);
/// Each live stack costs the target up to a millisecond, so they thin out as a window goes on.
const FIRST_STACK_GAP: Duration = Duration::from_millis(60);
const STACK_GAP_GROWTH: f64 = 1.03;
const UNOPTIMISED_STACKS: usize = 16;
const LONGEST_UNOPTIMISED: Duration = Duration::from_secs(1);
/// Node holds its exit while a session is open, and says so with this event.
const EXITING: &str = "NodeRuntime.waitingForDisconnect";

pub(super) fn profile_cpu(
    session: Session,
    dialect: Dialect,
    request: &Request<'_>,
) -> Result<Capture, Limitation> {
    let mut recorder = Recorder {
        session,
        dialect,
        request,
        recording: HashMap::new(),
        trees: Vec::new(),
        stacks: Vec::new(),
        stack_gap: FIRST_STACK_GAP,
        recorded: Duration::ZERO,
    };
    request.touched.add("ran its CPU profiler, and read its stack with a fixed expression");
    if dialect.loses_positions {
        recorder.read_unoptimised_stacks()?;
    }
    let outcome = request.slices().try_for_each(|slice| recorder.record(&slice));
    match outcome {
        Err(limitation) if recorder.trees.is_empty() => Err(limitation),
        outcome => Ok(recorder.finish(outcome.err().filter(|_| request.process.is_alive()))),
    }
}

struct Recorder<'a> {
    session: Session,
    dialect: Dialect,
    request: &'a Request<'a>,
    /// The threads whose profiler runs, each with the request for its stack that is still unanswered.
    recording: HashMap<Thread, Option<Ticket>>,
    trees: Vec<CallTree>,
    stacks: Vec<Vec<LiveFrame>>,
    stack_gap: Duration,
    recorded: Duration,
}

impl Recorder<'_> {
    /// Running unoptimised is slow, so it lasts only as long as it takes to see where calls are made from.
    fn read_unoptimised_stacks(&mut self) -> Result<(), Limitation> {
        self.start_new_threads()?;
        stop_optimising(&mut self.session, &Thread::Main, self.request)?;
        let unoptimised =
            self.request.window.dependant(LONGEST_UNOPTIMISED.min(self.request.window.length() / 2));
        while unoptimised.is_open() && self.stacks.len() < UNOPTIMISED_STACKS {
            self.ask_for_stacks()?;
            // One message, or a short pause when there is none.
            self.session.pump()?;
            unoptimised.wait(FIRST_STACK_GAP / 6);
        }
        self.recorded += unoptimised.elapsed();
        self.session.send(&Thread::Main, "Profiler.stopPreciseCoverage", json!({})).map(drop)
    }

    fn record(&mut self, slice: &Window) -> Result<(), Limitation> {
        let mut next_stack = Instant::now() + FIRST_STACK_GAP / 2;
        loop {
            self.start_new_threads()?;
            self.session.pump()?;
            if !self.session.events::<Value>(EXITING).is_empty() {
                self.request.window.cut(Cut::TargetExited);
                slice.cut(Cut::TargetExited);
            }
            if !slice.is_open() {
                break;
            }
            if Instant::now() >= next_stack && !self.dialect.loses_positions {
                self.ask_for_stacks()?;
                self.stack_gap = self.stack_gap.mul_f64(STACK_GAP_GROWTH);
                next_stack = Instant::now() + self.stack_gap;
            }
        }
        self.recorded += slice.elapsed();
        self.stop()
    }

    fn start_new_threads(&mut self) -> Result<(), Limitation> {
        for thread in self.session.threads() {
            if self.recording.contains_key(&thread) {
                continue;
            }
            self.session.send(&thread, "Profiler.enable", json!({}))?;
            self.session.send(
                &thread,
                "Profiler.setSamplingInterval",
                json!({"interval": INTERVAL.as_micros()}),
            )?;
            self.session.send(&thread, "Profiler.start", json!({}))?;
            self.recording.insert(thread, None);
        }
        Ok(())
    }

    fn collect_stack(&mut self, ticket: Ticket) -> bool {
        let reply = self.session.take::<Evaluated<Vec<LiveFrame>>>(ticket);
        let has_come = reply.is_some();
        self.stacks.extend(reply.and_then(Result::ok).map(|reply| reply.result.value));
        has_come
    }

    fn ask_for_stacks(&mut self) -> Result<(), Limitation> {
        for thread in self.session.threads() {
            let Some(asked) = self.recording.get(&thread).copied() else { continue };
            if asked.is_none_or(|ticket| self.collect_stack(ticket)) {
                let ticket = self.session.send(&thread, "Runtime.evaluate", read_stack())?;
                self.recording.insert(thread, Some(ticket));
            }
        }
        Ok(())
    }

    fn stop(&mut self) -> Result<(), Limitation> {
        let mut stopping = Vec::new();
        for (thread, asked) in std::mem::take(&mut self.recording) {
            stopping.push((self.session.send(&thread, "Profiler.stop", json!({}))?, thread, asked));
        }
        stopping.sort_by_key(|(_, thread, _)| *thread != Thread::Main);
        let is_cut = self.request.window.cut_by().is_some();
        let mut patience = Window::of(if is_cut { FIRST_ANSWER_TIME } else { ANSWER_TIME });
        for (ticket, thread, asked) in stopping {
            let tree = self.session.wait::<Delivered>(&thread, ticket, &patience).and_then(|delivered| {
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
            if let Some(ticket) = asked {
                self.collect_stack(ticket);
            }
        }
        Ok(())
    }

    fn finish(mut self, cut_short: Option<Limitation>) -> Capture {
        let mut frames = self.trees.iter().flat_map(|tree| &tree.nodes).map(|node| &node.frame);
        let mut scripts = Scripts::new(self.request.process.files());
        if frames.any(|frame| frame.url.starts_with(['f', '/']) && Scripts::is_transpiled(&frame.url)) {
            scripts.ask_runtime(&mut self.session);
        }
        drop(self.session);
        let each = INTERVAL.as_nanos() as f64;
        let mut profile = cpu_profile(&self.trees, &self.stacks, &mut scripts, self.dialect, each);
        profile.duration = Some(self.recorded);
        Capture {
            limitations: cut_short.into_iter().chain(scripts.limitation()).collect(),
            ..Capture::of(&profile)
        }
    }
}
