//! Counts the requests on a process's sockets, and those that wait for an answer, by who spoke last.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use monitor_model::{Link, Traffic};

use super::network::{Network, Role, sockets_of};
use super::proc_file::numbered_entries;
use super::sock_diag::Turns;
use crate::meter::OtherEnd;

const FRESH: Duration = Duration::from_millis(50);
const MOST_LINKS: usize = 64;
/// After this many messages with none back, a connection only ever goes one way.
const ONE_WAY: u32 = 8;
/// A bare acknowledgement comes within this many milliseconds. A later one answers a keep-alive.
const DELAYED_ACK: u32 = 500;
const PONG_TIME: u32 = 300;
const PONG_BYTES: u64 = 64;
const HANDSHAKE_BYTES: u64 = 1024;

/// Follows the connections of one process.
#[derive(Debug)]
pub struct TrafficMeter {
    pid: u32,
    read_at: Option<f64>,
    /// By inode, as of the last look.
    turns: HashMap<u64, Turns>,
}

impl Turns {
    /// As the end that asks would count them. A client that sends only a few bytes, and those just after the server
    /// has spoken, answers a ping and asks nothing.
    fn of_client(self) -> Self {
        let Self { sent, received, since_sent, since_received, bytes_received, .. } = self;
        let is_terse = bytes_received.saturating_sub(HANDSHAKE_BYTES) < PONG_BYTES * u64::from(received);
        let is_pong = sent > 1
            && is_terse
            && since_sent.checked_sub(since_received).is_some_and(|later| later < PONG_TIME);
        let (since_sent, since_received) = (since_received, if is_pong { 0 } else { since_sent });
        Self {
            sent: received,
            received: sent,
            since_sent,
            since_received,
            since_acknowledged: u32::MAX,
            ..Self::default()
        }
    }

    /// The age of a request that has had no answer. The kernel's clock is coarse, so a request that follows an
    /// answer at once ties with it. Then it has been acknowledged on its own, or not yet.
    fn unanswered(self) -> Option<f64> {
        let was_acknowledged_alone = self
            .since_sent
            .checked_sub(self.since_acknowledged)
            .is_some_and(|later| (1..DELAYED_ACK).contains(&later));
        let waits = match self.received {
            _ if self.sent == 0 => false,
            0 => self.sent < ONE_WAY,
            _ if self.since_sent == self.since_received => self.unacknowledged > 0 || was_acknowledged_alone,
            _ => self.since_sent < self.since_received,
        };
        waits.then(|| f64::from(self.since_sent) / 1e3)
    }

    /// A request can be sent in several parts, but each needs its own answer.
    fn calls_since(self, before: Self) -> u32 {
        let pending = u32::from(self.unanswered().is_some());
        self.sent
            .wrapping_sub(before.sent)
            .min(self.received.wrapping_sub(before.received).saturating_add(pending))
    }
}

impl TrafficMeter {
    /// It has read nothing yet.
    pub fn of(pid: u32) -> Self {
        Self { pid, read_at: None, turns: HashMap::new() }
    }

    /// Adds one look, at `now` seconds.
    pub fn read(&mut self, traffic: &mut Traffic, now: f64) {
        let mut sockets: Vec<u64> = sockets_of(self.pid).collect();
        sockets.sort_unstable();
        sockets.dedup();
        let network = if sockets.is_empty() { Arc::default() } else { Network::of(self.pid, FRESH) };
        let (earlier, is_first) = (std::mem::take(&mut self.turns), self.read_at.is_none());
        let gap = now - self.read_at.replace(now).unwrap_or(now);
        (traffic.looks, traffic.seconds) = (traffic.looks + 1, traffic.seconds + gap);
        let looks = traffic.looks;
        for (inode, role) in sockets.into_iter().filter_map(|inode| Some((inode, network.role(inode)?))) {
            let (address, is_inbound, turns, queued) = match role {
                Role::Listener { address, queued } => (address, true, None, queued),
                Role::Inbound { address, turns } => (address, true, turns.map(Turns::of_client), 0),
                // An attempt to connect is a request too.
                Role::Outbound { address, turns, is_connecting: true } => {
                    let since_sent = earlier
                        .get(&inode)
                        .map_or(0, |before| before.since_sent.saturating_add((1e3 * gap) as u32));
                    (address, false, turns.map(|_| Turns { sent: 1, since_sent, ..Turns::default() }), 0)
                }
                Role::Outbound { address, turns, .. } => (address, false, turns, 0),
                Role::Pair => continue,
            };
            let Some(link) = link_at(traffic, address, is_inbound) else { continue };
            link.queued += u64::from(queued);
            link.looks_queued = looks.min(link.looks_queued + u32::from(queued > 0));
            let Some(turns) = turns else { continue };
            link.is_timed = true;
            if !is_first {
                link.calls += u64::from(turns.calls_since(earlier.get(&inode).copied().unwrap_or_default()));
            }
            if let Some(age) = turns.unanswered() {
                (link.unanswered, link.unanswered_seconds) =
                    (link.unanswered + 1, link.unanswered_seconds + age);
                link.longest_seconds = link.longest_seconds.max(age);
            }
            self.turns.insert(inode, turns);
        }
    }
}

