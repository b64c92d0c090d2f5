//! Following a wait to the process at its other end, which gets a window of its own and is only observed.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use monitor_analysis::Want;
use monitor_host::{OtherEnd, Process, list_processes};
use monitor_model::{Cut, Peer, Window, mask};

use super::family::Family;
use super::{Plan, watch};
use crate::pipeline::identify;
use crate::target::open_allowed;

/// A connection may last for only one call, so one is looked for this long.
const SEARCH_TIME: Duration = Duration::from_secs(1);
/// What a peer's probes may take to deliver and to put it back.
const OVERRUN: Duration = Duration::from_secs(50);
const MOST_FOLLOWED: usize = 3;

pub(super) struct Following {
    /// Cut when the window ends.
    run: Window,
    plan: Plan,
    started: Vec<String>,
    deliveries: (Sender<Peer>, Receiver<Peer>),
}

impl Following {
    pub(super) fn new(plan: &Plan, window: &Window) -> Self {
        Self {
            run: window.dependant(Duration::MAX),
            plan: plan.clone(),
            started: Vec::new(),
            deliveries: channel(),
        }
    }

    pub(super) fn satisfy(&mut self, wants: &[Want], family: &mut Family) {
        for want in wants {
            let Want::Follow(key, address) = want else { continue };
            let Some(process) = family.member(*key).map(|member| member.who.process.clone()) else {
                continue;
            };
            if self.started.contains(address) {
                continue;
            }
            let peer = Peer { address: address.clone(), is_over: true, ..Peer::default() };
            if self.started.len() >= MOST_FOLLOWED || self.plan.reach == super::Reach::ServiceUnprobed {
                family.add_peer(peer);
                continue;
            }
            tracing::debug!(pid = key.pid, address = ?mask(address), "follows a wait");
            let upstream = family.pids().chain(self.plan.upstream.iter().copied()).collect();
            let plan = Plan { hops: self.plan.hops + 1, upstream, ..Plan::default() };
            let (run, sender) = (self.run.clone(), self.deliveries.0.clone());
            let work = move || drop(sender.send(follow(&process, peer, &plan, &run)));
            if std::thread::Builder::new().name("peer".into()).spawn(work).is_ok() {
                self.started.push(address.clone());
            }
        }
    }

    /// Records the peers that are done, and returns whether any is.
    pub(super) fn receive(&self, family: &mut Family) -> bool {
        self.deliveries.1.try_iter().map(|peer| family.add_peer(peer)).count() > 0
    }

    /// Ends the peers' windows, and records what they have.
    pub(super) fn finish(self, family: &mut Family) {
        self.run.cut(Cut::Interrupted);
        let ((sender, receiver), deadline) = (self.deliveries, Window::of(OVERRUN));
        drop(sender);
        while let Ok(peer) = receiver.recv_timeout(deadline.remaining()) {
            family.add_peer(peer);
        }
    }
}

fn follow(process: &Process, mut peer: Peer, plan: &Plan, run: &Window) -> Peer {
    let (patience, mut end) = (run.dependant(SEARCH_TIME), None::<OtherEnd>);
    while end.as_ref().is_none_or(|end| end.is_here && end.holder.is_none() && end.listeners.is_empty()) {
        end = process.other_end(&peer.address).or(end);
        if !patience.wait(SEARCH_TIME / 20) {
            break;
        }
    }
    let OtherEnd { client_port, is_here, holder, listeners } = end.unwrap_or_default();
    let all = list_processes();
    let summary = |pid: u32| all.iter().find(|one| one.pid == pid);
    // Workers inherit a listener from the process that made it, and the init system may have made it for them.
    let may_lead = |pid: &u32| {
        *pid > 1 && summary(*pid).is_some_and(|one| one.parent == 1 || !listeners.contains(&one.parent))
    };
    let leader = listeners.iter().copied().find(may_lead).or(holder);
    (peer.client_port, peer.pid) = (client_port, holder.or(leader));
    peer.name = leader.and_then(summary).map(|one| mask(&one.name).into_owned());
    let watched = match leader {
        None if is_here => Err("it runs on this machine, but its process is not this user's to see".into()),
        None => return peer,
        Some(pid) if plan.upstream.contains(&pid) => Err("it is one of the processes that wait".into()),
        Some(pid) => open_allowed(pid)
            .and_then(|opened| watch(identify(opened, &plan.run)?, plan, run))
            .map_err(|error| mask(&error.to_string()).into_owned()),
    };
    match watched {
        Ok(watched) => (peer.recording, peer.touched) = (Some(watched.recording), watched.touched),
        Err(why) => peer.refusal = Some(why),
    }
    peer
}
