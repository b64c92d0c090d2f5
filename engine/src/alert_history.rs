//! The alerts that this machine's watchers have raised.

use std::time::Duration;

use jiff::Timestamp;
use monitor_issues::Store;
use monitor_model::AlertRecord;

use crate::{Engine, Error};

impl Engine {
    /// The latest `limit` alerts, oldest first. Only a running watcher writes them, so none is no proof of health.
    pub(crate) fn alert_history(&self, limit: usize) -> Result<Vec<AlertRecord>, Error> {
        let store = Store::open_existing(self.storage.alert_file()?)?;
        Ok(store.map(|store| store.alerts(limit)).transpose()?.unwrap_or_default())
    }

    /// Adds an alert, or notes what has been done about the one that has `id`. Returns its id.
    pub fn save_alert(&self, id: Option<u64>, alert: &AlertRecord) -> Result<u64, Error> {
        let store = Store::open(self.storage.alert_file()?)?;
        let Some(id) = id else { return Ok(store.record_alert(alert)?) };
        if let Some(issue) = &alert.issue_id {
            store.set_alert_issue(id, issue)?;
        }
        store.set_alert_action(id, &alert.action_taken, &alert.action_result)?;
        Ok(id)
    }

    /// Deletes the alerts that are older than `life`, and those too far back for the history ever to show.
    pub fn prune_alerts(&self, life: Option<Duration>) -> Result<(), Error> {
        let Some(store) = Store::open_existing(self.storage.alert_file()?)? else { return Ok(()) };
        Ok(store.prune_alerts(life.and_then(|life| Timestamp::now().checked_sub(life).ok()))?)
    }
}
