//! The alerts that a watcher has recorded.

use monitor_model::{AlertRecord, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Operation;
use crate::{Engine, Error};

const MOST_ALERTS: usize = 500;

/// Asks for an [`AlertHistory`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AlertHistoryRequest {
    /// How many of the latest to give: at most 500, which 0 also means.
    pub limit: usize,
}

/// The latest alerts. Only a running watcher records them, so none is no proof of health.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AlertHistory {
    /// Oldest first.
    pub alerts: Vec<AlertRecord>,
    /// Whether older ones were left out.
    pub truncated: bool,
}

impl Operation for AlertHistoryRequest {
    const NAME: &str = "alert_history";
    type Output = AlertHistory;

    fn run(&self, engine: &Engine, _: &Window) -> Result<AlertHistory, Error> {
        let limit = if self.limit == 0 { MOST_ALERTS } else { self.limit.min(MOST_ALERTS) };
        let mut alerts = engine.alert_history(limit + 1)?;
        let older = alerts.drain(..alerts.len().saturating_sub(limit)).count();
        Ok(AlertHistory { alerts, truncated: older > 0 })
    }
}
