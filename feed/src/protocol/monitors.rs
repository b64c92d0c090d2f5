//! Discovery, and a monitor's life: creation, visibility, updates, pausing and retirement.

use serde_json::{Map, Value, json};

use super::definition::PATCHABLE;
use super::{Request, Standing};
use crate::error::Outcome;
use crate::params::{Params, invalid};
use crate::reply::{DUPLICATE, NOT_FOUND, UNAUTHORIZED, merged};
use crate::store::{Monitor, Status};
use crate::token::{self, TokenHash};
use crate::vocabulary::{
    DEFAULT_LIMIT, DELIVERY_COUNT_LIMIT, EXTENSION, MAX_LIMIT, MAX_WAIT_SECONDS, PROTOCOL_VERSION,
    is_monitor_id,
};
use crate::{ISSUES, Reply, time};

/// `monitor://incidents/…` names evidence bundles, and the other is built in.
const RESERVED_IDS: [&str; 2] = ["incidents", ISSUES];

pub(super) const TOKEN_NOTICE: &str = "Keep the token: it is shown once, and only its hash is stored.";

impl Request<'_> {
    pub(super) fn discover(&self) -> Outcome<Reply> {
        Ok(Reply::ok(json!({
            "supportedVersions": [PROTOCOL_VERSION],
            "protocol": "monitor-protocol",
            "capabilities": {
                "monitors": {"listChanged": false, "publish": true},
                "feeds": {"pull": true, "http": false, "mcp": true, "sse": true},
                "leases": {"delivery_count_limit": DELIVERY_COUNT_LIMIT},
                "extensions": {EXTENSION: {"version": PROTOCOL_VERSION}},
            },
            "limits": self.server_limits()?,
            "serverInfo": {"name": "monitor", "version": env!("CARGO_PKG_VERSION")},
            "ttlMs": 3_600_000,
            "cacheScope": "public",
        })))
    }

    pub(crate) fn server_limits(&self) -> Outcome<Value> {
        self.limits(json!({"retire_after_mute_seconds_default": self.settings.mute_seconds}))
    }

    fn limits(&self, more: Value) -> Outcome<Value> {
        let limits = json!({
            "max_limit": MAX_LIMIT,
            "default_limit": DEFAULT_LIMIT,
            "max_wait_seconds": MAX_WAIT_SECONDS,
            "retention_floor": self.tables.floor()?,
        });
        Ok(merged(limits, more))
    }

    pub(super) fn list(&self) -> Outcome<Reply> {
        let visible = self.tables.monitors()?.into_iter().filter(|monitor| self.can_see(monitor));
        let monitors = visible.map(|monitor| self.show_monitor(&monitor)).collect::<Outcome<Vec<_>>>()?;
        Ok(Reply::ok(json!({"monitors": monitors, "ttlMs": 60_000, "cacheScope": "private"})))
    }

    pub(super) fn get(&self, params: &Params) -> Outcome<Reply> {
        Ok(Reply::ok(self.show_monitor(&self.visible_monitor(params.value("id"))?)?))
    }

    pub(super) fn create(&self, params: &Params) -> Outcome<Reply> {
        let registration = self.settings.registration_token.as_ref();
        let in_body = params.value("registration_token").as_str();
        if registration.is_some_and(|token| !self.caller.holds(token) && !token.accepts(in_body)) {
            return Err(UNAUTHORIZED.because("creating a monitor here needs the registration token").into());
        }
        let id = match params.get("id").map(Value::as_str) {
            None => self.unused_monitor_id()?,
            Some(Some(id)) if is_monitor_id(id) => id.to_owned(),
            Some(_) => return Err(invalid("id", "2 to 64 letters, digits, `_`, `.` or `-`").into()),
        };
        let is_reserved = RESERVED_IDS.iter().any(|reserved| reserved.eq_ignore_ascii_case(&id));
        if is_reserved || self.tables.monitor(&id)?.is_some() {
            let why = if is_reserved { "reserved" } else { "taken" };
            let sentence = format!("the monitor id {id} is {why}; choose another");
            return Err(DUPLICATE.because(sentence).with(json!({"id": id})).into());
        }
        self.register(&id, params, registration.is_some())
    }

    /// Creates a monitor whose id is known to be free.
    pub(crate) fn register(&self, id: &str, params: &Params, attested: bool) -> Outcome<Reply> {
        let owner_token = token::mint()?;
        let mut monitor = Monitor {
            definition: self.define(id, params, attested)?,
            status: Status::Live,
            owner_token: TokenHash::of(&owner_token),
            subscribe_token: None,
            activity: Default::default(),
            head: 0,
            dropped_through: 0,
        };
        let minted = mint_subscribe_token(&mut monitor, params.flag("subscribe_token")?)?;
        self.save_configured(&mut monitor, "create", None, params)?;
        let body = json!({"monitor": self.show_monitor(&monitor)?, "owner_token": owner_token, "notice": TOKEN_NOTICE});
        Ok(Reply::created(body).with(minted))
    }

    fn unused_monitor_id(&self) -> Outcome<String> {
        loop {
            let id = token::random_id("mon", 6)?;
            if self.tables.monitor(&id)?.is_none() {
                return Ok(id);
            }
        }
    }

    pub(super) fn update(&self, params: &Params) -> Outcome<Reply> {
        let mut monitor = self.owned_monitor(params)?;
        let before = definition(&monitor);
        let patch = Params(params.object("patch")?.ok_or_else(|| invalid("patch", "an object"))?.clone());
        let mut fields: Vec<_> = patch.0.keys().collect();
        fields.sort_by_key(|field| PATCHABLE.iter().position(|known| known == field));
        for field in fields {
            self.set(&mut monitor.definition, field, &patch)?;
        }
        monitor.definition.version += 1;
        let minted = mint_subscribe_token(&mut monitor, false)?;
        if patch.0.contains_key("retire_after_mute_seconds") {
            for mut subscription in self.tables.subscriptions_of(monitor.id())? {
                let heard_until = subscription.heard_until;
                if subscription.is_active() {
                    self.save_heard(&mut subscription, &monitor, heard_until)?;
                }
            }
        }
        Ok(self.save_configured(&mut monitor, "update", Some(before), params)?.with(minted))
    }

    pub(super) fn set_status(&self, params: &Params, status: Status) -> Outcome<Reply> {
        let mut monitor = self.owned_monitor(params)?;
        let before = definition(&monitor);
        let action = match status {
            Status::Live => "resume",
            Status::Paused => "pause",
            Status::Retired => "retire",
        };
        // Only resuming undoes a retirement.
        if (monitor.status, status) != (Status::Retired, Status::Paused) {
            monitor.status = status;
        }
        if status == Status::Retired {
            for subscription in self.tables.subscriptions_of(monitor.id())? {
                self.tables.free_leases_of(&subscription.id)?;
            }
        }
        self.save_configured(&mut monitor, action, Some(before), params)
    }

    fn save_configured(
        &self,
        monitor: &mut Monitor,
        action: &str,
        before: Option<Value>,
        params: &Params,
    ) -> Outcome<Reply> {
        monitor.definition.updated = time::format(self.now);
        self.tables.save_monitor(monitor)?;
        let owner = &monitor.definition.owner;
        let payload = json!({
            "action": action,
            "before_digest": before.as_ref().map(|before| token::sha256_hex(before.to_string().as_bytes())),
            "after": self.show_monitor(monitor)?,
            "diff": before.map(|before| diff(&before, &definition(monitor))),
            "rule": params.value("rule"),
            "reason": params.text("reason")?,
            "actor": owner,
        });
        monitor.head = self.journal(monitor, "configured", owner, None, payload)?;
        Ok(Reply::ok(json!({"monitor": self.show_monitor(monitor)?, "seq": monitor.head})))
    }

    pub(crate) fn show_monitor(&self, monitor: &Monitor) -> Outcome<Value> {
        let limits = self.limits(json!({"auth_required": true}))?;
        Ok(merged(definition(monitor), json!({"head": monitor.head, "limits": limits})))
    }

    pub(super) fn owns(&self, monitor: &Monitor) -> bool {
        self.caller.standing == Standing::Owner || self.caller.holds(&monitor.owner_token)
    }

    /// Whether the caller has the owner token, the subscribe token, or the standing of either.
    pub(super) fn is_invited(&self, monitor: &Monitor) -> bool {
        self.owns(monitor)
            || monitor.subscribe_token.as_ref().is_some_and(|token| self.caller.holds(token))
            || (self.caller.standing == Standing::Local && monitor.id() == ISSUES)
    }

    fn can_see(&self, monitor: &Monitor) -> bool {
        match monitor.definition.visibility.as_str() {
            "public" => true,
            "shared" => self.is_invited(monitor),
            _ => self.owns(monitor),
        }
    }

    /// The refusal is the same for a monitor that is hidden as for one that does not exist.
    pub(super) fn visible_monitor(&self, id: &Value) -> Outcome<Monitor> {
        let found = self.tables.monitor(id.as_str().unwrap_or_default())?;
        Ok(found.filter(|monitor| self.can_see(monitor)).ok_or_else(|| no_monitor(id))?)
    }

    pub(super) fn owned_monitor(&self, params: &Params) -> Outcome<Monitor> {
        let id = params.value("id");
        let monitor = self.tables.monitor(id.as_str().unwrap_or_default())?.ok_or_else(|| no_monitor(id))?;
        if !self.owns(&monitor) {
            return Err(UNAUTHORIZED.because("this needs the monitor's owner token").into());
        }
        Ok(monitor)
    }
}

fn no_monitor(id: &Value) -> Reply {
    NOT_FOUND.because(format!("there is no monitor {id} that this token can see"))
}

fn definition(monitor: &Monitor) -> Value {
    merged(json!(monitor.definition), json!({"active": monitor.status == Status::Live}))
}

fn diff(before: &Value, after: &Value) -> Map<String, Value> {
    let fields = PATCHABLE.iter().chain(&["active"]).filter(|field| before[field] != after[field]);
    fields
        .map(|field| ((*field).to_owned(), json!({"before": before[field], "after": after[field]})))
        .collect()
}

/// Returns the fields that show the token, if one was due.
fn mint_subscribe_token(monitor: &mut Monitor, is_requested: bool) -> Outcome<Value> {
    if monitor.subscribe_token.is_some() || !(is_requested || monitor.definition.visibility == "shared") {
        return Ok(Value::Null);
    }
    let token = token::mint()?;
    monitor.subscribe_token = Some(TokenHash::of(&token));
    Ok(json!({"subscribe_token": token}))
}
