//! Work that spends most of its time off the CPU, where that is slow enough to matter.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use monitor_model::{
    CallStep, Confidence, Party, Profile, ProfileBuilder, ProfileKind, Signal, Symptom, TimeShare, Track,
    Unit, counted, seconds_text,
};

use super::{Fault, HEALTH_SECONDS};
use crate::runtimes::traits_of;
use crate::waits::load::{Flow, LONG};
use crate::waits::marks::Mark;
use crate::waits::stays::Stay;
use crate::waits::{Awaited, Doing, Work};

/// With fewer workers at a time than this, a wait is rare.
const MATTERS: f64 = 0.3;
/// On an event loop, every other request waits too.
const LONG_ON_A_LOOP: f64 = 0.1;
/// A wait has to last for this long, to be no burst.
const SURE_AFTER: f64 = 3.0;
/// Nothing is called stuck that has been watched for less than this.
const STUCK_AFTER: f64 = 2.0;
const USED_UP: f64 = 0.9;

/// What one process's work waits for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Delay {
    pub(crate) awaited: Awaited,
    /// Where, by time. It is empty where no stack could be had.
    pub(crate) stacks: Profile,
    /// How many workers wait there at any one time.
    pub(crate) waiting: f64,
    /// Where the workers are a fixed set of threads: how many of them wait there, and how many there are.
    pub(crate) pool: Option<[usize; 2]>,
    pub(crate) calls_per_second: Option<f64>,
    /// The longest that a call has gone without an answer.
    pub(crate) longest_seconds: f64,
    /// Where the holder of a lock is, and what it does there.
    pub(crate) holder: Option<(Option<CallStep>, Option<Awaited>)>,
    pub(crate) is_on_loop: bool,
    /// Whether the waiters are themselves the workers of a pool.
    pub(crate) is_in_pool: bool,
    /// Whether all that is wrong is that this process is never free, while another worker may be.
    pub(crate) is_only_busy: bool,
    /// The workers at any one time, by what they do.
    pub(crate) time: BTreeMap<String, f64>,
}

impl Delay {
    /// One of which no more is known.
    pub(crate) fn new(awaited: Awaited, stacks: Profile, waiting: f64) -> Self {
        Self {
            awaited,
            stacks,
            waiting,
            pool: None,
            calls_per_second: None,
            longest_seconds: 0.0,
            holder: None,
            is_on_loop: false,
            is_in_pool: false,
            is_only_busy: false,
            time: BTreeMap::new(),
        }
    }
}

/// The stays that wait for one thing.
struct Group<'a> {
    awaited: &'a Awaited,
    stays: Vec<(usize, &'a Stay<'a>)>,
    workers: f64,
    confidence: Confidence,
}

fn groups<'a>(work: &'a Work<'a>) -> Vec<Group<'a>> {
    let mut groups: BTreeMap<&Awaited, Group<'_>> = BTreeMap::new();
    for (index, (stay, doing)) in work.stays.iter().zip(&work.doings).enumerate() {
        let Doing::Waiting(awaited, confidence) = doing else { continue };
        let new = || Group { awaited, stays: Vec::new(), workers: 0.0, confidence: *confidence };
        let group = groups.entry(awaited).or_insert_with(new);
        if group.stays.iter().all(|(_, other)| other.workers < stay.workers) {
            group.confidence = *confidence;
        }
        group.stays.push((index, stay));
        group.workers += stay.workers;
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.iter_mut().for_each(|group| group.stays.sort_by(|a, b| b.1.workers.total_cmp(&a.1.workers)));
    groups.sort_by(|a, b| {
        a.awaited.is_second_hand().cmp(&b.awaited.is_second_hand()).then(b.workers.total_cmp(&a.workers))
    });
    groups
}

fn peer_of<'a>(work: &'a Work<'a>, awaited: &Awaited) -> Option<&'a Flow<'a>> {
    let Awaited::Peer(Some(address)) = awaited else { return None };
    work.load.peer(address)
}

