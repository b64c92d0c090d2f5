//! The history of alerts, and of what was done about them.

use jiff::Timestamp;
use monitor_model::AlertRecord;

use crate::{Error, Store};

/// The most alerts that one call returns, and that pruning keeps.
const MAX_ALERTS: usize = 10_000;

impl Store {
    /// Adds an alert, and returns its id. No id is used twice.
    pub fn record_alert(&self, alert: &AlertRecord) -> Result<u64, Error> {
        self.database.write(|tables| tables.add_alert(alert))
    }

    /// Notes what was done about an alert. Returns false if it has been pruned.
    pub fn set_alert_action(&self, id: u64, action_taken: &str, action_result: &str) -> Result<bool, Error> {
        self.change_alert(id, |alert| {
            action_taken.clone_into(&mut alert.action_taken);
            action_result.clone_into(&mut alert.action_result);
        })
    }

    /// Notes the issue that an alert led to. Returns false if the alert has been pruned.
    pub fn set_alert_issue(&self, id: u64, issue_id: &str) -> Result<bool, Error> {
        self.change_alert(id, |alert| alert.issue_id = Some(issue_id.to_owned()))
    }

    /// The latest `limit` alerts, in the order in which they were added.
    pub fn alerts(&self, limit: usize) -> Result<Vec<AlertRecord>, Error> {
        let mut alerts = self.database.read(|tables| tables.latest_alerts(limit.min(MAX_ALERTS)))?;
        alerts.reverse();
        Ok(alerts)
    }

    /// Deletes the alerts that fired before `before`, and those too far back for [`alerts`](Self::alerts) to return.
    pub fn prune_alerts(&self, before: Option<Timestamp>) -> Result<(), Error> {
        self.database.write(|tables| tables.delete_alerts(before.unwrap_or(Timestamp::MIN), MAX_ALERTS))
    }

    fn change_alert(&self, id: u64, change: impl FnOnce(&mut AlertRecord)) -> Result<bool, Error> {
        let Ok(id) = i64::try_from(id) else { return Ok(false) };
        self.database.write(|tables| {
            let Some(mut alert) = tables.alert(id)? else { return Ok(false) };
            change(&mut alert);
            tables.save_alert(id, &alert).map(|()| true)
        })
    }
}
