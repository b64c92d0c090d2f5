//! The probes that are at work, each on a thread of its own, so that a slow one holds up nothing else.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use monitor_adapters::{Permit, Probes, Request, Touched};
use monitor_analysis::Want;
use monitor_model::{Chunk, Code, Cut, Limitation, ProcessKey, Signal, Source, Window, mask};

use super::family::{Family, Member};
use super::{Plan, Reach};

/// What a probe may take beyond the window, to deliver, find symbols and put the target back.
const OVERRUN: Duration = Duration::from_secs(45);
const STACK_BYTES: usize = 16 << 20;

/// What a probe's thread sends after each slice, and once more as it ends.
struct Delivery {
    probe: usize,
    chunk: Option<Chunk>,
    refusals: Vec<Limitation>,
    source: Option<Source>,
    address: Option<SocketAddr>,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Busy,
    Idle,
    /// It was let go, and could be started again.
    Closed,
    /// Nothing more can be had.
    Spent,
}

struct Probe {
    key: ProcessKey,
    signal: Signal,
    /// That of the program that it was started on.
    life: Window,
    /// Dropping this closes it.
    slices: Option<Sender<Window>>,
    state: State,
}

impl Probe {
    fn is_open(&self) -> bool {
        matches!(self.state, State::Busy | State::Idle)
    }
}

pub(super) struct Probing {
    probes: Vec<Probe>,
    deliveries: (Sender<Delivery>, Receiver<Delivery>),
    touched: Arc<Touched>,
    permit: Arc<Permit>,
    plan: Plan,
    window: Window,
    /// The slices that are under way.
    slices: Vec<Window>,
}

impl Probing {
    pub(super) fn new(plan: &Plan, window: &Window) -> Self {
        let (plan, window) = (plan.clone(), window.clone());
        Self {
            probes: Vec::new(),
            deliveries: channel(),
            touched: Arc::default(),
            permit: Arc::new(Permit::new(plan.attach, plan.max_pause)),
            plan,
            window,
            slices: Vec::new(),
        }
    }

    /// Starts what is wanted, gives each idle probe its next slice, and closes those that are no longer wanted.
    pub(super) fn satisfy(&mut self, wants: &[Want], family: &mut Family) {
        let wanted = wants.iter().filter_map(|want| match want {
            Want::Signal(key, signal, slice) if self.plan.reach != Reach::ServiceUnprobed => {
                Some((*key, *signal, *slice))
            }
            _ => None,
        });
        for (key, signal, slice) in wanted.collect::<Vec<_>>() {
            let open = self.probes.iter().position(|it| (it.key, it.signal) == (key, signal) && it.is_open());
            let Some(probe) =
                open.or_else(|| self.start(key, signal, family)).map(|place| &mut self.probes[place])
            else {
                continue;
            };
            if let Some(slices) = probe.slices.as_ref().filter(|_| probe.state == State::Idle) {
                let slice = probe.life.dependant(slice.min(self.window.remaining()));
                // A thread that has ended has said so, or is about to.
                let _ = slices.send(slice.clone());
                probe.state = State::Busy;
                self.slices.push(slice);
            }
        }
        self.slices.retain(Window::is_open);
        for probe in self.probes.iter_mut().filter(|probe| probe.state == State::Idle) {
            tracing::debug!(pid = probe.key.pid, signal = ?probe.signal, "closes a probe that is no longer wanted");
            (probe.slices, probe.state) = (None, State::Busy);
        }
    }

    fn start(&mut self, key: ProcessKey, signal: Signal, family: &mut Family) -> Option<usize> {
        let Member { who, life, .. } = family.member(key)?;
        let (process, runtime, life) = (who.process.clone(), who.runtime, life.clone());
        let stream = family.stream(key, signal)?;
        if let Some(why) = process.protection() {
            stream.refusals.push(Limitation::new(
                Code::PermissionDenied,
                format!("it is protected: {why}"),
                "run it under an init, such as `docker run --init`",
            ));
            stream.is_over = true;
            return None;
        }
        tracing::debug!(pid = key.pid, ?signal, "starts a probe");
        let (slices, next_slices) = channel();
        let mut outbox = Outbox {
            probe: self.probes.len(),
            sender: self.deliveries.0.clone(),
            clock: self.window.clone(),
            last: None,
        };
        let (run, touched, permit, address) =
            (life.clone(), Arc::clone(&self.touched), Arc::clone(&self.permit), self.plan.address);
        let thread = std::thread::Builder::new().name(signal.noun().into()).stack_size(STACK_BYTES);
        // A thread that cannot start drops its outbox, just as one that panics does.
        let _ = thread.spawn(move || {
            let request =
                Request { process: &process, run: &run, permit: &permit, address, touched: &touched };
            outbox.serve(runtime.probes(signal, &request), &next_slices, &run);
        });
        self.probes.push(Probe { key, signal, life, slices: Some(slices), state: State::Idle });
        Some(self.probes.len() - 1)
    }

