//! `monitor feed serve`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use monitor_feed::{Admin, ServeOptions};

use super::USUAL_PORT;
use crate::cli::Global;
use crate::interrupt::stop_signal;
use crate::output;

const ADMIN_TOKEN_VARIABLE: &str = "MONITOR_FEED_ADMIN_TOKEN";

/// Serve the Monitor Protocol over HTTP, and publish the issues to it
#[derive(Args)]
#[command(after_help = "Examples:
  monitor feed serve
  MONITOR_FEED_REGISTRATION_TOKEN=… monitor feed serve --host 0.0.0.0")]
pub(super) struct Serve {
    /// The port; 0 takes a free one
    #[arg(long, env = "MONITOR_FEED_PORT", default_value_t = USUAL_PORT)]
    port: u16,
    /// The address to listen on. Beyond loopback, a registration token is required
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The feed's store [default: MONITOR_FEED_STATE, else feed.db in monitor's data folder]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Serve /admin to the holder of this token [default: MONITOR_FEED_ADMIN_TOKEN, else a new one]
    #[arg(long, value_name = "TOKEN")]
    allow_admin: Option<Option<String>>,
    /// The token that creating a monitor needs
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    #[arg(env = "MONITOR_FEED_REGISTRATION_TOKEN", hide_env_values = true)]
    registration_token: Option<String>,
    /// Retire a subscription that is silent for this long [default: 604800]
    #[arg(long, value_name = "SECS")]
    retire_after_mute: Option<u64>,
    /// The Origin headers to accept; any other is refused
    #[arg(long, value_name = "ORIGIN,…", value_delimiter = ',')]
    allow_origin: Vec<String>,
    /// The Host names to accept on loopback, besides its own
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// The largest request body [default: 1048576]
    #[arg(long, value_name = "BYTES")]
    max_body: Option<usize>,
}

impl Serve {
    pub(super) fn run(self, global: &Global) -> Result<ExitCode> {
        let engine = global.engine()?.with_feed_state(self.state);
        let from_variable = std::env::var(ADMIN_TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
        let is_admin_token_secret = self.allow_admin == Some(None) && from_variable.is_some();
        let admin = match self.allow_admin {
            None => Admin::Off,
            Some(given) => given.or(from_variable).map_or(Admin::Minted, Admin::Token),
        };
        let mut options = ServeOptions { admin, ..ServeOptions::default() };
        (options.host, options.port) = (self.host, self.port);
        (options.allow_origins, options.allow_hosts) = (listed(&self.allow_origin), listed(&self.allow_host));
        options.registration_token = self.registration_token;
        options.retire_after_mute = self.retire_after_mute.unwrap_or(options.retire_after_mute);
        options.max_body = self.max_body.unwrap_or(options.max_body);

        let (stop, socket) = (stop_signal()?, options.listen()?);
        let feed = engine.open_feed()?;
        let _relay = engine.keep_relaying(feed.clone(), |news| output::warn(&news.to_string()))?;
        let announce = |mut lines: Vec<String>| {
            if let Some(admin_line) = lines.last_mut().filter(|_| is_admin_token_secret) {
                *admin_line = format!("admin token ${ADMIN_TOKEN_VARIABLE}");
            }
            // A server has its use without a log.
            _ = output::bytes((lines.join("\n") + "\n").as_bytes());
        };
        socket.serve(feed, announce, &stop)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn listed(items: &[String]) -> Vec<String> {
    items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}
