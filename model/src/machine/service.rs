//! The machine as a list of services.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Confidence, Deployment, ProcessRow, Symptom};

/// Every service of a machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// The machine's name.
    pub hostname: String,
    /// When it was read.
    #[schemars(with = "String")]
    pub taken: Timestamp,
    /// How long it has been watched.
    pub seconds: f64,
    /// Its cores.
    pub cores: usize,
    /// Its memory, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_total: Option<u64>,
    /// How much of that is in use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_used: Option<u64>,
    /// The sickest first, and then the busiest.
    pub services: Vec<Service>,
}

/// A process, together with the workers and helpers that it has started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Service {
    /// Its first process.
    pub pid: u32,
    /// That process's start time, in the system's own unit.
    pub started: u64,
    /// The name of the process that does its work.
    pub name: String,
    /// That process's script, unit and container.
    #[serde(flatten)]
    pub deployment: Deployment,
    /// The TCP ports that it listens on.
    pub ports: Vec<u16>,
    /// The CPU that it uses, with that of children that have exited; 100 is one core.
    pub cpu_percent: f64,
    /// The resident memory of all its processes, in bytes.
    pub memory: u64,
    /// What is wrong with it. `unknown` while that cannot be told.
    pub symptom: Symptom,
    /// How sure that is.
    pub confidence: Confidence,
    /// The same in a sentence.
    pub summary: String,
    /// Its processes, each after its parent.
    pub processes: Vec<ServiceProcess>,
}

/// One process of a service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceProcess {
    /// Its row in a process listing.
    #[serde(flatten)]
    pub row: ProcessRow,
    /// Its start time, in the system's own unit.
    pub started: u64,
    /// How many ancestors it has within the service.
    pub depth: usize,
    /// What is wrong with it.
    pub symptom: Symptom,
}
