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
}
