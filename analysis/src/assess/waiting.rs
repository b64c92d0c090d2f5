//! The finding for work that waits: who waits, for whom, and what that one is doing.

use std::collections::BTreeMap;

use monitor_model::{
    Action, Finding, Peer, Profile, Recording, Suspect, Symptom, TimeShare, WaitsFor, counted, percent,
    seconds_text,
};

use super::service::{Shared, are_alike, only_starts_others};
use super::{Assessment, assess};
use crate::advice::WaitTrap;
use crate::blame::{Ledger, Tally, display_name};
use crate::origin::Origin;
use crate::symptoms::waiting::Delay;
use crate::waits::Awaited;
use crate::waits::load::Load;

/// A call that has had no answer for this long has no timeout worth the name.
const HUNG_SECONDS: f64 = 5.0;
/// Below this share, in percent, workers take turns at a wait.
const MOSTLY: f64 = 60.0;
const MOST_CALLERS: usize = 4;
const USUAL_PORTS: &[(&str, &str)] = &[
    (":5432", "postgres"),
    (".s.PGSQL.5432", "postgres"),
    (":6432", "pgbouncer"),
    (":3306", "mysql"),
    (":6379", "redis"),
    (":11211", "memcached"),
    (":27017", "mongodb"),
    (":9200", "elasticsearch"),
    (":5672", "rabbitmq"),
    (":9092", "kafka"),
];

