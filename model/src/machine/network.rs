//! This machine's listening ports, and the machines beside it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Deployment, Limitation};

/// One listening socket.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpenPort {
    /// Always `tcp`.
    pub protocol: String,
    /// The address that it is bound to: `0.0.0.0`, `127.0.0.1`, `[::]`.
    pub address: String,
    /// The port, in decimal.
    pub port: String,
    /// The oldest process that holds it, among those that this user may see into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<String>,
    /// That process's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    /// That process's script, unit and container.
    #[serde(flatten)]
    pub deployment: Deployment,
    /// The inode of its network namespace, if that is not monitor's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<u64>,
}

/// Every listening TCP socket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OpenPorts {
    /// By rising port. A port that is bound for IPv4 and for IPv6 shows twice.
    pub ports: Vec<OpenPort>,
    /// Whether some port has no process name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub missing_process: bool,
}

/// A machine that answered on a directly attached subnet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Neighbour {
    /// Its IPv4 address.
    pub ip: String,
    /// Its hardware address, as `02:42:ac:11:00:02`.
    pub mac: String,
    /// Its name by reverse lookup, which is whatever the network says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hostname: Option<String>,
    /// Always `up`.
    pub status: String,
}

/// What a network scan covers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScanScope {
    /// The subnets that are scanned, as `192.168.1.0/24`.
    pub subnets: Vec<String>,
    /// Why each other attached subnet is not.
    pub skipped: Vec<Limitation>,
}
