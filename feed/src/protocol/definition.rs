//! A monitor's definition: its defaults, and the checks on what is set.

use serde_json::{Value, json};

use super::Request;
use crate::Reply;
use crate::error::Outcome;
use crate::filter::Filter;
use crate::params::{Params, invalid};
use crate::reply::UNKNOWN_VOCABULARY;
use crate::store::Definition;
use crate::time;
use crate::vocabulary::{self, CAPABILITIES, HORIZONS, SOURCE_KINDS, VISIBILITIES, Words};

/// What an update may set. `types` comes before the fields whose filters may name them.
pub(super) const PATCHABLE: Words = &[
    "name",
    "description",
    "source",
    "horizon",
    "visibility",
    "types",
    "filter",
    "cadence",
    "ttl_seconds",
    "retire_after_mute_seconds",
    "budget",
    "rules",
];

impl Request<'_> {
    pub(super) fn define(&self, id: &str, params: &Params, attested: bool) -> Outcome<Definition> {
        let observe = || vec!["observe".to_owned()];
        let capabilities = params.words("capabilities", CAPABILITIES)?.unwrap_or_else(observe);
        if CAPABILITIES.iter().any(|word| capabilities.iter().filter(|listed| listed == word).count() > 1) {
            return Err(invalid("capabilities", "a list without repeats").into());
        }
        let default_grant = match params.words("default_grant", CAPABILITIES)? {
            Some(grant) if grant.iter().all(|word| capabilities.contains(word)) => grant,
            Some(_) => return Err(invalid("default_grant", "a subset of capabilities").into()),
            None => observe().into_iter().filter(|word| capabilities.contains(word)).collect(),
        };
        let owner = match params.get("owner") {
            Some(_) => params.required_text("owner")?,
            None if attested => "human:owner",
            None => "agent:owner",
        };
        let mut definition = Definition {
            id: id.to_owned(),
            owner: owner.to_owned(),
            capabilities,
            default_grant,
            attested,
            version: 1,
            created: time::format(self.now),
            updated: time::format(self.now),
            // `set` fills in the rest.
            name: String::new(),
            description: None,
            source: Value::Null,
            filter: Filter::default(),
            horizon: String::new(),
            visibility: String::new(),
            types: Vec::new(),
            cadence: Value::Null,
            ttl_seconds: None,
            retire_after_mute_seconds: None,
            budget: Value::Null,
            rules: Vec::new(),
        };
        PATCHABLE.iter().try_for_each(|field| self.set(&mut definition, field, params))?;
        Ok(definition)
    }

    /// Sets one field from `params`, or to its default if it is absent or null there.
    pub(super) fn set(&self, it: &mut Definition, field: &str, params: &Params) -> Outcome<()> {
        let items = || params.list(field).map(|list| list.into_iter().flatten());
        match field {
            "name" => it.name = params.text(field)?.unwrap_or(&it.id).to_owned(),
            "description" => it.description = params.text(field)?.map(str::to_owned),
            "source" => it.source = source(params)?,
            "horizon" => it.horizon = params.word(field, HORIZONS)?.unwrap_or("event").to_owned(),
            "visibility" => it.visibility = params.word(field, VISIBILITIES)?.unwrap_or("private").to_owned(),
            "types" => {
                let checked =
                    items()?.map(|name| vocabulary::observation_type(field, name).map(str::to_owned));
                it.types = checked.collect::<Result<_, _>>()?;
            }
            "filter" => it.filter = self.filter(params.value(field), it)?,
            "cadence" => it.cadence = cadence(params)?,
            "ttl_seconds" => it.ttl_seconds = params.seconds(field)?,
            "retire_after_mute_seconds" => it.retire_after_mute_seconds = params.seconds(field)?,
            "budget" => it.budget = budget(params)?,
            "rules" => it.rules = items()?.map(|rule| self.rule(rule, it)).collect::<Outcome<_>>()?,
            _ => return Err(invalid("patch", &format!("limited to: {}", PATCHABLE.join(", "))).into()),
        }
        Ok(())
    }

    fn rule(&self, rule: &Value, monitor: &Definition) -> Outcome<Value> {
        if !rule["id"].is_string() || rule["when"].is_null() {
            return Err(invalid("rules", "a list of {id, when, then}").into());
        }
        self.filter(&rule["when"], monitor)?;
        let then = rule["then"].as_str().unwrap_or_default();
        let is_known = matches!(then, "log" | "annotate" | "label" | "notify:human")
            || matches!(then.split_once(':'), Some(("escalate" | "run", target)) if !target.is_empty());
        if !is_known {
            let sentence =
                "a rule's `then` must be log, annotate, label, notify:human, escalate:<x> or run:<x>";
            return Err(UNKNOWN_VOCABULARY.because(sentence).with(json!({"invalid": ["then"]})).into());
        }
        let fields = Params::new(rule.clone())?;
        fields.text("reason")?;
        if fields.list("derived_from")?.is_some_and(|list| !list.iter().all(Value::is_string)) {
            return Err(invalid("derived_from", "a list of strings").into());
        }
        Ok(rule.clone())
    }
}

fn source(params: &Params) -> Result<Value, Reply> {
    let Some(source) = params.object("source")? else {
        return Ok(json!({"kind": "log", "ref": "monitor-protocol://log"}));
    };
    let source = Params(source.clone());
    vocabulary::word("source.kind", source.value("kind"), SOURCE_KINDS)?;
    source.text("ref")?;
    source.object("settings")?;
    Ok(source.0.into())
}

fn cadence(params: &Params) -> Result<Value, Reply> {
    let Some(cadence) = params.object("cadence")? else { return Ok(json!({"event_driven": true})) };
    let cadence = Params(cadence.clone());
    cadence.seconds("heartbeat_seconds")?;
    cadence.text("schedule")?;
    cadence.flag("event_driven")?;
    Ok(cadence.0.into())
}

fn budget(params: &Params) -> Result<Value, Reply> {
    let budget = params.value("budget");
    let is_whole = budget.is_null() || (budget["currency"].is_string() && budget["per_day"].is_number());
    is_whole.then(|| budget.clone()).ok_or_else(|| invalid("budget", "{currency, per_day}"))
}