/// Rewrites the summary around the culprit that was found, and fills in what it waits for.
pub(super) fn describe(assessment: &mut Assessment, recording: &Recording, shared: &Shared) -> Option<()> {
    let lead = shared.fault.delay.as_deref()?;
    let delays: Vec<&Delay> =
        shared.sufferers.iter().filter_map(|(_, fault)| fault.delay.as_deref()).collect();
    let waiting: f64 = delays.iter().map(|delay| delay.waiting).sum();
    let longest = delays.iter().map(|delay| delay.longest_seconds).fold(0.0, f64::max);
    let calls_per_second = delays.iter().map(|delay| delay.calls_per_second).sum::<Option<f64>>();
    let mean_seconds = calls_per_second.filter(|calls| *calls > 0.0).map(|calls| waiting / calls);
    let address = if let Awaited::Peer(address) = &lead.awaited { address.as_deref() } else { None };
    let peer = recording.peers.iter().find(|peer| Some(&*peer.address) == address);
    let theirs = peer.and_then(|peer| assess(peer.recording.as_ref()?)).map(|it| it.finding);
    let usual = || {
        USUAL_PORTS
            .iter()
            .find(|(end, _)| address.is_some_and(|it| it.ends_with(end)))
            .map(|it| it.1.to_owned())
    };
    let name = peer.and_then(|peer| peer.name.clone()).or_else(usual);
    let whom = match (&name, peer.and_then(|peer| peer.pid)) {
        (Some(name), Some(pid)) => format!("{name} (pid {pid}, {})", lead.awaited.noun()),
        (Some(name), None) => format!("{name} ({})", lead.awaited.noun()),
        (None, _) => lead.awaited.noun(),
    };
    let is_hung = calls_per_second == Some(0.0) && longest > 0.0;

    let finding = &mut assessment.finding;
    finding.time = shares(&delays);
    let place = finding.culprit.as_ref().map(|culprit| format!(" in {culprit}")).unwrap_or_default();
    let mut sentences = vec![match shared.fault.symptom {
        Symptom::Blocked => format!("{}{}", shared.fault.headline, place.replacen(" in", ", at", 1)),
        _ if recording.is_file => {
            let share = finding
                .time
                .iter()
                .find(|share| share.what == lead.awaited.noun())
                .map_or(0.0, |share| share.weight);
            format!(
                "its work spends {share:.0}% of its time waiting for {whom}{}",
                place.replacen(" in", ", most of it in", 1)
            )
        }
        _ => {
            let there = waiting * finding.culprit.as_ref().map_or(1.0, |culprit| culprit.weight / 100.0);
            let pace = match calls_per_second.zip(mean_seconds) {
                Some((calls, mean)) if address.is_some() => {
                    format!(": {} a second, {} each", calls_text(calls), seconds_text(mean))
                }
                Some((_, mean)) => format!(": {} each time", seconds_text(mean)),
                None if is_hung => format!(": no answer for {}", seconds_text(longest)),
                None => String::new(),
            };
            format!("{}{whom}{pace}", who_waits(recording, shared, &delays, there, &place))
        }
    }];
    if let Some((held_at, doing)) = &lead.holder {
        let doing = doing.as_ref().map_or("runs".into(), |awaited| format!("waits for {}", awaited.noun()));
        sentences.push(format!(
            "Its holder {doing}{}",
            held_at.as_ref().map(|at| format!(" in {at}")).unwrap_or_default()
        ));
    }
    let load = Load::of(&recording.tracks[assessment.subject].measurements.traffic);
    if let Some(clients) = load.clients.filter(|clients| clients.queued >= 1.0) {
        let verb = if clients.queued < 1.5 { "queues" } else { "queue" };
        sentences.push(format!(
            "{} {verb} on {}",
            counted(clients.queued.round() as u64, "connection"),
            clients.address
        ));
    }
    if let Some((theirs, name)) = theirs.as_ref().zip(name.as_ref()) {
        sentences.extend(what_it_does(theirs.symptom).map(|does| format!("{name} is itself {does}")));
    }
    if finding.culprit.is_none() {
        let why = finding
            .summary
            .split_once("; the line is not known")
            .map(|(_, why)| format!("The line is not known{why}"));
        sentences.extend(why);
    }
    finding.summary = sentences.join(". ");
    finding.evidence.extend(
        peer.and_then(|peer| peer.refusal.as_ref()).map(|why| format!("the peer was not followed: {why}")),
    );
    let sick_peer =
        peer.and_then(|peer| peer.pid).filter(|_| theirs.as_ref().is_some_and(|it| it.symptom.is_fault()));
    finding.waits_for = Some(WaitsFor {
        kind: lead.awaited.kind(),
        peer: if let Awaited::FileLock(path) = &lead.awaited {
            Some(path.clone())
        } else {
            address.map(String::from)
        },
        pid: peer.and_then(|peer| peer.pid),
        process: name.clone(),
        calls_per_second: calls_per_second.map(|calls| (10.0 * calls).round() / 10.0),
        mean_ms: mean_seconds.map(|seconds| (1e4 * seconds).round() / 10.0),
        holder: lead.holder.as_ref().and_then(|(place, _)| place.clone()),
        finding: theirs.map(|theirs| Box::new(Finding { suspects: Vec::new(), ..theirs })),
    });
    match name.as_deref() {
        Some("postgres" | "postmaster") => assessment.advise(&activity_query(peer)),
        _ => assessment.actions.extend(sick_peer.map(Action::Investigate)),
    }
    assessment.wait_trap = match (&lead.awaited, &lead.holder) {
        _ if lead.is_on_loop => Some(WaitTrap::BlockingOnLoop),
        (Awaited::Lock, Some((_, Some(awaited)))) if !awaited.is_second_hand() => {
            Some(WaitTrap::WaitUnderLock)
        }
        (Awaited::Result, _) if lead.is_in_pool => Some(WaitTrap::PoolOnItself),
        (Awaited::Pool, _) if shared.fault.symptom == Symptom::Blocked => Some(WaitTrap::NotGivenBack),
        (Awaited::Peer(_), _) if is_hung && longest >= HUNG_SECONDS => Some(WaitTrap::NoTimeout),
        _ => None,
    };
    Some(())
}

fn calls_text(calls: f64) -> String {
    if calls < 9.95 { format!("{calls:.1} calls") } else { format!("{calls:.0} calls") }
}

