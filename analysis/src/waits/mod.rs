//! Tells the waits of requests and jobs from those of workers that have nothing to do.
//!
//! The kernel says what a thread waits for, its frames say why, and the process's sockets say whether anyone is
//! kept waiting by it.

pub(crate) mod lanes;
pub(crate) mod load;
pub(crate) mod marks;
pub(crate) mod stays;
pub(crate) mod wall;

use std::net::SocketAddr;

use foldhash::HashSet;
use monitor_model::{Confidence, NodeId, Signal, Task, TimeShare, Track, Wait, WaitKind};

use self::load::{Flow, Load};
use self::marks::{Mark, Marks};
use self::stays::{Stay, stays_of};
use crate::runtimes::traits_of;

/// Two counts fit if their logarithms are this close, which is a factor of three.
const FITS: f64 = 1.1;
/// A job's call that has taken this long may be a poll for the next job.
const LONG_POLL: f64 = 9.0;

/// What is waited for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Awaited {
    Peer(Option<String>),
    Lookup,
    /// One that does not read its answer.
    Client,
    Lock,
    Pool,
    Room,
    Result,
    /// A condition, a queue or a channel.
    Signal,
    Pipe,
    Child,
    FileLock(String),
    Disk,
    Sleep,
}

impl Awaited {
    pub(crate) fn kind(&self) -> WaitKind {
        match self {
            Self::Peer(_) | Self::Lookup | Self::Client => WaitKind::Socket,
            Self::Lock => WaitKind::Lock,
            Self::Pool | Self::Room | Self::Result | Self::Signal => WaitKind::Pool,
            Self::Pipe => WaitKind::Pipe,
            Self::Child => WaitKind::Child,
            Self::FileLock(_) | Self::Disk => WaitKind::File,
            Self::Sleep => WaitKind::Timer,
        }
    }

    /// As in "waiting for …".
    pub(crate) fn noun(&self) -> String {
        match self {
            Self::Peer(Some(address)) => return address.clone(),
            Self::FileLock(path) => return format!("a lock on {path}"),
            Self::Peer(None) => "a peer",
            Self::Lookup => "a name lookup",
            Self::Client => "a client to read its answer",
            Self::Lock => "a lock",
            Self::Pool => "a free connection of a pool",
            Self::Room => "a permit, or room in a queue",
            Self::Result => "another worker's result",
            Self::Signal => "something inside the process",
            Self::Pipe => "the other end of a pipe",
            Self::Child => "a child process",
            Self::Disk => "the disk",
            Self::Sleep => "the end of a sleep",
        }
        .into()
    }