fn link_at(traffic: &mut Traffic, address: String, is_inbound: bool) -> Option<&mut Link> {
    let known =
        traffic.links.iter().position(|link| (&link.address, link.is_inbound) == (&address, is_inbound));
    if known.is_none() && traffic.links.len() < MOST_LINKS {
        traffic.links.push(Link { address, is_inbound, ..Link::default() });
        return traffic.links.last_mut();
    }
    traffic.links.get_mut(known?)
}

/// Who is behind the connection to `peer` that has waited longest. `None` while there is no connection.
pub(crate) fn other_end(pid: u32, peer: &str) -> Option<OtherEnd> {
    let network = Network::of(pid, Duration::ZERO);
    let waited = |inode| match network.role(inode)? {
        Role::Outbound { address, turns, .. } if address == peer => {
            Some((turns.and_then(Turns::unanswered).unwrap_or(0.0), inode))
        }
        _ => None,
    };
    let (_, inode) = sockets_of(pid).filter_map(waited).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let [accepted, listening] = network.other_end(inode);
    let mut found = OtherEnd {
        client_port: network.local_port(inode),
        is_here: accepted.or(listening).is_some(),
        ..OtherEnd::default()
    };
    for other in numbered_entries::<u32>("/proc").ok().filter(|_| found.is_here).unwrap_or_default() {
        for held in sockets_of(other).map(Some) {
            found.holder = found.holder.or((held == accepted).then_some(other));
            found.listeners.extend((held == listening).then_some(other));
        }
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turns(sent: u32, received: u32, [since_sent, since_received, since_acknowledged]: [u32; 3]) -> Turns {
        Turns { sent, received, since_sent, since_received, since_acknowledged, ..Turns::default() }
    }

    #[test]
    fn a_request_is_unanswered_until_something_comes_back() {
        assert_eq!(turns(5, 4, [2000, 2400, 1960]).unanswered(), Some(2.0));
        assert_eq!(turns(5, 5, [2000, 1900, 1900]).unanswered(), None);
        assert_eq!(turns(1, 0, [800, 800, 800]).unanswered(), Some(0.8));
        assert_eq!(turns(900, 0, [8, 9000, 8]).unanswered(), None, "a stream of logs");
    }

    #[test]
    fn a_pong_is_no_request() {
        let after_40 = |bytes_received| {
            Turns { bytes_received, ..turns(40, 40, [9040, 9000, 9000]) }.of_client().unanswered()
        };
        assert_eq!([after_40(500 + 39 * 6), after_40(40 * 300)], [None, Some(9.0)]);
    }

    #[test]
    fn a_tie_is_a_hung_request_only_if_that_was_acknowledged_alone() {
        assert_eq!(turns(5, 4, [20_000, 20_000, 19_960]).unanswered(), Some(20.0));
        assert_eq!(turns(1, 1, [20_000, 20_000, 20_000]).unanswered(), None, "a subscription");
        assert_eq!(turns(1, 1, [20_000, 20_000, 5000]).unanswered(), None, "the same, kept alive");
    }
}
