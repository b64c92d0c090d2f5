//! What the settings file can say, with the defaults filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::Address;

const MINUTE: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(86_400);

/// Every setting. Its default is what an empty file means.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// When the machine counts as overloaded.
    pub thresholds: Thresholds,
    /// The watcher's pace.
    pub intervals: Intervals,
    /// How much is kept, and for how long.
    pub retention: Retention,
    /// Where the watcher posts.
    pub webhook: Option<Address>,
    /// Preferences that are kept for clients that draw.
    pub display: Display,
    /// What counts as this machine.
    pub machine: Machine,
    /// Where issues and evidence go, if not to monitor's own folders.
    pub stores: Stores,
    /// The servers that SSH reaches, by name.
    pub servers: BTreeMap<String, Server>,
}

/// Percentages of the whole machine. 0 turns one off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    /// Of all the CPUs.
    pub cpu: f64,
    /// Of the memory.
    pub memory: f64,
    /// Of each file system.
    pub disk: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { cpu: 90.0, memory: 85.0, disk: 90.0 }
    }
}

/// The watcher's pace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Intervals {
    /// Between two readings.
    pub tick: Duration,
    /// How long a symptom must last to be investigated.
    pub sick_for: Duration,
    /// Before the same alert fires again.
    pub alert_cooldown: Duration,
    /// Before the same service is investigated again.
    pub investigation_cooldown: Duration,
}

impl Default for Intervals {
    fn default() -> Self {
        Self {
            tick: Duration::from_secs(1),
            sick_for: Duration::from_secs(10),
            alert_cooldown: MINUTE,
            investigation_cooldown: 10 * MINUTE,
        }
    }
}

/// How much is kept, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// A bundle's life. `None` is for ever.
    pub evidence: Option<Duration>,
    /// An alert's life in the history. `None` is for ever.
    pub alerts: Option<Duration>,
    /// The bytes that the watcher's bundles may take in all.
    pub disk_cap: u64,
    /// How far back the watcher remembers each process.
    pub metrics: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self { evidence: Some(7 * DAY), alerts: Some(30 * DAY), disk_cap: 1 << 30, metrics: 5 * MINUTE }
    }
}

/// Preferences that are kept for clients that draw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Display {
    /// `auto`, `dark` or `light`.
    pub theme: &'static str,
    /// `dashboard`, `vertical`, `horizontal` or `minimal`.
    pub layout: &'static str,
}

impl Display {
    /// The themes. The first is the default.
    pub(crate) const THEMES: &[&str] = &["auto", "dark", "light"];
    /// The layouts. The first is the default.
    pub(crate) const LAYOUTS: &[&str] = &["dashboard", "vertical", "horizontal", "minimal"];
}

impl Default for Display {
    fn default() -> Self {
        Self { theme: Self::THEMES[0], layout: Self::LAYOUTS[0] }
    }
}

/// What counts as this machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    /// Whether a container may be reported as if it were the host.
    pub accept_container: bool,
}

/// Where issues and evidence go. A path is absolute by the time it is here.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stores {
    /// A SQLite file or a `postgres://` URL.
    pub issues: Option<Address>,
    /// An `s3://` URL or a folder.
    pub evidence: Option<Address>,
    /// Whether the cloud's metadata service may be asked for credentials.
    pub metadata_credentials: bool,
}

/// A server that SSH reaches. What is not given is left to OpenSSH's own settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    /// A name, an address or an alias of `~/.ssh/config`: by default, the server's own name.
    pub host: String,
    /// The user to log in as.
    pub user: Option<String>,
    /// The SSH port.
    pub port: Option<u16>,
    /// The private key's file, as an absolute path.
    pub key: Option<PathBuf>,
    /// monitor's path or name on the server.
    pub bin: String,
    /// Whether it is this machine, so that no SSH is needed.
    pub local: bool,
    /// Whether monitor runs there under `sudo -n`.
    pub sudo: bool,
    /// Whether to copy monitor there if it has none that serves.
    pub push: bool,
}

impl Server {
    /// The server that a table with no keys describes.
    pub fn named(name: &str) -> Self {
        Self {
            host: name.into(),
            user: None,
            port: None,
            key: None,
            bin: "monitor".into(),
            local: false,
            sudo: false,
            push: false,
        }
    }
}
