//! The alerts that watchers have raised.

use monitor_model::AlertRecord;

use crate::{Engine, Error};

impl Engine {
    /// The latest `limit` alerts, oldest first. Only a running watcher writes them, so none is no proof of health.
    pub fn alert_history(&self, limit: usize) -> Result<Vec<AlertRecord>, Error> {
        Ok(self.storage.existing_issues()?.map(|store| store.alerts(limit)).transpose()?.unwrap_or_default())
    }
}
