//! Tries a runtime's profilers of one signal in turn, until one serves.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use monitor_model::{Chunk, Code, Limitation, Signal, Window};

use super::{Probe, Profiler, Request, Runtime, native};

/// The profilers of one signal of one process.
pub struct Probes<'a> {
    request: &'a Request<'a>,
    untried: std::vec::IntoIter<&'static Profiler>,
    current: Option<(&'static Profiler, Box<dyn Probe + 'a>)>,
    has_served: bool,
    is_interpreted: bool,
    /// Why each profiler that was passed over did not serve, since this was last emptied.
    pub refusals: Vec<Limitation>,
    /// From when until when the one that serves was being set up, if that was inside the target.
    pub setup: Option<[Instant; 2]>,
}

impl Runtime {
    /// The system's own profilers, whatever the runtime.
    pub fn system() -> &'static Self {
        &native::RUNTIME
    }

    fn profilers_for(&self, signal: Signal) -> Vec<&'static Profiler> {
        // An interpreter's page faults and parked threads show the interpreter, and never the user's line.
        let system = if signal == Signal::OnCpu || self.executable_is_own { native::PROFILERS } else { &[] };
        self.profilers
            .iter()
            .chain(system)
            .chain(native::LAST_RESORTS)
            .filter(|profiler| profiler.signal == signal)
            .collect()
    }

    /// The providers that could give a signal, best first.
    pub fn providers(&self, signal: Signal) -> Vec<&'static str> {
        self.profilers_for(signal).iter().map(|profiler| profiler.provider).collect()
    }

    /// Nothing is done to the target before the first chunk is taken.
    pub fn probes<'a>(&self, signal: Signal, request: &'a Request<'a>) -> Probes<'a> {
        let untried = self.profilers_for(signal);
        let refusals = Vec::from_iter(untried.is_empty().then(|| {
            let message = format!("there is no {} profiler for a {} process here", signal.noun(), self.name);
            Limitation::new(Code::Unsupported, message, "the command doctor lists what works here")
        }));
        Probes {
            request,
            untried: untried.into_iter(),
            current: None,
            has_served: false,
            is_interpreted: !self.executable_is_own,
            refusals,
            setup: None,
        }
    }
}

impl Probes<'_> {
    /// The next chunk, with its names masked. `None` means that no profiler is left; `refusals` says why.
    pub fn take(&mut self, by: &Window) -> Option<Chunk> {
        loop {
            if self.current.is_none() {
                self.open_next()?;
            }
            let (profiler, probe) = self.current.as_mut()?;
            match probe.take(by) {
                Ok(chunk) => {
                    let mut chunk = finished(chunk, profiler);
                    // An interpreter's symbols would show its insides, and none of the program.
                    let is_sampled =
                        chunk.profile.iter().flat_map(|it| it.frames()).any(|it| it.module.is_some());
                    if self.is_interpreted && is_sampled && profiler.provider != "memory" {
                        chunk.limitations.retain(|why| why.code != Code::MissingSymbols);
                    }
                    self.has_served |=
                        chunk.profile.is_some() || chunk.timeline.is_some() || chunk.count.is_some();
                    return Some(chunk);
                }
                Err(why) => self.refusals.push(why),
            }
            self.close();
            // What the next would bring could not be added to what this one has.
            if self.has_served {
                return None;
            }
        }
    }

    fn open_next(&mut self) -> Option<()> {
        while self.current.is_none() {
            let profiler = self
                .untried
                .next()
                .filter(|_| self.request.run.is_open() && self.request.process.is_alive())?;
            let began = Instant::now();
            match (profiler.open)(self.request) {
                Ok(probe) => {
                    self.setup = profiler.is_inside.then(|| [began, Instant::now() + SETTLING]);
                    self.current = Some((profiler, probe));
                }
                Err(why) if why.code == Code::NothingToDo => {}
                Err(why) => self.refusals.push(why),
            }
        }
        Some(())
    }

    /// The provider and the method of the profiler that serves.
    pub fn source(&self) -> Option<(&'static str, &'static str)> {
        self.current.as_ref().map(|(profiler, _)| (profiler.provider, profiler.method))
    }

    /// The inspector that it uses.
    pub fn address(&self) -> Option<SocketAddr> {
        self.current.as_ref()?.1.address()
    }

    /// Puts the target back. What could not be is added to `refusals`.
    pub fn close(&mut self) {
        self.refusals.extend(self.current.take().and_then(|(_, probe)| probe.close()));
    }
}

/// A runtime goes on setting its profiler up for a moment after it has been asked to.
const SETTLING: Duration = Duration::from_millis(50);

fn finished(mut chunk: Chunk, profiler: &Profiler) -> Chunk {
    for profile in chunk.profile.iter_mut().chain(&mut chunk.timeline) {
        profile.masked().into_iter().for_each(|masked| *profile = masked);
    }
    if profiler.signal == Signal::OnCpu && chunk.profile.take_if(|profile| profile.is_empty()).is_some() {
        let message = format!("{} saw nothing to sample in the window", profiler.provider);
        chunk.limitations.push(Limitation::new(
            Code::TargetIdle,
            message,
            "capture again while the slow work is running",
        ));
    }
    chunk
}