/// The unanswered requests, less those whose handlers idle, as a long poll's does.
fn demand(work: &Work<'_>) -> f64 {
    let stays = work.stays.iter().zip(&work.doings);
    let idle = stays
        .filter(|(stay, doing)| **doing == Doing::Idle && work.is_in_request(stay) && stay.place.is_some());
    (work.load.unanswered() - idle.map(|(stay, _)| stay.workers).sum::<f64>()).max(0.0)
}

/// The threads of a group's pool that wait there and all its threads, with the share of their time that is not idle.
fn pool(work: &Work<'_>, group: &Group<'_>) -> Option<([usize; 2], f64)> {
    let (_, heaviest) = *group.stays.first().filter(|(_, stay)| stay.signal == Signal::Threads)?;
    let waiters: BTreeSet<u64> =
        group.stays.iter().flat_map(|(_, stay)| &stay.tasks).map(|task| task.id).collect();
    let root = |stay: &Stay<'_>| {
        let frames = stay.timeline.stack(stay.stack);
        // Every Python thread starts in the same functions.
        let common = frames
            .iter()
            .take_while(|frame| frame.file.as_deref().is_some_and(|file| file.ends_with("/threading.py")));
        frames
            .iter()
            .take(3.max(common.count() + 1))
            .map(|frame| Arc::clone(&frame.function))
            .collect::<Vec<_>>()
    };
    let (own_root, threads) = (root(heaviest), || {
        work.stays.iter().zip(&work.doings).filter(|(stay, _)| stay.signal == Signal::Threads)
    });
    let alike = threads().filter(|(stay, _)| !own_root.is_empty() && root(stay) == own_root);
    let all: BTreeSet<u64> =
        alike.flat_map(|(stay, _)| &stay.tasks).map(|task| task.id).chain(waiters.clone()).collect();
    let time_of = |counts: fn(&Doing) -> bool| {
        let spans = threads().filter(|(_, doing)| counts(doing)).flat_map(|(stay, _)| stay.spans());
        spans.filter(|(task, _)| all.contains(&task.id)).map(|(_, span)| span.seconds()).sum::<f64>()
    };
    let (lived, busy) = (time_of(|_| true), time_of(|doing| *doing != Doing::Idle));
    // Threads that come and go with their requests are no pool.
    (lived >= USED_UP * all.len() as f64 * heaviest.seconds())
        .then_some(([waiters.len(), all.len()], busy / lived))
}

/// Whether a group's wait is slow enough to matter, and if so whether that is only for its workers being used up.
fn slowness(work: &Work<'_>, group: &Group<'_>, busy: f64) -> Option<bool> {
    let (_, heaviest) = *group.stays.first()?;
    let peer = peer_of(work, group.awaited);
    let single =
        peer.filter(|peer| peer.is_slow()).map(|peer| peer.seconds).or(heaviest.single_wait()).unwrap_or(0.0);
    if work.is_on_loop(heaviest) && single >= LONG_ON_A_LOOP && (heaviest.tasks.len() > 1 || single >= 1.0) {
        return Some(false);
    }
    // On a crowded machine looks are far apart, and one that meets a passing wait stands for seconds.
    let sightings = group.stays.iter().flat_map(|(_, stay)| stay.spans()).map(|(_, span)| span.looks);
    if sightings.sum::<Option<u32>>() == Some(1) {
        return None;
    }
    let (demand, load) = (demand(work), &work.load);
    let is_long = single >= LONG
        || heaviest.calls.has(Mark::Retry)
        || heaviest.stands_still()
            && heaviest.seconds() >= STUCK_AFTER
            && peer.is_none_or(|peer| peer.calls == 0.0)
        || (load.is_plainly_pressed() && demand >= MATTERS.max(load.unanswered() / 2.0));
    let is_convoy = matches!(group.awaited, Awaited::Lock | Awaited::Pool) && group.workers >= 2.0;
    let has_queue = load.queued() >= 1.0 || (load.turns_over() && demand >= 2.0 * busy + 1.0) || is_convoy;
    let is_used_up = || match load.clients {
        Some(_) => work.has_nobody_accepting,
        None => pool(work, group).is_some_and(|(_, busy)| busy >= USED_UP),
    };
    match group.workers >= MATTERS {
        true if is_long || has_queue => Some(false),
        true if is_used_up() => Some(true),
        _ => None,
    }
}