    /// Whether it is the doing of other workers, whose own waits say more.
    pub(crate) fn is_second_hand(&self) -> bool {
        matches!(self, Self::Room | Self::Result | Self::Signal)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Doing {
    Running,
    Idle,
    /// With how sure it is that this is no idling.
    Waiting(Awaited, Confidence),
}

impl Doing {
    /// Its name among a finding's shares of time.
    pub(crate) fn label(&self) -> Option<String> {
        match self {
            Self::Running => Some(TimeShare::RUNNING.into()),
            Self::Idle => None,
            Self::Waiting(awaited, _) => Some(awaited.noun()),
        }
    }
}

/// All that one process's workers did.
pub(crate) struct Work<'a> {
    track: &'a Track,
    pub(crate) load: Load<'a>,
    pub(crate) stays: Vec<Stay<'a>>,
    /// For each stay, what it waits for, be it idle or not, and whether that counts.
    pub(crate) awaited: Vec<Option<Awaited>>,
    pub(crate) doings: Vec<Doing>,
    has_own_code: bool,
    has_request_frames: bool,
    /// Whether it serves a listener, and mostly no thread waits there for the next connection.
    pub(crate) has_nobody_accepting: bool,
}

/// What the marks alone say is waited for.
pub(crate) fn by_marks(calls: Marks) -> Option<Awaited> {
    let meanings = [
        (Mark::Lookup, Awaited::Lookup),
        (Mark::Retry, Awaited::Sleep),
        // A pool that is making a connection waits for the peer.
        (Mark::Pool, if calls.has(Mark::Stream) { Awaited::Peer(None) } else { Awaited::Pool }),
        (Mark::Child, Awaited::Child),
        (Mark::Disk, Awaited::Disk),
        (Mark::Lock, Awaited::Lock),
        (Mark::Query, Awaited::Peer(None)),
        (Mark::Client, Awaited::Peer(None)),
        (Mark::Room, Awaited::Room),
        (Mark::Result, Awaited::Result),
        (Mark::Sleep, Awaited::Sleep),
        (Mark::Signal, Awaited::Signal),
    ];
    meanings.into_iter().find(|(mark, _)| calls.has(*mark)).map(|(_, awaited)| awaited)
}

fn awaited_at(stay: &Stay<'_>) -> Option<Awaited> {
    let marked = by_marks(stay.calls);
    match stay.wait {
        Wait::Nothing | Wait::Accept | Wait::Stopped | Wait::Client { is_writing: false } => None,
        // A thread that waits for a lock inside such a function is not the one that takes the message.
        Wait::Mutex { .. } => (stay.stack != NodeId::ROOT).then_some(Awaited::Lock),
        Wait::Disk => Some(Awaited::Disk),
        _ if stay.calls.has(Mark::Idle) => None,
        _ if matches!(marked, Some(Awaited::Lookup | Awaited::Child)) => marked,
        Wait::Socket { peer, .. } => Some(Awaited::Peer(Some(peer.clone()))),
        Wait::Client { .. } => Some(Awaited::Client),
        Wait::FileLock { path } => Some(Awaited::FileLock(path.clone())),
        Wait::Pipe { .. } => Some(Awaited::Pipe),
        Wait::Child => Some(Awaited::Child),
        Wait::Timer => Some(Awaited::Sleep),
        Wait::Join { .. } => Some(Awaited::Result),
        // A client may have an event loop of its own.
        Wait::Poll | Wait::Event => marked.filter(|marked| matches!(marked, Awaited::Peer(_))),
        Wait::Futex | Wait::TimedFutex => marked.or(Some(Awaited::Signal)),
        Wait::Unknown if stay.calls.has(Mark::Stream) => marked.filter(|marked| !marked.is_second_hand()),
        Wait::Unknown => marked.or((stay.signal == Signal::Tasks).then_some(Awaited::Signal)),
    }
}

impl<'a> Work<'a> {
    pub(crate) fn of(track: &'a Track) -> Self {
        let stays = stays_of(track);
        let awaited = stays.iter().map(awaited_at).collect();
        let load = Load::of(&track.measurements.traffic);
        let threads = || stays.iter().filter(|stay| stay.signal == Signal::Threads);
        let accepting: f64 = threads()
            .filter(|stay| matches!(stay.wait, Wait::Accept | Wait::Poll))
            .map(|stay| stay.workers)
            .sum();
        // A child may only have inherited a port on which nothing happens.
        let serves = load
            .clients
            .as_ref()
            .is_some_and(|it| it.is_timed || it.queued > 0.0 || it.address.parse::<SocketAddr>().is_err());
        let mut work = Self {
            has_own_code: stays.iter().any(|stay| stay.place.is_some()),
            has_request_frames: stays.iter().any(|stay| stay.around.has(Mark::Request)),
            has_nobody_accepting: serves && threads().count() > 0 && accepting < 0.15,
            track,
            load,
            stays,
            awaited,
            doings: Vec::new(),
        };
        work.find_peers();
        work.doings = (0..work.stays.len()).map(|index| work.doing(index)).collect();
        work.count_what_else_servers_wait_for();
        work
    }

