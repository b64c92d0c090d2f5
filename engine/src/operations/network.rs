//! This machine's listening ports, and the machines beside it.

use std::time::Duration;

use monitor_model::{Limitation, Neighbour, OpenPorts, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Operation;
use crate::names::label;
use crate::{Engine, Error};

/// Asks for the listening TCP ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PortsRequest {}

impl Operation for PortsRequest {
    const NAME: &str = "ports";
    type Output = OpenPorts;

    fn run(&self, _: &Engine, _: &Window) -> Result<OpenPorts, Error> {
        let mut open = monitor_host::open_ports();
        label(&mut open.ports, |port| Some((port.pid.as_ref()?.parse().ok()?, &mut port.deployment)));
        Ok(open)
    }
}

/// Asks for a [`Scan`] of the directly attached private subnets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScanRequest {}

/// The machines that answered, and where they were looked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scan {
    /// By rising address.
    pub devices: Vec<Neighbour>,
    /// The subnets that were scanned.
    pub subnets: Vec<String>,
    /// Why each other attached subnet was not.
    pub skipped: Vec<Limitation>,
}

impl Operation for ScanRequest {
    const NAME: &str = "scan";
    type Output = Scan;

    fn run(&self, _: &Engine, run: &Window) -> Result<Scan, Error> {
        let scope = monitor_host::scan_scope()?;
        Ok(Scan { devices: monitor_host::network_scan(run)?, subnets: scope.subnets, skipped: scope.skipped })
    }

    fn length(&self) -> Duration {
        Duration::from_secs(30)
    }
}