/// The sentence up to what is waited for.
fn who_waits(recording: &Recording, shared: &Shared, delays: &[&Delay], there: f64, place: &str) -> String {
    let subject = &recording.tracks[shared.sufferers[0].0];
    let alike = recording
        .tracks
        .iter()
        .filter(|it| are_alike(subject, it) && !it.has_exited && !only_starts_others(recording, it));
    let processes = alike.count().max(delays.len());
    let share = |workers: usize| (100.0 * there / workers as f64).min(100.0);
    if delays[0].is_on_loop {
        return format!(
            "a synchronous call{place} holds up the event loop for {:.0}% of the time, waiting for ",
            share(delays.len())
        );
    }
    let pools: Vec<[usize; 2]> = delays.iter().filter_map(|delay| delay.pool).collect();
    let [waiters, all] = pools.iter().fold([0, 0], |sum, pool| [sum[0] + pool[0], sum[1] + pool[1]]);
    // The workers whose threads were not read are taken to be as these are.
    let [waiters, all] = [waiters * delays.len(), all * processes].map(|count| count / pools.len().max(1));
    match (waiters, all) {
        (0, _) => {
            let count = there.round().max(1.0) as u64;
            let noun =
                if Load::of(&subject.measurements.traffic).clients.is_some() { "request" } else { "job" };
            format!(
                "{} at a time {}{place} for ",
                counted(count, noun),
                if count == 1 { "waits" } else { "wait" }
            )
        }
        (2.., _) if share(waiters) < MOSTLY => {
            format!("{:.0} of {all} workers at a time wait{place} for ", there.max(1.0))
        }
        (1, 1) => format!("its one worker spends {:.0}% of its time{place}, waiting for ", share(1)),
        (1, _) => format!("1 of {all} workers spends {:.0}% of its time{place}, waiting for ", share(1)),
        _ => format!(
            "{waiters} of {all} workers spend {:.0}% of their time{place}, waiting for ",
            share(waiters)
        ),
    }
}

fn shares(delays: &[&Delay]) -> Vec<TimeShare> {
    let mut time: BTreeMap<&str, f64> = BTreeMap::new();
    delays
        .iter()
        .flat_map(|delay| &delay.time)
        .for_each(|(what, workers)| *time.entry(what).or_default() += workers);
    let total = time.values().sum();
    let shares = time
        .into_iter()
        .map(|(what, workers)| TimeShare { what: what.into(), weight: percent(workers, total) });
    let mut shares: Vec<_> =
        shares.filter(|share| share.weight >= 0.5 || share.what == TimeShare::RUNNING).collect();
    shares.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    shares
}

fn what_it_does(symptom: Symptom) -> Option<&'static str> {
    match symptom {
        Symptom::Cpu => Some("burning CPU"),
        Symptom::Blocked => Some("stuck"),
        Symptom::Waiting => Some("waiting"),
        _ => None,
    }
}

/// A backend may last for only one request, so the query also lists the others that are at work.
fn activity_query(peer: Option<&Peer>) -> String {
    let this = peer.and_then(|peer| {
        peer.pid
            .map(|pid| format!("pid = {pid} or "))
            .or_else(|| Some(format!("client_port = {} or ", peer.client_port?)))
    });
    format!(
        "ask PostgreSQL: select pid, state, wait_event, pg_blocking_pids(pid), now() - query_start as age, query \
         from pg_stat_activity where {}state <> 'idle'",
        this.unwrap_or_default()
    )
}

/// The user's functions through which most of the culprit's cost reaches it, from its caller outwards.
pub(super) fn route(profile: &Profile, ledger: &Ledger<'_>, culprit: &Suspect) -> Vec<String> {
    let callers_of = |stack| {
        let own = profile.frames_of(stack).skip_while(|id| ledger.origin(*id) != Origin::Own);
        own.take_while(|id| ledger.origin(*id) == Origin::Own)
            .skip(1)
            .map(|id| display_name(profile.frame(id)))
            .collect()
    };
    let stacks = ledger.stacks_charged_to(culprit).into_iter();
    let routes: Vec<(Vec<String>, f64)> = stacks.map(|(stack, weight)| (callers_of(stack), weight)).collect();
    let (total, mut route) = (routes.iter().map(|(_, weight)| weight).sum::<f64>(), Vec::new());
    while route.len() < MOST_CALLERS {
        let mut next = Tally::default();
        for (callers, weight) in routes.iter().filter(|(callers, _)| callers.starts_with(&route)) {
            callers.get(route.len()).into_iter().for_each(|caller| next.add(caller.clone(), *weight));
        }
        let Some((caller, _)) = next.ranked().into_iter().find(|(_, weight)| *weight >= total * 2.0 / 3.0)
        else {
            break;
        };
        route.push(caller);
    }
    route
}
