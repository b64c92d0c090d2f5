//! A pull, as a series of looks at the log. Waiting between them is the transport's business.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::subscriptions::{expired, is_below};
use super::{Caller, Request};
use crate::error::Outcome;
use crate::filter::Filter;
use crate::params::Params;
use crate::store::{Monitor, Search, Subscription};
use crate::vocabulary::{DEFAULT_LIMIT, MAX_LAG, MAX_LIMIT, MAX_WAIT_SECONDS};
use crate::{Reply, time};

/// A page ends early once it holds this much data, and `next` says where to go on.
const PAGE_BYTES: usize = 8 << 20;
const OWN_FIELDS: [&str; 5] = ["subscription", "cursor", "wait", "limit", "filter"];

pub(crate) struct Pull {
    pub(crate) caller: Caller,
    pub(crate) monitor: String,
    deadline: Instant,
    params: Params,
    inline: Filter,
    start: Start,
    limit: usize,
    /// The last search that found nothing, so that the next need not repeat it.
    searched: Option<Searched>,
    /// Whether the store knows that the subscriber is waiting.
    pub(crate) is_announced: bool,
}

#[derive(Clone, Copy)]
enum Start {
    Stored,
    Replay(u64),
    /// Where a stream has got to.
    Stream(u64),
}

struct Searched {
    monitor_version: u64,
    from: u64,
    through: u64,
    /// Whether the index alone could tell what matches.
    was_indexed: bool,
}

pub(crate) struct Look {
    pub(crate) reply: Reply,
    /// The highest seq to flag from now on.
    delivered: u64,
}

/// That a subscriber was here, and what it got.
pub(crate) struct Note {
    subscription: String,
    delivered: u64,
    /// How long it goes on waiting. It is not mute meanwhile.
    waits: Duration,
}

impl Pull {
    pub(crate) fn new(request: &Request, params: Params) -> Outcome<Self> {
        let (subscription, monitor) = request.held(&params)?;
        let start = params.seq("cursor")?.map_or(Start::Stored, Start::Replay);
        let limit =
            params.number("limit")?.map_or(DEFAULT_LIMIT, |limit| (limit as usize).clamp(1, MAX_LIMIT));
        let wait = params.number("wait")?.unwrap_or(0.0).clamp(0.0, MAX_WAIT_SECONDS.into());
        // Filter keys may also stand beside the others, as they do in a query string.
        let mut written = params.get("filter").cloned().unwrap_or_else(|| json!({}));
        if let Value::Object(written) = &mut written {
            let beside = params.0.iter().filter(|(field, _)| !OWN_FIELDS.contains(&field.as_str()));
            written.extend(beside.map(|(field, value)| (field.clone(), value.clone())));
        }
        let mut inline = request.filter(&written, &monitor.definition)?;
        inline.narrow_to(&subscription.terms.filter)?;
        Ok(Self {
            caller: request.caller.clone(),
            monitor: subscription.monitor,
            deadline: Instant::now() + Duration::from_secs_f64(wait),
            params,
            inline,
            start,
            limit,
            searched: None,
            is_announced: false,
        })
    }

    /// Makes this the pull behind a stream, and returns its first seq.
    pub(crate) fn begin_stream(&mut self, request: &Request, last_event_id: Option<u64>) -> Outcome<u64> {
        let (subscription, monitor) = request.held(&self.params)?;
        if let Some(last) = last_event_id {
            self.start = Start::Stream(last + 1);
        }
        self.first_seq(request, &subscription, &monitor)
    }

    pub(crate) fn continue_stream(&mut self, from: u64, wait: Duration) {
        (self.start, self.deadline, self.is_announced) = (Start::Stream(from), Instant::now() + wait, false);
    }

    /// The floor is server-wide. A reader that merely kept its place has expired only if its own monitor lost
    /// something that it had not passed.
    fn first_seq(&self, request: &Request, subscription: &Subscription, monitor: &Monitor) -> Outcome<u64> {
        let floor = request.tables.floor()?;
        let lost = |from: u64| from.max(1) <= monitor.dropped_through;
        let (from, has_expired) = match self.start {
            Start::Stored => (subscription.position(), lost(subscription.position())),
            Start::Stream(from) => (from, lost(from)),
            Start::Replay(from) => (from, is_below(from, floor)),
        };
        if has_expired {
            let relist = format!("monitors/state?id={}", monitor.id());
            let extras = json!({"relist": relist, "requested": from, "head": monitor.head});
            return Err(expired(from, floor).with(extras).into());
        }
        Ok(from)
    }