    /// Records what arrives within `time`, and returns at once if anything did.
    pub(super) fn receive(&mut self, time: Duration, family: &mut Family) -> bool {
        let first = self.deliveries.1.recv_timeout(time).ok();
        let arrived: Vec<_> = first.into_iter().chain(self.deliveries.1.try_iter()).collect();
        let has_news = !arrived.is_empty();
        for delivery in arrived {
            self.record(delivery, family);
        }
        has_news
    }

    fn record(&mut self, delivery: Delivery, family: &mut Family) -> Option<()> {
        let Delivery { probe, chunk, refusals, source, address, state } = delivery;
        let probe = self.probes.get_mut(probe)?;
        // One that has been told to close stays busy until it has.
        probe.state = if state == State::Idle && probe.slices.is_none() { State::Busy } else { state };
        // The process runs another program now.
        if probe.life.cut_by() == Some(Cut::Answered) {
            return None;
        }
        let (key, signal) = (probe.key, probe.signal);
        let (track, now) = (family.track(key)?, self.window.elapsed());
        track.caused_cpu_seconds = self.permit.spent(key.pid).as_secs_f64();
        let seconds = |then: Instant| now.saturating_sub(then.elapsed()).as_secs_f64();
        track.pauses = self.permit.pauses(key.pid).into_iter().map(|pause| pause.map(seconds)).collect();
        let stream = family.stream(key, signal)?;
        stream.is_over |= state == State::Spent;
        for why in refusals {
            tracing::debug!(pid = key.pid, ?signal, why = ?mask(&why.message), "a profiler does not serve");
            if !stream.refusals.contains(&why) {
                stream.refusals.push(why);
            }
        }
        let chunk = chunk?;
        let samples = chunk.profile.as_ref().map(monitor_model::Profile::samples);
        let provider = source.as_ref().map(|source| source.provider.as_str());
        tracing::debug!(pid = key.pid, ?signal, provider, samples, count = chunk.count, "has a chunk");
        stream.source = stream.source.take().filter(|it| Some(it.provider.as_str()) == provider).or(source);
        let identity = &mut family.track(key)?.identity;
        identity.inspect_addr = address.map(|address| address.to_string()).or(identity.inspect_addr.take());
        family.record(key, signal, chunk)
    }

    /// Ends the slices that are under way.
    pub(super) fn cut(&self, why: Cut) {
        self.slices.iter().for_each(|slice| slice.cut(why));
    }

    /// Records what the probes still have, and waits until each has put its target back. Returns what they did.
    pub(super) fn finish(mut self, family: &mut Family) -> Vec<String> {
        self.probes.iter_mut().for_each(|probe| probe.slices = None);
        let deadline = Window::of(OVERRUN);
        while self.probes.iter().any(Probe::is_open) && deadline.is_open() {
            self.receive(deadline.remaining(), family);
        }
        for probe in self.probes.iter().filter(|probe| probe.is_open()) {
            let message = format!("its {} profiler did not finish", probe.signal.noun());
            let late = Limitation::new(
                Code::Timeout,
                message,
                "look for a hung mount or an overloaded machine, and run it again",
            );
            family
                .stream(probe.key, probe.signal)
                .into_iter()
                .for_each(|stream| stream.refusals.push(late.clone()));
        }
        self.touched.list()
    }
}

/// A probe's end of the channel. It sends the last delivery when it is dropped, so a crash is delivered too.
struct Outbox {
    probe: usize,
    sender: Sender<Delivery>,
    clock: Window,
    last: Option<(State, Vec<Limitation>)>,
}

impl Outbox {
    fn serve(&mut self, mut probes: Probes<'_>, slices: &Receiver<Window>, life: &Window) {
        let mut state = State::Closed;
        for slice in slices {
            let Some(chunk) = probes.take(&slice) else {
                state = State::Spent;
                break;
            };
            let (now, at_seconds) = (Instant::now(), self.clock.elapsed().as_secs_f64());
            let seconds =
                |then: Instant| at_seconds - (now - then).as_secs_f64() + (then - now).as_secs_f64();
            let source = probes.source().map(|(provider, method)| Source {
                provider: provider.into(),
                method: method.into(),
                setup_seconds: probes.setup.map(|setup| setup.map(seconds)),
            });
            let chunk = (chunk != Chunk::default()).then_some(Chunk { at_seconds, ..chunk });
            let refusals = std::mem::take(&mut probes.refusals);
            self.send(Delivery {
                probe: self.probe,
                chunk,
                refusals,
                source,
                address: probes.address(),
                state: State::Idle,
            });
            // A runtime may be waiting for its profiler to go before it exits.
            if life.cut_by().is_some() {
                state = State::Spent;
                break;
            }
        }
        probes.close();
        self.last = Some((state, std::mem::take(&mut probes.refusals)));
    }

    fn send(&self, delivery: Delivery) {
        // The loop gives up on a probe that overruns.
        let _ = self.sender.send(delivery);
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        let crashed = Limitation::new(
            Code::Internal,
            "a profiler crashed",
            "please report this, with monitor's stderr",
        );
        let (state, refusals) = self.last.take().unwrap_or((State::Spent, vec![crashed]));
        self.send(Delivery { probe: self.probe, chunk: None, refusals, source: None, address: None, state });
    }
}
