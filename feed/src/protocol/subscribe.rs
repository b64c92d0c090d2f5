//! Subscribing, for the first time or again.

use serde_json::json;

use super::Request;
use super::monitors::TOKEN_NOTICE;
use super::subscriptions::backwards;
use crate::Reply;
use crate::error::Outcome;
use crate::params::Params;
use crate::reply::{CAPABILITY_MISSING, UNAUTHORIZED};
use crate::store::{Monitor, Subscription, Terms};
use crate::token::{self, TokenHash};
use crate::vocabulary::{CAPABILITIES, PROTOCOLS, RESET_POLICIES};

impl Request<'_> {
    pub(crate) fn subscribe(&self, params: &Params) -> Outcome<Reply> {
        let monitor = self.visible_monitor(params.value("monitor"))?;
        let subscriber = params.required_text("subscriber")?;
        let mut capabilities =
            params.words("capabilities", CAPABILITIES)?.unwrap_or(vec!["observe".to_owned()]);
        let mut seen = std::collections::HashSet::new();
        capabilities.retain(|word| seen.insert(word.clone()));
        let existing = self.tables.subscription_named(monitor.id(), subscriber)?;
        self.admit(&monitor, existing.as_ref(), &capabilities)?;

        let terms = Terms {
            filter: self.filter(params.value("filter"), &monitor.definition)?,
            capabilities,
            reset_policy: params.word("reset_policy", RESET_POLICIES)?.unwrap_or("none").to_owned(),
            protocol: params.word("protocol", PROTOCOLS)?.unwrap_or("pull").to_owned(),
            sink: params.value("sink").clone(),
            retire_after_mute_seconds: params.seconds("retire_after_mute_seconds")?,
        };
        let from_head = params.value("from") == "head";
        let from = if from_head { None } else { params.seq("from")? };
        let token = token::mint()?;
        let renewed = existing.is_some();
        let mut subscription = match existing {
            Some(existing) => {
                if let Some(from) = from.filter(|from| *from < existing.cursor) {
                    return Err(backwards(&existing, &monitor, from).into());
                }
                Subscription { terms, token: TokenHash::of(&token), ..existing }
            }
            None => Subscription {
                id: self.unused_subscription_id()?,
                monitor: monitor.id().to_owned(),
                subscriber: subscriber.to_owned(),
                token: TokenHash::of(&token),
                terms,
                cursor: if from_head { monitor.head + 1 } else { from.unwrap_or(0) },
                floor_at_creation: self.tables.floor()?,
                delivered_through: 0,
                advanced: 0,
                created: self.now,
                last_pull: None,
                heard_until: self.now,
                mute_after: None,
            },
        };
        self.save_heard(&mut subscription, &monitor, self.now)?;
        let payload = json!({
            "subscription": subscription.id,
            "subscriber": subscriber,
            "filter": subscription.terms.filter,
            "capabilities": subscription.terms.capabilities,
            "cursor": subscription.cursor,
            "renewed": renewed,
        });
        self.journal(&monitor, "subscribed", subscriber, None, payload)?;
        let shown = self.show_subscription(&subscription, &monitor)?;
        Ok(Reply::created(json!({"subscription": shown, "token": token, "notice": TOKEN_NOTICE})))
    }

    /// Who may take the name, with which capabilities, and whether at all: in the protocol's order.
    fn admit(
        &self,
        monitor: &Monitor,
        existing: Option<&Subscription>,
        wanted: &[String],
    ) -> Result<(), Reply> {
        let returning = existing.filter(|existing| self.caller.holds(&existing.token));
        if let Some(existing) = existing.filter(|_| returning.is_none() && !self.owns(monitor)) {
            return Err(UNAUTHORIZED
                .because("this subscriber exists; send its token or the owner's, or choose another name")
                .with(json!({"subscription": existing.id, "existing": true})));
        }
        let is_invited = self.is_invited(monitor);
        let definition = &monitor.definition;
        let is_granted = |word: &&String| {
            is_invited
                || definition.default_grant.contains(word)
                || returning.is_some_and(|holder| holder.terms.capabilities.contains(word))
        };
        let granted: Vec<_> = definition.capabilities.iter().filter(is_granted).collect();
        if let Some(missing) = wanted.iter().find(|word| !granted.contains(word)) {
            return Err(CAPABILITY_MISSING
                .because(format!(
                    "{missing} is not granted; an owner or subscribe token gets all the monitor has"
                ))
                .with(json!({"granted": granted, "monitor_capabilities": definition.capabilities})));
        }
        if monitor.subscribe_token.is_some() && !is_invited && returning.is_none() {
            return Err(
                UNAUTHORIZED.because("subscribing needs the monitor's subscribe token or owner token")
            );
        }
        Ok(())
    }

    fn unused_subscription_id(&self) -> Outcome<String> {
        loop {
            let id = token::random_id("sub", 8)?;
            if self.tables.subscription(&id)?.is_none() {
                return Ok(id);
            }
        }
    }
}