    /// The reply, if there is a match or this is the last look.
    pub(crate) fn look(&mut self, request: &Request, is_last: bool) -> Outcome<Option<Look>> {
        let (subscription, monitor) = request.held(&self.params)?;
        let from = self.first_seq(request, &subscription, &monitor)?;
        let monitor_version = monitor.definition.version;
        let searched =
            self.searched.as_ref().filter(|it| (it.monitor_version, it.from) == (monitor_version, from));
        let unsearched = searched.map_or(from, |searched| from.max(searched.through + 1));
        let filters = [&monitor.definition.filter, &subscription.terms.filter, &self.inline];

        let mut search = Search::new(request.tables, monitor.id(), &filters, unsearched)?;
        let (mut events, mut bytes, mut last, mut redelivered) = (Vec::new(), 0, None, 0);
        while events.len() < self.limit
            && bytes < PAGE_BYTES
            && let Some(found) = search.next_match()?
        {
            let mut event = found.event()?;
            if found.seq <= subscription.delivered_through {
                event["redelivered"] = true.into();
                redelivered += 1;
            }
            bytes += found.data.len() + found.kind.type_name.len() + found.subject.map_or(0, |it| it.len());
            last = Some(found.seq);
            events.push(event);
        }
        if events.is_empty() {
            let was_indexed = filters.iter().all(|filter| filter.is_decided_by_kind());
            self.searched = Some(Searched { monitor_version, from, through: monitor.head, was_indexed });
            if !is_last {
                return Ok(None);
            }
        }

        let count = |from| Search::new(request.tables, monitor.id(), &filters, from)?.count_up_to(MAX_LAG);
        let (lag, delivered) = match (self.start, last) {
            (Start::Stored, Some(last)) => (events.len() + count(last + 1)?, last),
            (Start::Replay(_), _) => (count(subscription.cursor)?, 0),
            // A stream shows no lag.
            (Start::Stored, None) | (Start::Stream(_), _) => (0, 0),
        };
        let mut body = json!({
            "subscription": subscription.id,
            "monitor": monitor.id(),
            "cursor": subscription.cursor,
            "head": monitor.head,
            "lag": lag.min(MAX_LAG),
            "retention_floor": request.tables.floor()?,
            "next": last.unwrap_or(monitor.head) + 1,
            "redelivered": redelivered,
        });
        body["observations"] = events.into();
        Ok(Some(Look { reply: Reply::ok(body), delivered }))
    }

    /// Whether the next look reads little but what it returns, so that others can afford to wait behind it.
    pub(crate) fn is_quick(&self) -> bool {
        self.searched.as_ref().is_some_and(|searched| searched.was_indexed)
    }

    pub(crate) fn note(&self, look: Option<&Look>) -> Note {
        let subscription = self.params.value("subscription").as_str().unwrap_or_default().to_owned();
        let (delivered, waits) = look.map_or((0, self.time_left()), |look| (look.delivered, Duration::ZERO));
        Note { subscription, delivered, waits }
    }

    pub(crate) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }
}

impl Request<'_> {
    pub(crate) fn save_notes(&self, notes: &[Note]) -> Outcome<()> {
        let mut last_monitor: Option<Monitor> = None;
        for note in notes {
            // One that was retired since its look stays retired.
            let subscription = self.tables.subscription(&note.subscription)?;
            let Some(mut subscription) = subscription.filter(Subscription::is_active) else { continue };
            let known = last_monitor.filter(|monitor| monitor.id() == subscription.monitor);
            let monitor = known.map_or_else(|| self.tables.parent(&subscription.monitor), Ok)?;
            subscription.last_pull = Some(self.now);
            subscription.delivered_through = subscription.delivered_through.max(note.delivered);
            self.save_heard(&mut subscription, &monitor, time::after(self.now, note.waits.as_secs_f64()))?;
            last_monitor = Some(monitor);
        }
        Ok(())
    }
}
