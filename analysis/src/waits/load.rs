//! What a process's sockets say of its clients and its peers.

use monitor_model::{Link, Traffic};

/// A request or a single wait of this many seconds is slow.
pub(crate) const LONG: f64 = 0.4;
const FEWEST_LOOKS: u32 = 3;
/// A JVM listens there because monitor has attached.
const ATTACH_SOCKET: &str = "/.java_pid";

/// The means of one link.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Flow<'a> {
    pub(crate) address: &'a str,
    pub(crate) is_timed: bool,
    pub(crate) calls: f64,
    pub(crate) calls_per_second: f64,
    /// The requests that have no answer at any one time.
    pub(crate) unanswered: f64,
    /// How long the request takes that one finds under way. It is met halfway through, on average.
    pub(crate) seconds: f64,
    pub(crate) longest_seconds: f64,
    /// The connections that wait to be accepted, if some mostly do.
    pub(crate) queued: f64,
}

impl<'a> Flow<'a> {
    fn of(link: &'a Link, traffic: &Traffic) -> Self {
        let (looks, calls) = (f64::from(traffic.looks), link.calls as f64);
        Self {
            address: &link.address,
            is_timed: link.is_timed,
            calls,
            calls_per_second: calls / traffic.seconds.max(f64::MIN_POSITIVE),
            unanswered: link.unanswered as f64 / looks,
            seconds: (2.0 * link.unanswered_seconds / link.unanswered.max(1) as f64)
                .min(link.longest_seconds),
            longest_seconds: link.longest_seconds,
            queued: if link.looks_queued > traffic.looks / 2 { link.queued as f64 / looks } else { 0.0 },
        }
    }

    pub(crate) fn is_slow(&self) -> bool {
        self.unanswered >= 0.3 && self.seconds >= LONG
    }

    /// Its calls a second. A short window counts too few long calls to go by, and then their ages say more.
    pub(crate) fn pace(&self) -> f64 {
        let are_few = self.calls > 0.0 && self.calls < 4.0 * self.unanswered && self.is_slow();
        if are_few { self.unanswered / self.seconds } else { self.calls_per_second }
    }

    /// Whether anything may have been asked there. On a subscription, nothing is.
    pub(crate) fn is_asked(&self) -> bool {
        !self.is_timed || self.calls > 0.0 || self.unanswered > 0.0
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Load<'a> {
    /// The listener at which most requests wait.
    pub(crate) clients: Option<Flow<'a>>,
    pub(crate) peers: Vec<Flow<'a>>,
}

impl<'a> Load<'a> {
    pub(crate) fn of(traffic: &'a Traffic) -> Self {
        let links = traffic
            .links
            .iter()
            .filter(|link| traffic.looks >= FEWEST_LOOKS && !link.address.contains(ATTACH_SOCKET));
        let (inbound, outbound): (Vec<_>, Vec<_>) = links.partition(|link| link.is_inbound);
        let clients = inbound.into_iter().map(|link| Flow::of(link, traffic));
        let rank = |flow: &Flow<'_>| flow.unanswered + flow.queued + flow.calls_per_second / 1e4;
        Self {
            clients: clients.max_by(|a, b| rank(a).total_cmp(&rank(b))),
            peers: outbound.into_iter().map(|link| Flow::of(link, traffic)).collect(),
        }
    }

    pub(crate) fn peer(&self, address: &str) -> Option<&Flow<'a>> {
        self.peers.iter().find(|peer| peer.address == address)
    }

    /// The requests that it has accepted and not answered.
    pub(crate) fn unanswered(&self) -> f64 {
        self.clients.as_ref().map_or(0.0, |clients| clients.unanswered)
    }

    pub(crate) fn queued(&self) -> f64 {
        self.clients.as_ref().map_or(0.0, |clients| clients.queued)
    }

    /// Whether it holds requests of clients that are kept waiting.
    pub(crate) fn is_pressed(&self) -> bool {
        self.clients.as_ref().is_some_and(|it| it.is_slow() || (it.queued >= 1.0 && it.unanswered >= 0.3))
    }

    /// Whether it is plain that clients are kept waiting, and are not subscribers who spoke last.
    pub(crate) fn is_plainly_pressed(&self) -> bool {
        self.is_pressed() && (self.turns_over() || self.queued() >= 1.0)
    }

    /// Whether those requests are answered in the end. Most long polls outlast a window.
    pub(crate) fn turns_over(&self) -> bool {
        self.clients.as_ref().is_some_and(|it| it.calls >= it.unanswered.max(2.0) / 2.0)
    }
}
