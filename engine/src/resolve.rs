//! From a name or a port to the one service that it means.

use std::collections::{HashMap, HashSet};

use monitor_host::{ProcessSummary, list_processes, owners_of_port};

use crate::Error;
use crate::forest::Forest;
use crate::names::{Match, Names, Wanted};

/// A service that was asked for.
pub(crate) struct Found {
    /// The process that all the matches are, or descend from.
    pub(crate) head: u32,
    /// The matches that descend from no other.
    pub(crate) roots: Vec<u32>,
}

impl Found {
    pub(crate) fn only(pid: u32) -> Self {
        Self { head: pid, roots: vec![pid] }
    }
}

pub(crate) fn by_name(name: &str) -> Result<Found, Error> {
    let (all, missing) = (list_processes(), || Error::NoSuchName(name.into()));
    let running = Vec::from_iter(all.iter().filter(|it| !it.is_zombie() && it.pid != std::process::id()));
    let (names, wanted) = (Names::like(running.iter().map(|process| process.pid), name), Wanted::of(name));
    let matches =
        running.iter().zip(&names).filter_map(|(it, names)| Some((names.matches(it, &wanted)?, *it)));
    let mut matches = Vec::from_iter(matches);
    // A script that calls monitor is often named after the service that it asks about.
    let ours = Vec::from_iter(Forest::of(&all).lineage(std::process::id()));
    let is_caller =
        |it: &ProcessSummary| it.protection().is_none() && ours.iter().any(|own| own.pid == it.pid);
    matches.retain(|(_, it)| !(is_caller(it) && ours.first().is_some_and(|me| me.group == it.group)));
    // Each pod has a container that only holds its namespaces.
    let is_aside = |(kind, it): &(Match, &ProcessSummary)| {
        is_caller(it) || (*kind == Match::Container && it.name == "pause")
    };
    if !matches.iter().all(is_aside) {
        matches.retain(|found| !is_aside(found));
    }
    let best = matches.iter().map(|(kind, _)| *kind).min().ok_or_else(missing)?;
    let pids = matches.iter().filter(|(kind, _)| *kind == best).map(|(_, it)| it.pid);
    one_service(&all, &pids.collect(), best >= Match::Unit, format!("the name {name:?}"))?.ok_or_else(missing)
}

pub(crate) fn by_port(port: u16) -> Result<Found, Error> {
    let (mut owners, all) = (HashSet::from_iter(owners_of_port(port)), list_processes());
    // The init system keeps the sockets that it has opened for a service.
    let free = all.iter().filter(|it| owners.contains(&it.pid) && it.protection().is_none()).map(|it| it.pid);
    owners = Some(HashSet::from_iter(free)).filter(|free| !free.is_empty()).unwrap_or(owners);
    one_service(&all, &owners, false, format!("port {port}"))?.ok_or(Error::NoSuchPort(port))
}

/// `is_place` says that they matched by their unit or container, which makes them one service however they were started.
fn one_service(
    all: &[ProcessSummary],
    matches: &HashSet<u32>,
    is_place: bool,
    what: String,
) -> Result<Option<Found>, Error> {
    let forest = Forest::of(all);
    let is_root = |it: &&ProcessSummary| {
        matches.contains(&it.pid) && !forest.lineage(it.parent).any(|above| matches.contains(&above.pid))
    };
    let mut roots = Vec::from_iter(all.iter().filter(is_root));
    roots.sort_by_key(|process| (process.started, process.pid));
    let pids = Vec::from_iter(roots.iter().map(|process| process.pid));
    let [eldest, _, ..] = pids[..] else { return Ok(pids.first().copied().map(Found::only)) };

    let kin: HashSet<u32> = pids.iter().flat_map(|pid| forest.lineage(*pid)).map(|it| it.pid).collect();
    let names: HashMap<u32, Names> = kin.iter().copied().zip(Names::of_each(kin.iter().copied())).collect();
    let ways = Vec::from_iter(pids.iter().map(|pid| forest.way_to_head(*pid, |pid| names.get(&pid))));
    let shared = ways[0].iter().find(|one| ways.iter().all(|way| way.contains(one))).map(|it| it.pid);
    let share_a_place = is_place && pids.iter().all(|pid| names[pid].placement == names[&eldest].placement);
    if let Some(head) = shared.or(share_a_place.then_some(eldest)) {
        return Ok(Some(Found { head, roots: pids }));
    }
    let describe = |process: &&ProcessSummary| {
        let deployment = names[&process.pid].deployment();
        let place = deployment.place().map(|place| format!(" in {place}")).unwrap_or_default();
        format!("{} ({}{place})", process.pid, deployment.program(&process.name))
    };
    Err(Error::Ambiguous { what, services: roots.iter().map(describe).collect() })
}
