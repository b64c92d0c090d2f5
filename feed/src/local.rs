//! For code on this machine. It needs no token: whoever can open the file can do anything to it.

use jiff::Timestamp;
use serde_json::json;

use crate::error::Outcome;
use crate::params::Params;
use crate::protocol::{Caller, Request, Standing};
use crate::{Error, Feed, time};

/// The id of the built-in monitor. No client can create a monitor with it.
pub const ISSUES: &str = "issues";
/// The types that the built-in monitor declares.
pub const ISSUE_TYPES: [&str; 4] =
    ["monitor.issue.opened", "monitor.issue.recurred", "monitor.issue.regressed", "monitor.issue.resolved"];

pub(crate) const OWNER: Caller = Caller { bearer: None, standing: Standing::Owner };

/// Who is working on a subject.
#[derive(Debug, Clone, PartialEq)]
pub struct LeaseHolder {
    /// The name that it subscribed under. It is outside text.
    pub subscriber: String,
    /// Its subscription's id.
    pub subscription: String,
    /// When the lease lapses unless it is renewed.
    pub expires: Timestamp,
}

impl Feed {
    /// Creates the monitor [`ISSUES`] unless it exists. Publishing and subscribing to it do so too.
    pub fn ensure_issues_monitor(&self) -> Result<(), Error> {
        self.write(&OWNER, |request| ensure_built_in(request, ISSUES))
    }

    /// Whether the monitor [`ISSUES`] exists.
    pub fn has_issues_monitor(&self) -> Result<bool, Error> {
        self.read(&OWNER, |request| Ok(request.tables.monitor(ISSUES)?.is_some()))
    }

    /// Subscribes with `act` to what [`Feed::publish_once`] publishes, and returns the subscription's id and
    /// token. A known `subscriber` keeps its id, cursor and settings, and its old token stops working.
    pub fn subscribe_local(&self, monitor: &str, subscriber: &str) -> Result<(String, String), Error> {
        self.write(&OWNER, |request| {
            ensure_built_in(request, monitor)?;
            let mut params = match request.tables.subscription_named(monitor, subscriber)? {
                Some(existing) => json!(existing.terms),
                None => json!({"filter": {"origins": ["probe"]}}),
            };
            params["monitor"] = monitor.into();
            params["subscriber"] = subscriber.into();
            params["capabilities"] = json!(["observe", "act"]);
            let body = request.subscribe(&Params::new(params)?)?.body;
            Ok(serde_json::from_value(json!([body["subscription"]["id"], body["token"]]))?)
        })
    }

    /// Who holds a live lease on `subject`. It writes nothing.
    pub fn lease_of(&self, subject: &str) -> Result<Option<LeaseHolder>, Error> {
        self.read(&OWNER, |Request { tables, clock, .. }| {
            let jump = tables.clock_jump(clock)?;
            let now = clock.wall.saturating_sub(jump);
            let Some(lease) = tables.lease(subject)?.filter(|lease| lease.expires() >= now) else {
                return Ok(None);
            };
            let holder = lease.holder.as_ref().map(|id| tables.subscription(id)).transpose()?.flatten();
            Ok(holder.filter(|holder| holder.mute_after >= Some(now)).map(|holder| LeaseHolder {
                subscriber: holder.subscriber,
                subscription: holder.id,
                expires: time::timestamp(lease.expires().saturating_add(jump)),
            }))
        })
    }
}

/// Anybody can see the built-in monitor's definition and state. Its observations name code, so it has a
/// subscribe token, which is thrown away with the owner token: only local callers can subscribe.
pub(crate) fn ensure_built_in(request: &Request, id: &str) -> Outcome<()> {
    if id != ISSUES || request.tables.monitor(id)?.is_some() {
        return Ok(());
    }
    let definition = json!({
        "description": "Issues as they open, recur, regress and are resolved. \
                        To follow them, run `monitor feed subscribe NAME` on this machine.",
        "owner": "system:monitor",
        "capabilities": ["observe", "react", "act"],
        "visibility": "public",
        "subscribe_token": true,
        "types": ISSUE_TYPES,
    });
    request.register(id, &Params::new(definition)?, true).map(drop)
}