pub(super) fn examine(track: &Track, work: &Work<'_>) -> Option<Fault> {
    let (groups, mut time) = (groups(work), BTreeMap::<String, f64>::new());
    for (stay, label) in
        work.stays.iter().zip(&work.doings).filter_map(|(stay, doing)| Some((stay, doing.label()?)))
    {
        *time.entry(label).or_default() += stay.workers;
    }
    let busy: f64 = time.values().sum();
    let running = time.get(TimeShare::RUNNING).copied().unwrap_or(0.0);
    let lead = groups.iter().find_map(|group| {
        let is_mostly_off_cpu = busy >= 2.0 * running || work.is_on_loop(group.stays[0].1);
        Some((group, slowness(work, group, busy).filter(|_| is_mostly_off_cpu)?))
    });
    let Some((group, is_only_busy)) = lead else { return without_stacks(track, work) };
    let (index, heaviest) = group.stays[0];
    let holder = work.holder(index).filter(|_| *group.awaited == Awaited::Lock);
    let peer = peer_of(work, group.awaited);
    let finished = || {
        group.stays.iter().filter_map(|(_, stay)| stay.pace()).reduce(|a, b| a + b).filter(|pace| *pace > 0.0)
    };
    let delay = Delay {
        awaited: group.awaited.clone(),
        stacks: stacks_of(group),
        waiting: group.workers,
        pool: pool(work, group).map(|(threads, _)| threads),
        calls_per_second: peer.filter(|peer| peer.is_timed).map(Flow::pace).or_else(finished),
        longest_seconds: peer.map_or(0.0, |peer| peer.longest_seconds),
        holder: holder.map(|holder| (work.stays[holder].place.clone(), work.awaited[holder].clone())),
        is_on_loop: work.is_on_loop(heaviest),
        is_in_pool: heaviest.around.has(Mark::Job),
        is_only_busy,
        time,
    };
    let is_inside = matches!(group.awaited, Awaited::Lock | Awaited::Pool | Awaited::Room | Awaited::Result);
    let could_free_them = |other: &Group<'_>| {
        !std::ptr::eq(other, group) && !other.stays.iter().all(|(_, it)| it.stands_still())
    };
    if is_inside
        && holder.is_none()
        && group.stays.iter().all(|(_, stay)| stay.stands_still() || stay.workers < MATTERS / 3.0)
    {
        // A dump tells more of a thread's lock, and the rule that reads dumps has had its say.
        let is_dumped = *group.awaited == Awaited::Lock
            && traits_of(track).tasks.map_or(Signal::Threads, |it| it.0) == heaviest.signal;
        let may_deliver =
            group.awaited.is_second_hand() && (running >= MATTERS || groups.iter().any(could_free_them));
        if !may_deliver && (!is_dumped || !work.is_in_request(heaviest)) {
            return (!is_dumped && heaviest.seconds() >= STUCK_AFTER).then(|| stuck(group, delay));
        }
    }
    Some(slow(delay, group.confidence, Some(heaviest.signal), work))
}

fn stacks_of(group: &Group<'_>) -> Profile {
    let (mut builder, heaviest) =
        (ProfileBuilder::new(ProfileKind::Blocked, Unit::Nanoseconds), group.stays[0].1);
    for (_, stay) in &group.stays {
        let stack = builder.stack_of(stay.timeline.stack(stay.stack));
        let seconds = stay.workers * stay.seconds();
        builder.add(stack, 1e9 * stay.workers * heaviest.seconds(), (seconds / stay.gap()).ceil() as u64);
    }
    let mut stacks = builder.finish();
    stacks.duration = heaviest.timeline.duration;
    stacks
}