    /// Where no frame marks a request, the threads that serve them are known by one of their waits. Then their others count too.
    fn count_what_else_servers_wait_for(&mut self) {
        let waits = self
            .stays
            .iter()
            .zip(&self.doings)
            .filter(|(stay, doing)| matches!(doing, Doing::Waiting(..)) && !self.is_in_request(stay));
        let servers: HashSet<u64> = waits.flat_map(|(stay, _)| &stay.tasks).map(|task| task.id).collect();
        for ((stay, awaited), doing) in self.stays.iter().zip(&self.awaited).zip(&mut self.doings) {
            if let Some(awaited @ (Awaited::Sleep | Awaited::Child | Awaited::FileLock(_))) = awaited
                && *doing == Doing::Idle
                && self.load.is_pressed()
                && stay.place.is_some()
                && stay.tasks.iter().all(|task| servers.contains(&task.id))
            {
                *doing = Doing::Waiting(awaited.clone(), Confidence::Medium);
            }
        }
    }

    /// A task's socket is not known. It is at the peer that has about as many requests unanswered.
    fn find_peers(&mut self) {
        let misfit = |workers: f64, peer: &Flow<'_>| {
            (workers / peer.unanswered.max(1e-3)).ln().abs() - peer.calls.ln_1p() / 1e3
        };
        for (stay, awaited) in self.stays.iter().zip(&mut self.awaited) {
            if let Some(Awaited::Peer(address @ None)) = awaited {
                let peers = self.load.peers.iter().filter(|peer| peer.is_asked());
                let best = peers.min_by(|a, b| misfit(stay.workers, a).total_cmp(&misfit(stay.workers, b)));
                // A Unix socket has no count to fit.
                let mut untimed = self.load.peers.iter().filter(|peer| !peer.is_timed);
                let only_untimed = untimed.next().filter(|_| untimed.next().is_none());
                let best = best.filter(|peer| misfit(stay.workers, peer) <= FITS).or(only_untimed).or(best);
                *address = best.map(|peer| peer.address.into());
            }
        }
        for peer in self.load.peers.iter().filter(|peer| peer.unanswered >= 0.3) {
            let may_be_there = |index: &usize| {
                let stay = &self.stays[*index];
                let is_unexplained = match self.awaited[*index] {
                    None => stay.calls.has(Mark::Stream) && !stay.calls.has(Mark::Idle),
                    Some(Awaited::Signal) => self.is_in_request(stay) && !stay.calls.has(Mark::Signal),
                    Some(_) => false,
                };
                // Only the awaits that began since the hook was set are seen.
                let fits = misfit(stay.workers, peer) <= FITS || stay.tasks[0].state == Task::AWAITING;
                *stay.wait == Wait::Unknown && stay.place.is_some() && is_unexplained && fits
            };
            let candidates = (0..self.stays.len()).filter(may_be_there);
            let best = candidates.min_by(|a, b| {
                misfit(self.stays[*a].workers, peer).total_cmp(&misfit(self.stays[*b].workers, peer))
            });
            if let Some(best) = best.filter(|_| self.workers_at(peer.address) < peer.unanswered / 2.0) {
                self.awaited[best] = Some(Awaited::Peer(Some(peer.address.into())));
                if self.stays[best].tasks[0].state == Task::AWAITING {
                    self.stays[best].workers =
                        self.stays[best].workers.max(peer.unanswered.min(self.load.unanswered()));
                }
            }
        }
    }

    /// How many workers wait for a peer, idle ones too.
    pub(crate) fn workers_at(&self, address: &str) -> f64 {
        let is_there = |(stay, awaited): &(&Stay<'_>, &Option<Awaited>)| match (stay.wait, awaited) {
            (Wait::Socket { peer, .. }, _) | (_, Some(Awaited::Peer(Some(peer)))) => peer == address,
            _ => false,
        };
        self.stays.iter().zip(&self.awaited).filter(is_there).map(|(stay, _)| stay.workers).sum()
    }

    /// Whether a stay at a peer has asked it nothing: nobody has, or it has been there for longer than any request.
    fn only_listens(&self, stay: &Stay<'_>, peer: &Flow<'_>) -> bool {
        // The next request's task may get the same address, and so seem to be the same one.
        let unexplained = peer.unanswered - (self.workers_at(peer.address) - stay.workers);
        let are_the_callers =
            stay.signal == Signal::Tasks && (0.5..2.0).contains(&(unexplained / stay.workers));
        let outlasts_calls =
            peer.is_timed && stay.stands_still() && peer.longest_seconds < 0.6 * stay.seconds();
        !peer.is_asked() || (outlasts_calls && !are_the_callers)
    }

