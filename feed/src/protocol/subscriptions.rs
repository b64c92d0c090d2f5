//! Calls on a subscription: its cursor, its token and its retirement.

use serde_json::{Number, Value, json};

use super::Request;
use crate::Reply;
use crate::error::Outcome;
use crate::params::Params;
use crate::reply::{CURSOR_BACKWARDS, CURSOR_EXPIRED, NOT_FOUND, UNAUTHORIZED, merged};
use crate::store::{Monitor, Search, Subscription};
use crate::time::{self, Millis};
use crate::token::{self, TokenHash};
use crate::vocabulary::MAX_LAG;

pub(super) fn backwards(subscription: &Subscription, monitor: &Monitor, requested: u64) -> Reply {
    let cursor = subscription.cursor;
    CURSOR_BACKWARDS
        .because(format!("the cursor is at {cursor} already; to go back to {requested}, seek with a reason"))
        .with(json!({"cursor": cursor, "requested": requested, "head": monitor.head}))
}

pub(super) fn expired(requested: u64, floor: u64) -> Reply {
    CURSOR_EXPIRED
        .because(format!("the log from {requested} was compacted; read the state, then seek to {floor}"))
        .with(json!({"retention_floor": floor}))
}

/// Cursor 0 is below a floor of 1, but nothing is gone then.
pub(super) fn is_below(cursor: u64, floor: u64) -> bool {
    cursor.max(1) < floor
}

impl Request<'_> {
    /// The active subscription that `params` names and whose token the caller holds.
    pub(super) fn held(&self, params: &Params) -> Outcome<(Subscription, Monitor)> {
        let id = params.value("subscription");
        let Some(subscription) = self.tables.subscription(id.as_str().unwrap_or_default())? else {
            return Err(NOT_FOUND.because(format!("there is no subscription {id}")).into());
        };
        if !subscription.is_active() {
            let refusal =
                NOT_FOUND.because("the subscription is retired; subscribe again to go on from its cursor");
            return Err(refusal.with(json!({"retired": true, "cursor": subscription.cursor})).into());
        }
        if !self.caller.holds(&subscription.token) {
            return Err(UNAUTHORIZED.because("this needs the subscription's current token").into());
        }
        let monitor = self.tables.parent(&subscription.monitor)?;
        Ok((subscription, monitor))
    }

    /// Saves the subscription as active, and as mute only from `until` on.
    pub(super) fn save_heard(&self, it: &mut Subscription, monitor: &Monitor, until: Millis) -> Outcome<()> {
        let own = it.terms.retire_after_mute_seconds.as_ref();
        let seconds = own.or(monitor.definition.retire_after_mute_seconds.as_ref()).and_then(Number::as_f64);
        it.heard_until = until;
        it.mute_after = Some(time::after(until, seconds.unwrap_or(self.settings.mute_seconds as f64)));
        self.tables.save_subscription(it)
    }

    pub(super) fn ack(&self, params: &Params) -> Outcome<Reply> {
        let (mut subscription, monitor) = self.held(params)?;
        let requested = params.required_seq("cursor")?;
        if requested < subscription.cursor {
            return Err(backwards(&subscription, &monitor, requested).into());
        }
        let advance = requested.min(monitor.head + 1).saturating_sub(subscription.cursor);
        subscription.cursor += advance;
        subscription.advanced += advance;
        self.save_heard(&mut subscription, &monitor, self.now)?;
        Ok(Reply::ok(json!({
            "subscription": subscription.id,
            "cursor": subscription.cursor,
            "head": monitor.head,
            "lag": self.lag(&subscription, &monitor)?,
        })))
    }

    pub(super) fn seek(&self, params: &Params) -> Outcome<Reply> {
        let (mut subscription, monitor) = self.held(params)?;
        let (cursor, reason) = (params.required_seq("cursor")?, params.required_text("reason")?);
        let floor = self.tables.floor()?;
        if is_below(cursor, floor) {
            return Err(expired(cursor, floor).into());
        }
        let payload = json!({
            "subscription": subscription.id,
            "subscriber": subscription.subscriber,
            "seek": {"from": subscription.cursor, "to": cursor},
            "reason": reason,
        });
        subscription.cursor = cursor;
        self.save_heard(&mut subscription, &monitor, self.now)?;
        self.journal(&monitor, "subscribed", &subscription.subscriber, None, payload)?;
        Ok(Reply::ok(json!({"subscription": subscription.id, "cursor": cursor})))
    }

    pub(super) fn renew_token(&self, params: &Params) -> Outcome<Reply> {
        let (mut subscription, monitor) = self.held(params)?;
        let token = token::mint()?;
        subscription.token = TokenHash::of(&token);
        self.save_heard(&mut subscription, &monitor, self.now)?;
        Ok(Reply::ok(
            json!({"subscription": self.show_subscription(&subscription, &monitor)?, "token": token}),
        ))
    }

    pub(super) fn unsubscribe(&self, params: &Params) -> Outcome<Reply> {
        let (mut it, monitor) = self.held(params)?;
        let actor = it.subscriber.clone();
        let seq = self.retire(&mut it, &monitor, &actor, params.text("reason")?.unwrap_or("unstated"))?;
        Ok(Reply::ok(json!({"ok": true, "subscription": it.id, "seq": seq, "cursor_kept": it.cursor})))
    }

    pub(super) fn retire(
        &self,
        it: &mut Subscription,
        monitor: &Monitor,
        actor: &str,
        reason: &str,
    ) -> Outcome<u64> {
        it.mute_after = None;
        self.tables.save_subscription(it)?;
        self.tables.free_leases_of(&it.id)?;
        let payload = json!({
            "subscription": it.id,
            "subscriber": it.subscriber,
            "reason": reason,
            "cursor": it.cursor,
            "mute_since": time::format(it.heard_until.min(self.now)),
        });
        self.journal(monitor, "subscription_retired", actor, None, payload)
    }

    fn lag(&self, subscription: &Subscription, monitor: &Monitor) -> Outcome<usize> {
        let filters = [&monitor.definition.filter, &subscription.terms.filter];
        Search::new(self.tables, monitor.id(), &filters, subscription.cursor)?.count_up_to(MAX_LAG)
    }

    pub(super) fn show_subscription(&self, subscription: &Subscription, monitor: &Monitor) -> Outcome<Value> {
        let shown = json!({
            "id": subscription.id,
            "monitor": subscription.monitor,
            "subscriber": subscription.subscriber,
            "cursor": subscription.cursor,
            "created": time::format(subscription.created),
            "last_pull": subscription.last_pull.map(time::format),
            "active": subscription.is_active(),
            "lag": self.lag(subscription, monitor)?,
        });
        Ok(merged(shown, json!(subscription.terms)))
    }
}