fn slow(delay: Delay, confidence: Confidence, signal: Option<Signal>, work: &Work<'_>) -> Fault {
    let what = if work.load.clients.is_some() { "requests wait" } else { "its work waits" };
    let headline = format!("{what} for {}", delay.awaited.noun());
    let mut fault = Fault::new(Symptom::Waiting, headline, confidence, signal);
    if let Some(clients) = work.load.clients.as_ref().filter(|clients| clients.unanswered >= MATTERS) {
        let (count, longest) =
            (clients.unanswered.round().max(1.0) as u64, seconds_text(clients.longest_seconds));
        fault.evidence.push(format!(
            "{} at a time had no answer yet, the oldest for {longest}",
            counted(count, "request")
        ));
    }
    if confidence == Confidence::Low {
        fault.evidence.push("a long poll would look the same".into());
    }
    Fault {
        delay: Some(Arc::new(delay)),
        sure_after: if confidence == Confidence::Low { HEALTH_SECONDS } else { SURE_AFTER },
        ..fault
    }
}

fn stuck(group: &Group<'_>, delay: Delay) -> Fault {
    let heaviest = group.stays[0].1;
    let tasks = || group.stays.iter().flat_map(|(_, stay)| stay.tasks.iter().map(move |task| (*stay, *task)));
    let count = tasks().filter_map(|(_, task)| Some(u64::from(task.span.as_ref()?.count))).sum();
    let who = counted(count, if heaviest.signal == Signal::Threads { "thread" } else { "task" });
    let headline = match group.awaited {
        Awaited::Lock if count > 1 => format!("deadlock: {who} wait for locks that nothing releases"),
        Awaited::Result if delay.is_in_pool => {
            format!("a pool waits on itself: the results that {who} of it wait for are queued behind them")
        }
        Awaited::Pool => format!("a pool has run dry: nothing gives a connection back to {who}"),
        awaited => format!("nothing frees {who} from waiting for {}", awaited.noun()),
    };
    let mut fault = Fault::new(Symptom::Blocked, headline, Confidence::Medium, Some(heaviest.signal));
    fault.evidence.push(format!("none of them moved in {}", seconds_text(heaviest.seconds())));
    fault.tasks = tasks().map(|(_, task)| task.id).collect::<BTreeSet<_>>().into_iter().collect();
    let party = |(number, (stay, task)): (usize, (&Stay<'_>, &monitor_model::Task))| {
        let waits_for = task.waits_for.clone().unwrap_or_else(|| group.awaited.noun());
        Some(Party { who: format!("task {}", number + 1), place: stay.place.clone()?, waits_for })
    };
    fault.parties = tasks()
        .enumerate()
        .filter(|_| *group.awaited == Awaited::Lock && count > 1)
        .filter_map(party)
        .take(8)
        .collect();
    Fault { delay: Some(Arc::new(delay)), ..fault }
}

/// Where no stack shows the requests, the sockets may still show that they wait, and for whom.
fn without_stacks(track: &Track, work: &Work<'_>) -> Option<Fault> {
    let load = &work.load;
    let shows_its_work =
        traits_of(track).tasks.is_some() && work.stays.iter().any(|stay| stay.frames().count() > 0);
    if shows_its_work || !load.is_pressed() {
        return None;
    }
    let is_enough = |peer: &&Flow<'_>| {
        let unexplained = peer.unanswered - work.workers_at(peer.address);
        (peer.is_slow() || load.queued() >= 1.0)
            && unexplained >= (load.unanswered() / 3.0).clamp(MATTERS, 2.0)
    };
    let peer = load.peers.iter().filter(is_enough).max_by(|a, b| a.unanswered.total_cmp(&b.unanswered))?;
    let awaited = Awaited::Peer(Some(peer.address.into()));
    let running = super::cpu::demand(&track.measurements);
    let delay = Delay {
        time: BTreeMap::from([(awaited.noun(), peer.unanswered), (TimeShare::RUNNING.into(), running)]),
        calls_per_second: Some(peer.pace()),
        longest_seconds: peer.longest_seconds,
        ..Delay::new(
            awaited,
            ProfileBuilder::new(ProfileKind::Blocked, Unit::Nanoseconds).finish(),
            peer.unanswered,
        )
    };
    let traits = traits_of(track);
    let signal = traits
        .awaits
        .map(|_| Signal::Tasks)
        .filter(|_| traits.tasks.is_none())
        .or(traits.tasks.map(|it| it.0));
    (peer.unanswered >= running).then(|| slow(delay, Confidence::Medium, signal, work))
}

