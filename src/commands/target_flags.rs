//! The flags with which `investigate` and `profile` choose a target, and say how to watch it.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use monitor_engine::{LONGEST_RUN, Target};
use monitor_model::parse_duration;

#[derive(Args)]
pub(super) struct TargetFlags {
    /// A pid, :PORT, or the name of an executable, script, module, systemd unit or container
    #[arg(allow_negative_numbers = true)]
    target: Option<String>,
    /// A command to start, watch and end. It implies --attach
    #[arg(last = true, conflicts_with = "target")]
    command: Vec<OsString>,
    /// Exactly how long to watch, from 1s to 5m [default: until the answer is sure, 30s at most; 5s for a profile]
    #[arg(short, long, value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Watch until the target exits, for 1h at most. --duration lowers that limit
    #[arg(long)]
    pub(super) until_exit: bool,
    /// Allow opening Node's inspector by signal, attaching to a JVM, and stopping threads briefly
    #[arg(long)]
    pub(super) attach: bool,
    /// The longest pause that a probe may cause [default: 50ms, or 250ms with --attach]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub(super) max_pause: Option<Duration>,
    /// Go's pprof address. It must be the target's own
    #[arg(long, value_name = "HOST:PORT", value_parser = parse_address)]
    pub(super) pprof_addr: Option<SocketAddr>,
}

impl TargetFlags {
    /// The target, if one was given, and what to call it.
    pub(super) fn target(&self) -> Result<Option<(Target, String)>> {
        Ok(match (&self.target, self.command.first()) {
            (Some(text), _) => Some((text.parse()?, text.clone())),
            (None, program) => program
                .map(|name| (Target::Command(self.command.clone()), name.to_string_lossy().into_owned())),
        })
    }

    pub(super) fn duration(&self) -> Option<Duration> {
        self.duration.or(self.until_exit.then_some(LONGEST_RUN))
    }
}

/// No name is looked up: the port has to be on this machine anyway.
fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let bare = text.trim_start_matches("http://").trim_end_matches('/');
    let local_port = bare.trim_start_matches("localhost").trim_start_matches(':').parse().ok();
    let address = bare.parse().ok().or(local_port.map(|port: u16| (Ipv4Addr::LOCALHOST, port).into()));
    address.ok_or_else(|| "write it like localhost:6060, 127.0.0.1:6060 or :6060".into())
}
