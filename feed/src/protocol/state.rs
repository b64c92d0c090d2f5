//! A monitor's state: what its retained log adds up to, and what is not known.

use std::collections::BTreeSet;

use serde_json::{Number, Value, json};

use super::Request;
use crate::Reply;
use crate::error::Outcome;
use crate::observation::Kind;
use crate::params::Params;
use crate::store::{Monitor, Search, Status};
use crate::time::{self, Millis};

/// The sum of the observations that pass the monitor's filter.
#[derive(Default)]
struct Rows {
    count: u64,
    last_seq: Option<u64>,
    contradictions: u64,
    resolutions: u64,
    /// At most two: it only matters whether there is exactly one.
    actors: BTreeSet<String>,
}

impl Rows {
    fn add(&mut self, kind: Kind, count: u64, last_seq: u64) {
        self.count += count;
        self.last_seq = self.last_seq.max(Some(last_seq));
        if kind.type_name.ends_with(".contradiction") {
            self.contradictions += count;
        } else if kind.type_name.ends_with(".contradiction_resolved") {
            self.resolutions += count;
        }
        if self.actors.len() < 2 && !kind.actor.starts_with("system:") {
            self.actors.insert(kind.actor);
        }
    }
}

pub(super) fn liveness(monitor: &Monitor) -> Value {
    let reason = Some(monitor.status).filter(|status| *status != Status::Live);
    json!({"value": reason.is_none(), "reason": reason})
}

impl Request<'_> {
    pub(super) fn state(&self, params: &Params) -> Outcome<Reply> {
        Ok(Reply::ok(self.state_of(&self.visible_monitor(params.value("id"))?)?))
    }

    pub(crate) fn state_of(&self, monitor: &Monitor) -> Outcome<Value> {
        let rows = self.rows(monitor)?;
        let last = rows.last_seq.map(|seq| self.tables.observation_from(seq)).transpose()?.flatten();
        let last_time = last.as_ref().map(|last| last.time);
        let subscriptions = self.tables.subscriptions_of(monitor.id())?;
        let active = || subscriptions.iter().filter(|subscription| subscription.is_active());
        let age = |time: Option<Millis>| time.map(|time| (self.now - time).max(0) / 1000);
        let ttl = monitor.definition.ttl_seconds.as_ref().and_then(Number::as_f64);
        // `no_event_provenance` cannot arise: every observation is written with its provenance.
        let gaps = [
            ("independence_unknown", true),
            ("single_actor", rows.actors.len() == 1),
            ("stale_source", last_time.zip(ttl).is_some_and(|(time, ttl)| time::after(time, ttl) < self.now)),
            ("no_subscribers", active().count() == 0),
            ("unattested_origin", !monitor.definition.attested),
        ];
        let floor = self.tables.floor()?;
        Ok(json!({
            "monitor": monitor.id(),
            "as_of": time::format(self.now),
            "as_of_seq": monitor.head,
            "head": monitor.head,
            "retention_floor": floor,
            "covers_until": monitor.activity.covers_until.or(last_time).map(time::format),
            "computed_from": {"seq_from": floor, "seq_to": monitor.head},
            "ttl_ms": 60_000,
            "supersedes": null,
            "live": liveness(monitor),
            "last": last.map(|it| json!({"seq": it.seq, "time": time::format(it.time), "type": it.kind.type_name})),
            "counters": {
                "observations": rows.count,
                "delivered": active().map(|subscription| subscription.advanced).sum::<u64>(),
                "acted": monitor.activity.acted,
                "subscriptions_active": active().count(),
                "rejected": monitor.activity.rejected,
            },
            "ages": {
                "since_last_observation_s": age(last_time),
                "since_last_pull_s": age(subscriptions.iter().filter_map(|it| it.last_pull).max()),
                "since_last_source_contact_s": age(monitor.activity.last_contact),
            },
            "contradictions_open": rows.contradictions.saturating_sub(rows.resolutions),
            "confidence": {
                "value": null,
                "computed_by": concat!("monitor/", env!("CARGO_PKG_VERSION")),
                "inputs": {
                    "present": ["observations", "ages", "actors", "contradictions_open"],
                    "missing": ["independence", "corroboration", "track_record"],
                },
                "gaps": gaps.iter().filter(|(_, applies)| *applies).map(|(gap, _)| gap).collect::<Vec<_>>(),
            },
        }))
    }

    fn rows(&self, monitor: &Monitor) -> Outcome<Rows> {
        let filter = &monitor.definition.filter;
        let mut rows = Rows::default();
        if filter.is_decided_by_kind() {
            for tally in self.tables.tallies(monitor.id(), 0, u32::MAX)? {
                if filter.passes_kind(&tally.kind) {
                    rows.add(tally.kind, tally.retained, tally.last_seq);
                }
            }
        } else {
            let filters = [filter];
            let mut search = Search::new(self.tables, monitor.id(), &filters, 0)?;
            while let Some(found) = search.next_match()? {
                rows.add(found.kind, 1, found.seq);
            }
        }
        Ok(rows)
    }
}