/// Clients that are kept waiting although no fault explains it, as a thing that is unseen and the reason why.
pub(super) fn unexplained(work: &Work<'_>) -> Option<String> {
    let Some(clients) = &work.load.clients else {
        let mut calls = work
            .stays
            .iter()
            .zip(&work.awaited)
            .filter(|(stay, _)| stay.calls.has(Mark::Client) && stay.workers >= MATTERS);
        return calls.find_map(|(stay, awaited)| {
            let (peer, place) = (peer_of(work, awaited.as_ref()?).filter(|peer| peer.is_slow())?, stay.place.as_ref()?);
            let (address, longest) = (peer.address, seconds_text(peer.longest_seconds));
            Some(format!("the reason for a call with no answer: {place} waits {longest} for {address}, as hung ones and long polls both do"))
        });
    };
    if clients.queued >= 1.0 {
        return Some(format!(
            "why connections queue: {:.0} wait to be accepted on {}",
            clients.queued, clients.address
        ));
    }
    let requests = counted(clients.unanswered.round() as u64, "request");
    let idle =
        work.stays.iter().filter(|stay| work.is_in_request(stay) && stay.workers >= clients.unanswered / 2.0);
    let place = idle
        .filter_map(|stay| stay.place.as_ref())
        .next()
        .map(|place| format!(" at {place}"))
        .unwrap_or_default();
    (clients.unanswered >= 1.0 && clients.seconds >= 1.0).then(|| {
        let longest = seconds_text(clients.longest_seconds);
        format!("the reason for {requests} with no answer: they wait{place} for up to {longest}, as hung ones and long polls both do")
    })
}

/// The wait that takes most of the work's time, as evidence, for a service in which it is no fault.
pub(super) fn main_wait(work: &Work<'_>) -> Option<String> {
    let at_work = work.stays.iter().zip(&work.doings).filter(|(_, doing)| doing.label().is_some());
    let busy: f64 = at_work.map(|(stay, _)| stay.workers).sum();
    let group = groups(work)
        .into_iter()
        .find(|group| group.confidence != Confidence::Low && group.workers >= MATTERS.max(busy / 2.0))?;
    let heaviest = group.stays[0].1;
    let pace = peer_of(work, group.awaited).filter(|peer| peer.is_timed && peer.calls > 0.0).map(Flow::pace);
    let each = pace.map(|pace| group.workers / pace).or(heaviest.single_wait())?;
    Some(format!(
        "{:.0}% of its working time is spent{} waiting for {}, {} each time",
        100.0 * group.workers / busy,
        heaviest.place.as_ref().map(|place| format!(" in {place},")).unwrap_or_default(),
        group.awaited.noun(),
        seconds_text(each)
    ))
}

/// Many short calls to one peer, as evidence, and whether they are many for each request.
pub(crate) fn round_trips(load: &crate::waits::load::Load<'_>) -> Option<(String, bool)> {
    const MANY_A_SECOND: f64 = 40.0;
    const MANY_A_REQUEST: f64 = 10.0;
    let peer = load
        .peers
        .iter()
        .max_by(|a, b| a.calls.total_cmp(&b.calls))
        .filter(|it| it.calls_per_second >= MANY_A_SECOND)?;
    // Quick requests on connections of their own fall between two looks.
    let clients =
        load.clients.as_ref().filter(|clients| clients.seconds >= 0.1 && clients.unanswered >= MATTERS);
    let each = clients.map(|it| peer.calls_per_second / it.calls_per_second.max(it.unanswered / it.seconds));
    let each = each.filter(|each| *each >= MANY_A_REQUEST);
    let for_each = each.map(|each| format!(", about {each:.0} for each request")).unwrap_or_default();
    Some((
        format!("{:.0} round trips a second to {}{for_each}", peer.calls_per_second, peer.address),
        each.is_some(),
    ))
}
