//! What the process heuristics say now.

use std::time::Duration;

use monitor_model::{ProcessAlert, ProcessDetails, Severity, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Operation;
use super::processes::readable;
use crate::{Engine, Error};

const MOST: usize = 50;

/// Asks for [`ProcessAlerts`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessAlertsRequest {}

/// The processes that look out of place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessAlerts {
    /// How many alerts there are.
    pub total: usize,
    /// How many are critical.
    pub critical: usize,
    /// How many are warnings.
    pub warning: usize,
    /// How many only inform.
    pub info: usize,
    /// The gravest first.
    pub alerts: Vec<ProcessAlert>,
    /// Whether some are not listed.
    pub truncated: bool,
}

impl ProcessAlerts {
    pub(super) fn among(processes: &[ProcessDetails]) -> Self {
        let mut alerts = monitor_analysis::process_alerts(processes);
        alerts.retain(|alert| alert.pid != std::process::id());
        let count = |severity| alerts.iter().filter(|alert| alert.severity == severity).count();
        let [critical, warning, info] = [Severity::Critical, Severity::Warning, Severity::Info].map(count);
        Self { total: alerts.len(), critical, warning, info, alerts, truncated: false }.first(MOST)
    }

    /// The same counts, with only the first alerts listed.
    #[must_use]
    pub fn first(mut self, count: usize) -> Self {
        self.alerts.truncate(count);
        Self { truncated: self.alerts.len() < self.total, ..self }
    }
}

impl Operation for ProcessAlertsRequest {
    const NAME: &str = "process_alerts";
    type Output = ProcessAlerts;

    fn run(&self, _: &Engine, run: &Window) -> Result<ProcessAlerts, Error> {
        Ok(ProcessAlerts::among(&readable(monitor_host::process_details(Duration::ZERO, run))?))
    }
}
