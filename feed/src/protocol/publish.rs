//! Publishing, and the ceiling on what a publisher may claim about its own words.

use serde_json::{Value, json};

use super::Request;
use super::journal::{Entry, Provenance, default_verification};
use super::state::liveness;
use crate::error::Outcome;
use crate::params::{Params, invalid};
use crate::reply::{Code, PROVENANCE_CEILING, TIER_NOT_ASSERTABLE, UNAVAILABLE};
use crate::store::{Monitor, Status};
use crate::vocabulary::{self, ORIGINS, PROTOCOL_PREFIX, TIERS, VERIFICATIONS, origin_of};
use crate::{Reply, time};

impl Request<'_> {
    pub(crate) fn publish(&self, params: &Params) -> Outcome<Reply> {
        let mut monitor = self.owned_monitor(params)?;
        let owner = monitor.definition.owner.clone();
        let actor = params.value("actor").as_str().filter(|actor| !actor.is_empty()).unwrap_or(&owner);
        if monitor.status != Status::Live {
            let refusal = UNAVAILABLE.because("the monitor is paused or retired; resume it to publish");
            let refusal = refusal.with(json!({"live": liveness(&monitor)}));
            return self.reject(monitor, actor, params, refusal);
        }
        let (type_name, claims) = match judge(params, &owner, actor) {
            Ok(judged) => judged,
            Err(refusal) => {
                let known = json!({"tier": TIERS, "origin": ORIGINS, "verification": VERIFICATIONS});
                return self.reject(monitor, actor, params, refusal.with(json!({"known": known})));
            }
        };
        let observation = self.append(&monitor, self.entry(params, type_name, claims)?)?;
        if let Some(subject) =
            observation.subject.as_ref().filter(|_| !type_name.starts_with(PROTOCOL_PREFIX))
        {
            self.tables.save_subject(monitor.id(), subject)?;
        }
        monitor.activity.covers_until = Some(observation.time);
        monitor.activity.last_contact = Some(self.now);
        self.tables.save_monitor(&monitor)?;
        Ok(Reply::created(json!({"observation": observation.event()?, "seq": observation.seq})))
    }

    fn entry<'a>(
        &self,
        params: &'a Params,
        type_name: &'a str,
        claims: Provenance<'a>,
    ) -> Outcome<Entry<'a>> {
        params.text("actor")?;
        let data = params.object("data")?.cloned().unwrap_or_default();
        let mut tags = data.get("tags").and_then(Value::as_object).cloned().unwrap_or_default();
        tags.extend(params.object("tags")?.cloned().unwrap_or_default());
        tags.insert("origin".to_owned(), claims.origin.into());
        let time = match params.text("time")? {
            Some(text) => time::parse(text).ok_or_else(|| invalid("time", "an RFC 3339 time"))?,
            None => self.now,
        };
        let provenance = Provenance {
            source_ref: params.text("source_ref")?,
            rule: params.get("rule"),
            derived_from: params.references("wasDerivedFrom")?,
            supersedes: params.reference("supersedes")?,
            ..claims
        };
        Ok(Entry { type_name, subject: params.text("subject")?, time, data, tags, provenance })
    }

    /// Logs the refusal. It is returned as a success, so that the transaction commits.
    fn reject(&self, mut monitor: Monitor, actor: &str, params: &Params, refusal: Reply) -> Outcome<Reply> {
        let mut raw = params.0.clone();
        raw.retain(|field, _| field != "id" && !field.ends_with("token") && field != "authorization");
        let payload =
            json!({"code": refusal.body["code"], "reason": refusal.message(), "raw": raw, "actor": actor});
        // Subscribers read this. The bearer is the owner token, whose characters JSON never escapes.
        let payload = match &self.caller.bearer {
            Some(token) => serde_json::from_str(&payload.to_string().replace(token, "[token]"))?,
            None => payload,
        };
        monitor.activity.rejected += 1;
        self.tables.save_monitor(&monitor)?;
        let seq = self.journal(&monitor, "rejected", "system:guard", None, payload)?;
        Ok(refusal.with(json!({"rejected_seq": seq})))
    }
}

/// Fills in the defaults and applies the protocol's refusals, in its order.
fn judge<'a>(params: &'a Params, owner: &'a str, actor: &'a str) -> Result<(&'a str, Provenance<'a>), Reply> {
    let is_human_owned = owner.starts_with("human:");
    let type_name = vocabulary::observation_type("type", params.value("type"))?;
    let tier = params.word("tier", TIERS)?;
    let implied = origin_of(actor).filter(|origin| *origin != "human" || is_human_owned).unwrap_or("agent");
    let origin = params.word("origin", ORIGINS)?.unwrap_or(implied);
    let tier = tier.unwrap_or(if origin == "agent" { "unverified" } else { "measured" });
    let verification = params.word("verification", VERIFICATIONS)?.unwrap_or(default_verification(origin));
    let refuse =
        |code: Code, field: &str, why: &str| Err(code.because(why).with(json!({"invalid": [field]})));

    let on_behalf_of = match params.get("on_behalf_of") {
        Some(named) if named != owner => {
            return refuse(
                PROVENANCE_CEILING,
                "on_behalf_of",
                "on_behalf_of can only name the monitor's owner",
            );
        }
        named => named.map(|_| owner),
    };
    if tier == "src" && origin != "human" {
        return refuse(TIER_NOT_ASSERTABLE, "tier", "tier src needs origin human; use measured or derived");
    }
    // Tier `src` has origin human by now, so this refuses it too.
    if !is_human_owned && origin == "human" {
        return refuse(
            PROVENANCE_CEILING,
            "origin",
            "origin human needs a monitor whose owner is human:<name>",
        );
    }
    if !is_human_owned && matches!(verification, "human_verified" | "certified") {
        let why = "this verification needs a monitor whose owner is human:<name>";
        return refuse(PROVENANCE_CEILING, "verification", why);
    }
    if origin == "human" && on_behalf_of.is_none() && origin_of(actor).is_some_and(|named| named != "human") {
        let why = "an actor that is not human can claim origin human only with on_behalf_of";
        return refuse(PROVENANCE_CEILING, "origin", why);
    }
    Ok((type_name, Provenance { origin, tier, verification, actor, on_behalf_of, ..Provenance::default() }))
}
