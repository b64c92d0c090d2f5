//! `monitor feed subscribe`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use super::USUAL_PORT;
use crate::cli::Global;
use crate::output;

/// Subscribe to this machine's issues, and print the command that follows them
#[derive(Args)]
#[command(after_help = "Examples:
  monitor feed subscribe fixer
  eval \"$(monitor feed subscribe fixer --env)\"")]
pub(super) struct Subscribe {
    /// Who subscribes. A known name keeps its place, and its old token stops working
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,
    /// Print the variables that watch, ack and lease read, for a shell to eval
    #[arg(long)]
    env: bool,
    /// The feed's store [default: MONITOR_FEED_STATE, else feed.db in monitor's data folder]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// The port of `monitor feed serve`
    #[arg(long, env = "MONITOR_FEED_PORT", default_value_t = USUAL_PORT)]
    port: u16,
    /// The server as the subscriber reaches it, if not at that port on loopback
    #[arg(long, value_name = "URL")]
    base: Option<String>,
}

impl Subscribe {
    pub(super) fn run(self, global: &Global) -> Result<ExitCode> {
        let base = self.base.unwrap_or_else(|| format!("http://127.0.0.1:{}", self.port));
        // Before the old token is replaced.
        monitor_feed::Client::new(&base, "unused")?;
        let granted = global.engine()?.with_feed_state(self.state).subscribe_to_issues(&self.name)?;
        let (id, token, url) = (granted.subscription, granted.token, shell_word(&base));
        let watch = format!("MONITOR_FEED_TOKEN={token} monitor feed watch --base {url} --subscription {id}");
        if global.json {
            return output::json(&json!({
                "monitor": monitor_feed::ISSUES,
                "subscriber": self.name,
                "subscription": id,
                "token": token,
                "base": base,
                "watch": watch,
            }));
        }
        let exports = format!(
            "export MONITOR_FEED_BASE={url} MONITOR_FEED_SUBSCRIPTION={id} MONITOR_FEED_TOKEN={token}"
        );
        if !self.env {
            output::warn(
                "Subscribed. While `monitor feed serve` runs, this follows the issues; keep its token:",
            );
        }
        output::bytes((if self.env { exports } else { watch } + "\n").as_bytes())
    }
}

fn shell_word(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/.-_".contains(&byte));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
