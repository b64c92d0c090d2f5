//! Leases: one subscription at a time works on a subject. The sweep has run, so any holder is a live one.

use serde_json::{Value, json};

use super::Request;
use crate::error::Outcome;
use crate::params::{Params, invalid, whole_number};
use crate::reply::{CAPABILITY_MISSING, DEAD_LETTERED, LEASE_HELD, LEASE_LOST, NOT_FOUND, merged};
use crate::store::{Lease, Monitor, Subscription};
use crate::vocabulary::DELIVERY_COUNT_LIMIT;
use crate::{Reply, time};

const DEFAULT_SECONDS: u64 = 900;
/// Ten years.
const MAX_SECONDS: u64 = 315_360_000;

/// A subscription that may act, and the subject that it names.
struct Worker<'a> {
    subscription: Subscription,
    monitor: Monitor,
    subject: &'a str,
}

pub(super) fn holder(lease: &Lease) -> Option<String> {
    lease.holder.as_ref().map(|id| format!("sub:{id}"))
}

pub(super) fn show_lease(lease: &Lease) -> Value {
    let shown = json!({
        "subject": lease.subject,
        "holder": holder(lease),
        "lease_duration_seconds": lease.seconds,
        "acquire_time": time::format(lease.acquired),
        "renew_time": time::format(lease.renewed),
        "lease_transitions": lease.attempts.saturating_sub(1),
        "attempts": lease.attempts,
        "delivery_count_limit": DELIVERY_COUNT_LIMIT,
    });
    if lease.is_dead { merged(shown, json!({"dead_letter": true})) } else { shown }
}

fn grant(lease: &Lease) -> Value {
    json!({"lease": show_lease(lease), "expires": time::format(lease.expires())})
}

fn term(lease: &Lease) -> Value {
    json!({"renew_time": time::format(lease.renewed), "expires": time::format(lease.expires())})
}

fn duration(params: &Params) -> Result<Option<u64>, Reply> {
    let field = "lease_duration_seconds";
    let read = |value| whole_number(value).filter(|seconds| (1..=MAX_SECONDS).contains(seconds));
    let expected = || invalid(field, &format!("a whole number from 1 to {MAX_SECONDS}"));
    params.get(field).map(|value| read(value).ok_or_else(expected)).transpose()
}

impl Request<'_> {
    pub(super) fn claim(&self, params: &Params) -> Outcome<Reply> {
        let worker = self.worker(params)?;
        let (subject, monitor) = (worker.subject, worker.monitor.id());
        if !self.tables.has_subject(monitor, subject)? {
            let refusal = NOT_FOUND.because(format!("the monitor {monitor} never published this subject"));
            return Err(refusal.with(json!({"subject": subject, "monitor": monitor})).into());
        }
        let attempts = match self.tables.lease(subject)? {
            Some(Lease { is_dead: true, attempts, .. }) => {
                let refusal =
                    DEAD_LETTERED.because(format!("the subject was rejected for good at attempt {attempts}"));
                let extras = json!({"subject": subject, "attempts": attempts, "delivery_count_limit": DELIVERY_COUNT_LIMIT});
                return Err(refusal.with(extras).into());
            }
            Some(lease) if lease.holder.as_ref() == Some(&worker.subscription.id) => {
                return Ok(Reply::ok(grant(&lease)).with(json!({"idempotent": true})));
            }
            Some(lease) if lease.holder.is_some() => {
                let refusal =
                    LEASE_HELD.because("another subscription holds the subject; try again once it expires");
                return Err(refusal.with(json!({"holder": holder(&lease)})).with(term(&lease)).into());
            }
            earlier => earlier.map_or(0, |lease| lease.attempts),
        };
        let lease = Lease {
            subject: subject.to_owned(),
            monitor: monitor.to_owned(),
            holder: Some(worker.subscription.id.clone()),
            seconds: duration(params)?.unwrap_or(DEFAULT_SECONDS),
            acquired: self.now,
            renewed: self.now,
            attempts: attempts + 1,
            is_dead: false,
        };
        self.save_term(&worker, "claim", &lease, params)?;
        Ok(Reply::created(grant(&lease)).with(json!({"idempotent": false})))
    }

    pub(super) fn renew_lease(&self, params: &Params) -> Outcome<Reply> {
        let (worker, lease) = self.holding(params)?;
        let lease = Lease { renewed: self.now, seconds: duration(params)?.unwrap_or(lease.seconds), ..lease };
        self.save_term(&worker, "renew", &lease, params)?;
        Ok(Reply::ok(grant(&lease)))
    }

    pub(super) fn complete(&self, params: &Params) -> Outcome<Reply> {
        let (mut worker, _) = self.holding(params)?;
        self.tables.delete_lease(worker.subject)?;
        worker.monitor.activity.acted += 1;
        self.tables.save_monitor(&worker.monitor)?;
        let details = json!({
            "outcome": params.value("outcome"),
            "evidence": params.references("evidence")?,
            "note": params.text("note")?,
        });
        Ok(Reply::ok(json!({"ok": true, "seq": self.journal_lease(&worker, "complete", details)?})))
    }

    /// `action` is `release` or `reject`.
    pub(super) fn give_up(&self, params: &Params, action: &str) -> Outcome<Reply> {
        let (worker, lease) = self.holding(params)?;
        let is_dead = action == "reject" && lease.attempts >= DELIVERY_COUNT_LIMIT;
        let reason = params.text("reason")?.unwrap_or("unstated");
        let details = json!({"reason": reason, "attempts": lease.attempts, "dead_letter": is_dead});
        self.tables.save_lease(&Lease { holder: None, is_dead, ..lease })?;
        let seq = self.journal_lease(&worker, action, details)?;
        Ok(Reply::ok(json!({"ok": true, "seq": seq, "dead_letter": is_dead})))
    }

    fn worker<'p>(&self, params: &'p Params) -> Outcome<Worker<'p>> {
        let (subscription, monitor) = self.held(params)?;
        let granted = &subscription.terms.capabilities;
        if !granted.iter().any(|word| word == "act") {
            let refusal =
                CAPABILITY_MISSING.because("leases need the act capability; subscribe again with it");
            return Err(refusal.with(json!({"granted": granted})).into());
        }
        Ok(Worker { subscription, monitor, subject: params.required_text("subject")? })
    }

    fn holding<'p>(&self, params: &'p Params) -> Outcome<(Worker<'p>, Lease)> {
        let worker = self.worker(params)?;
        match self.tables.lease(worker.subject)? {
            Some(lease) if lease.holder.as_ref() == Some(&worker.subscription.id) => Ok((worker, lease)),
            other => Err(LEASE_LOST
                .because("this subscription does not hold the subject; stop working on it, or claim it again")
                .with(json!({"holder": other.as_ref().and_then(holder)}))
                .into()),
        }
    }

    fn save_term(&self, worker: &Worker, action: &str, lease: &Lease, params: &Params) -> Outcome<()> {
        self.tables.save_lease(lease)?;
        let asked = json!({"lease_duration_seconds": lease.seconds, "note": params.text("note")?});
        self.journal_lease(worker, action, merged(asked, term(lease))).map(drop)
    }

    fn journal_lease(&self, worker: &Worker, action: &str, details: Value) -> Outcome<u64> {
        let Worker { subscription, monitor, subject } = worker;
        let payload = json!({"action": action, "subject": subject, "subscription": subscription.id});
        self.journal(monitor, "lease", &subscription.subscriber, Some(subject), merged(payload, details))
    }
}
