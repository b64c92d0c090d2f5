//! The tools that read and change the settings file.

use monitor_engine::{Editor, Error, Refusal, SettingsError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Object;
use crate::arguments::Nothing;
use crate::call::Call;
use crate::failure::Failure;
use crate::tool::{Effect, Tool};

pub(super) fn tools() -> [Tool; 4] {
    [
        Tool::new(
            "threshold_set",
            "Sets the thresholds of `alerts` and of `monitor watch` in the settings file. 0 turns one off.",
            set_thresholds,
        )
        .writes(Effect::Sets, "set"),
        Tool::new("threshold_get", "The thresholds for CPU, memory and disk, in percent.", thresholds),
        Tool::new("config_get", "The watcher's interval, and the theme and layout that are kept for clients.", config),
        Tool::new(
            "config_set",
            "Sets the first given of interval_ms, theme and layout in the settings file. Keys under thresholds, \
             intervals and retention may be given by their dotted names, such as retention.evidence. A \
             destination, a path, a command or a key that is named like a secret is refused.",
            set_config,
        )
        .writes(Effect::Sets, "set"),
    ]
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
struct Thresholds {
    /// Percent of all the CPUs.
    cpu: f64,
    /// Percent of the memory.
    mem: f64,
    /// Percent of each disk.
    disk: f64,
}

#[derive(Serialize, JsonSchema)]
struct Set<T> {
    #[serde(flatten)]
    values: T,
    set: bool,
    /// Why nothing was set, or what was not.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

fn thresholds(_: Nothing, call: &Call<'_>) -> Result<Thresholds, Failure> {
    let now = call.engine().settings()?.thresholds;
    Ok(Thresholds { cpu: now.cpu, mem: now.memory, disk: now.disk })
}

fn set_thresholds(values: Thresholds, call: &Call<'_>) -> Result<Set<Thresholds>, Failure> {
    let changes =
        [("thresholds.cpu", values.cpu), ("thresholds.memory", values.mem), ("thresholds.disk", values.disk)];
    let changed =
        call.engine().change_settings(&changes.map(|(key, value)| (key, value.into())), Editor::Tool)?;
    Ok(Set { values, set: true, note: changed.remaining_mistake })
}

#[derive(Serialize, JsonSchema)]
struct Config {
    theme: &'static str,
    layout: &'static str,
    interval_ms: u64,
    hostname: String,
}

fn config(_: Nothing, call: &Call<'_>) -> Result<Config, Failure> {
    let now = call.engine().settings()?;
    let (interval_ms, hostname) = (now.intervals.tick.as_millis() as u64, call.engine().hostname());
    Ok(Config { theme: now.display.theme, layout: now.display.layout, interval_ms, hostname })
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct ConfigValues {
    /// The time between the watcher's readings, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    interval_ms: Option<u64>,
    /// auto, dark or light.
    #[serde(skip_serializing_if = "Option::is_none")]
    theme: Option<String>,
    /// dashboard, vertical, horizontal or minimal.
    #[serde(skip_serializing_if = "Option::is_none")]
    layout: Option<String>,
    #[serde(flatten)]
    dotted: Object,
}

fn set_config(mut values: ConfigValues, call: &Call<'_>) -> Result<Set<ConfigValues>, Failure> {
    let named = [
        values.interval_ms.map(|ms| ("intervals.tick", Value::from(format!("{ms}ms")))),
        values.theme.as_deref().map(|theme| ("display.theme", theme.into())),
        values.layout.as_deref().map(|layout| ("display.layout", layout.into())),
    ];
    let ignored = (named.iter().flatten().count() > 1).then(|| {
        "only the first of interval_ms, theme and layout was set; set the others one at a time".to_owned()
    });
    let dotted = values.dotted.iter().map(|(key, value)| (key.as_str(), value.clone()));
    let changes: Vec<_> = named.into_iter().flatten().take(1).chain(dotted).collect();
    let outcome = call.engine().change_settings(&changes, Editor::Tool);
    values.layout.take_if(|_| values.interval_ms.is_some() || values.theme.is_some());
    values.theme.take_if(|_| values.interval_ms.is_some());
    match outcome {
        Err(Error::Settings(SettingsError::Refused(Refusal::InvalidValue { key, problem })))
            if key.starts_with("display.") =>
        {
            Ok(Set { values, set: false, note: Some(format!("{key} {problem}")) })
        }
        changed => Ok(Set { values, set: true, note: changed?.remaining_mistake.or(ignored) }),
    }
}