    pub(crate) fn is_in_request(&self, stay: &Stay<'_>) -> bool {
        // An await's stack ends at the event loop.
        stay.around.has(Mark::Request) || (stay.tasks[0].state == Task::AWAITING && self.load.is_pressed())
    }

    /// Whether a stay holds up an event loop.
    pub(crate) fn is_on_loop(&self, stay: &Stay<'_>) -> bool {
        let is_called_by_one = stay.around.has(Mark::Loop)
            && !stay.calls.has(Mark::Loop)
            && !stay.around.has(Mark::Job)
            && stay.place.is_some();
        let is_main =
            stay.tasks[0].id == u64::from(self.track.key.pid) && traits_of(self.track).is_event_loop;
        stay.signal == Signal::Threads && ((is_main && *stay.wait == Wait::Disk) || is_called_by_one)
    }

    fn doing(&self, index: usize) -> Doing {
        let (stay, load) = (&self.stays[index], &self.load);
        let Some(awaited) = self.awaited[index].clone() else {
            return if *stay.wait == Wait::Nothing { Doing::Running } else { Doing::Idle };
        };
        let (is_request, is_job) = (self.is_in_request(stay), stay.around.has(Mark::Job));
        // A library's own threads idle in all sorts of ways.
        let is_a_librarys = stay.place.is_none() && !is_request && self.has_own_code;
        let holds_the_requests = || {
            if !load.is_pressed() || (self.has_request_frames && !is_job) || stay.stack == NodeId::ROOT {
                return false;
            }
            let workers: f64 = self
                .stays
                .iter()
                .filter(|it| it.place == stay.place && it.wait == stay.wait)
                .map(|it| it.workers)
                .sum();
            (workers >= load.unanswered() / 2.0 || is_job && load.turns_over())
                && (workers >= 1.5
                    || load.queued() >= 1.0
                    || load.turns_over() && workers <= 1.3 * load.unanswered())
        };
        let keeps_clients =
            load.clients.as_ref().is_none_or(|it| !it.is_timed || it.unanswered >= stay.workers / 2.0);
        let sure = |is_sure: bool| is_sure.then_some(Confidence::High);
        let likely = |is_likely: bool| is_likely.then_some(Confidence::Medium);
        let confidence = match &awaited {
            _ if is_a_librarys => None,
            _ if self.is_on_loop(stay) => sure(true),
            // A handler that has begun its answer passes on what it has subscribed to.
            Awaited::Peer(Some(peer))
                if !keeps_clients
                    && !stay.calls.has(Mark::Query)
                    && load.clients.is_some()
                    && load.peer(peer).is_some_and(|peer| self.only_listens(stay, peer)) =>
            {
                None
            }
            Awaited::Peer(_) | Awaited::Pipe | Awaited::Child | Awaited::FileLock(_) | Awaited::Client
                if is_request =>
            {
                sure(true)
            }
            Awaited::Lookup | Awaited::Pool => sure(true),
            Awaited::Disk => sure(is_request).or(likely(true)),
            Awaited::Lock => sure(is_request).or_else(|| likely(!self.takes_turns(index))),
            Awaited::Peer(address) => {
                self.asks_for_work(stay, address.as_deref().and_then(|it| load.peer(it)))
            }
            Awaited::Pipe | Awaited::Child | Awaited::FileLock(_) => {
                likely(is_job && !stay.stands_still() || holds_the_requests())
            }
            Awaited::Client => None,
            Awaited::Sleep if stay.calls.has(Mark::Retry) => sure(true),
            // A handler that has begun its answer sleeps between the events of a stream.
            Awaited::Sleep if is_request => {
                likely(keeps_clients && (load.clients.is_none() || load.queued() >= 1.0 || load.turns_over()))
            }
            Awaited::Sleep => likely(holds_the_requests()),
            Awaited::Room => likely(is_request && keeps_clients),
            // A handler of a stream waits for its pumps for as long as the client stays.
            Awaited::Result if is_request => likely(keeps_clients),
            Awaited::Result => likely(is_job && stay.workers >= 1.5),
            Awaited::Signal => (is_request
                && load.is_pressed()
                && load.turns_over()
                && load.unanswered() >= stay.workers / 2.0)
                .then_some(Confidence::Low),
        };
        confidence.map_or(Doing::Idle, |confidence| Doing::Waiting(awaited, confidence))
    }

