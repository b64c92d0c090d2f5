//! The system's OpenSSH client, so that the user's config, agent, jump hosts and known hosts apply.

mod arguments;
mod failure;
mod session;

use std::path::Path;
use std::time::Duration;

pub use failure::Failure;
pub use session::Session;

/// How long each host on the way has to accept the connection and greet.
pub const CONNECT_TIME: Duration = Duration::from_secs(10);

/// Where to log in. What is `None` is left to OpenSSH's own settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Login<'a> {
    /// A name, an address or an alias.
    pub host: &'a str,
    /// The user.
    pub user: Option<&'a str>,
    /// The port.
    pub port: Option<u16>,
    /// The only private key to offer, beside those that the config names.
    pub key: Option<&'a Path>,
    /// The config file to read instead of the user's and the system's.
    pub config: Option<&'a Path>,
    /// Where host keys are remembered when the config throws them away.
    pub spare_known_hosts: Option<&'a Path>,
    /// Whether much may be sent.
    pub compresses: bool,
}

impl<'a> Login<'a> {
    /// A destination as ssh takes it: `web`, `ops@web:2222` or `ssh://[fd00::1]:22`.
    pub fn at(destination: &'a str) -> Self {
        let rest = destination.trim_start_matches("ssh://").trim_end_matches('/');
        let (user, address) =
            rest.rsplit_once('@').map_or((None, rest), |(user, address)| (Some(user), address));
        // The colons of an IPv6 address that has no brackets are its own.
        let split = address.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
        let (host, port) =
            split.and_then(|(host, port)| Some((host, Some(port.parse().ok()?)))).unwrap_or((address, None));
        Self { host: host.trim_matches(['[', ']']), user, port, ..Self::default() }
    }
}
