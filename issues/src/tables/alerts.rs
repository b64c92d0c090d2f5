//! The table `alerts`.

use jiff::Timestamp;
use monitor_model::AlertRecord;

use super::{Tables, Value};
use crate::failure::Failure;

impl Tables<'_> {
    pub(crate) fn add_alert(&self, alert: &AlertRecord) -> Result<u64, Failure> {
        self.number(
            "INSERT INTO alerts (fired_at, record) VALUES (?1, ?2) RETURNING seq",
            &[alert.timestamp.into(), Value::record(alert)?],
        )
    }

    pub(crate) fn alert(&self, id: i64) -> Result<Option<AlertRecord>, Failure> {
        Ok(self.records("SELECT record FROM alerts WHERE seq = ?1", &[id.into()])?.pop())
    }

    pub(crate) fn save_alert(&self, id: i64, alert: &AlertRecord) -> Result<(), Failure> {
        self.execute("UPDATE alerts SET record = ?2 WHERE seq = ?1", &[id.into(), Value::record(alert)?])
    }

    /// Newest first.
    pub(crate) fn latest_alerts(&self, limit: usize) -> Result<Vec<AlertRecord>, Failure> {
        self.records(&format!("SELECT record FROM alerts ORDER BY seq DESC LIMIT {limit}"), &[])
    }

    pub(crate) fn delete_alerts(&self, before: Timestamp, kept: usize) -> Result<(), Failure> {
        let sql = format!(
            "DELETE FROM alerts
             WHERE fired_at < ?1 OR seq <= (SELECT seq FROM alerts ORDER BY seq DESC LIMIT 1 OFFSET {kept})"
        );
        self.execute(&sql, &[before.into()])
    }
}
