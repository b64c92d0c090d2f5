//! `monitor config`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use monitor_engine::Editor;
use monitor_model::printable;
use serde_json::{Value, json};

use crate::cli::Global;
use crate::output;

/// Read and change the settings
#[derive(Args)]
#[command(after_help = "Examples:\n  monitor config get\n  monitor config set thresholds.cpu 80")]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Show every setting, a section or one key. Credentials in URLs are hidden
    #[command(after_help = "Examples:\n  monitor config get\n  monitor config get thresholds.cpu")]
    Get {
        /// A key such as thresholds.cpu, or a section such as thresholds
        key: Option<String>,
    },
    /// Change one setting. The file's comments stay
    #[command(after_help = "Examples:
  monitor config set retention.evidence 30d
  monitor config set servers.web.host web1.example.com")]
    Set {
        /// The key
        key: String,
        /// Its new value
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Take a key, a section or a server out of the file, so that its default applies
    #[command(after_help = "Example:\n  monitor config unset webhook.url")]
    Unset {
        /// The key
        key: String,
    },
    /// Print where the settings file is
    #[command(after_help = "Example:\n  monitor config path")]
    Path,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let engine = global.engine()?;
        let (key, value) = match self.action.unwrap_or(Action::Get { key: None }) {
            Action::Get { key: None } => return list(global, &engine.settings()?.values()),
            Action::Get { key: Some(key) } => {
                let values = engine.setting(&key)?;
                return match values.get(&key) {
                    Some(Value::Null) if !global.json => Ok(ExitCode::SUCCESS),
                    Some(value) => output::either(global, &values, |_| text(value)),
                    None => list(global, &values),
                };
            }
            Action::Path => {
                let path = engine.settings_path()?;
                let shown = json!({"path": path.to_string_lossy(), "exists": path.exists()});
                return output::either(global, &shown, |_| text(&shown["path"]));
            }
            Action::Set { key, value } => (key, Value::String(value)),
            Action::Unset { key } => (key, Value::Null),
        };
        let outcome = engine.change_settings(&[(&key, value)], Editor::User)?;
        if let Some(mistake) = &outcome.remaining_mistake {
            output::warn(&format!("The file still has a mistake: {mistake}"));
        }
        output::either(global, &outcome, |_| match outcome.changed.len() {
            0 => format!("Saved. The value of {} is what it was.", printable(&key)),
            _ => (outcome.changed.iter())
                .map(|(key, change)| format!("{key}: {} -> {}\n", text(&change.from), text(&change.to)))
                .collect(),
        })
    }
}

fn list(global: &Global, values: &BTreeMap<String, Value>) -> Result<ExitCode> {
    output::either(global, values, |_| {
        values.iter().map(|(key, value)| format!("{key} = {}\n", text(value))).collect()
    })
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => "(not set)".into(),
        Value::String(text) => printable(text).into_owned(),
        other => other.to_string(),
    }
}