    /// How sure it is that a call to a peer outside any request is part of some work, and no wait for the next job.
    fn asks_for_work(&self, stay: &Stay<'_>, peer: Option<&Flow<'_>>) -> Option<Confidence> {
        let is_answered = peer.is_some_and(|peer| peer.calls > 0.0);
        let explains_clients = self.load.is_pressed()
            && (self.load.turns_over() || stay.workers >= (self.load.unanswered() / 3.0).min(2.0));
        match () {
            () if stay.calls.has(Mark::Query) => Some(Confidence::High),
            () if self.has_nobody_accepting => Some(Confidence::High),
            () if peer.is_some_and(|peer| self.only_listens(stay, peer)) => None,
            () if explains_clients => Some(if stay.workers >= self.load.unanswered() / 2.0 {
                Confidence::High
            } else {
                Confidence::Medium
            }),
            () if stay.around.has(Mark::Job) && is_answered => Some(Confidence::Medium),
            // Beside a server that keeps nobody waiting, it watches a setting or a registry.
            () if !stay.calls.has(Mark::Client) || self.load.clients.is_some() => None,
            () => (is_answered && peer.is_some_and(|peer| peer.longest_seconds < LONG_POLL))
                .then_some(Confidence::Medium),
        }
    }

    /// The stay of whoever holds the lock that a stay waits for.
    pub(crate) fn holder(&self, index: usize) -> Option<usize> {
        let waiter = &self.stays[index];
        let owner = |(task, span): (&Task, &monitor_model::Span)| match span.wait {
            Wait::Mutex { owner } => Some(owner.into()),
            _ => task.held_by,
        };
        let owners: HashSet<u64> = waiter.spans().filter_map(owner).collect();
        let others = || {
            let all = self
                .stays
                .iter()
                .enumerate()
                .filter(|(other, _)| self.awaited[*other] != Some(Awaited::Lock));
            all.filter(|(_, stay)| {
                owners.is_empty() || stay.tasks.iter().any(|task| owners.contains(&task.id))
            })
        };
        // Whoever is further on in the same function has got the lock.
        let place = waiter.place.as_ref();
        let own = waiter.frames().find(|frame| place.is_some_and(|place| frame.line == place.line));
        let line_in = |stay: &Stay<'_>| {
            let same = stay.frames().find(|frame| {
                own.is_some_and(|own| (&frame.function, &frame.file) == (&own.function, &own.file))
            });
            same?.line.filter(|line| Some(*line) >= own.and_then(|own| own.line) && stay.workers >= 0.15)
        };
        let nearest = others().filter_map(|(other, stay)| Some((line_in(stay)?, other))).min();
        let busiest =
            || others().filter(|_| !owners.is_empty()).max_by(|a, b| a.1.workers.total_cmp(&b.1.workers));
        nearest.map(|(_, other)| other).or_else(|| Some(busiest()?.0))
    }

    /// Idle workers queue for a lock while its holder waits for the next job.
    fn takes_turns(&self, index: usize) -> bool {
        let waits_for_a_job = |holder: usize| {
            *self.stays[holder].wait != Wait::Nothing
                && matches!(self.awaited[holder], None | Some(Awaited::Signal | Awaited::Pipe))
        };
        // A wait that is this rare weighs nothing either way, and finding its holder is dear.
        self.stays[index].workers < 0.05 || self.holder(index).is_some_and(waits_for_a_job)
    }
}
