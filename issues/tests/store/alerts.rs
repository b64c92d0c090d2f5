//! The history of alerts.

use monitor_issues::Store;
use monitor_model::AlertRecord;

use crate::at;

on_both_databases!(
    the_latest_alerts_come_in_their_order_whatever_the_clock_said,
    an_action_is_noted_until_its_alert_is_pruned
);

fn alert(second: i64) -> AlertRecord {
    AlertRecord {
        timestamp: at(second),
        rule: "cpu_high".into(),
        metric: "cpu".into(),
        details: format!("cpu 9{second}% >= 90%"),
        pid: Some(7),
        process: Some("no\0de".into()),
        ..AlertRecord::default()
    }
}

fn the_latest_alerts_come_in_their_order_whatever_the_clock_said(store: &Store) {
    assert_eq!(store.alerts(9).unwrap(), []);
    for second in [3, 1, 4, 2] {
        store.record_alert(&alert(second)).unwrap();
    }
    assert_eq!(store.alerts(3).unwrap(), [1, 4, 2].map(alert));
    assert_eq!(store.alerts(usize::MAX).unwrap(), [3, 1, 4, 2].map(alert));
    store.prune_alerts(None).unwrap();
    assert_eq!(store.alerts(9).unwrap().len(), 4);
    store.prune_alerts(Some(at(3))).unwrap();
    assert_eq!(store.alerts(9).unwrap(), [3, 4].map(alert));
}

fn an_action_is_noted_until_its_alert_is_pruned(store: &Store) {
    let id = store.record_alert(&alert(1)).unwrap();
    assert!(store.set_alert_action(id, "investigate", "success").unwrap());
    assert!(store.set_alert_issue(id, "ISS-1").unwrap());
    let (action_taken, action_result) = ("investigate".into(), "success".into());
    let noted = AlertRecord { action_taken, action_result, issue_id: Some("ISS-1".into()), ..alert(1) };
    assert_eq!(store.alerts(1).unwrap(), [noted]);

    store.prune_alerts(Some(at(2))).unwrap();
    store.record_alert(&alert(2)).unwrap();
    assert!(!store.set_alert_action(id, "notify", "failed").unwrap());
    assert_eq!(store.alerts(9).unwrap(), [alert(2)]);
}

#[test]
fn pruning_keeps_as_many_as_can_be_shown() {
    let (home, store) = crate::file_store();
    store.record_alert(&alert(1)).unwrap();
    let file = rusqlite::Connection::open(home.path().join("issues.db")).unwrap();
    (0..14).for_each(|_| {
        file.execute_batch("INSERT INTO alerts SELECT NULL, fired_at, record FROM alerts").unwrap()
    });
    store.prune_alerts(None).unwrap();
    let kept = file.query_row("SELECT count(*), max(seq) FROM alerts", [], |row| <(u64, u64)>::try_from(row));
    assert_eq!(kept.unwrap(), (10_000, 1 << 14));
}
