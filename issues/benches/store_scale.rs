//! Times each operation on a small store and on one a hundred times as large.

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use monitor_issues::{IssueQuery, NewOccurrence, Store};
use monitor_model::{EvidenceRef, IssueStatus, sha256_hex};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const FINDING: &str = r#"{"symptom": "cpu", "summary": "parse takes 96% of the CPU time", "confidence": "high",
    "culprit": null, "suspects": [], "evidence": [], "next_actions": []}"#;

/// Gives each occurrence 99 earlier ones, an hour apart, far faster than a transaction for each would.
const MULTIPLY: &str = "
    WITH RECURSIVE ago (hours) AS (SELECT 1 UNION ALL SELECT hours + 1 FROM ago WHERE hours < 99)
    INSERT INTO occurrences (issue_id, capture_id, observed_at, record)
        SELECT issue_id, capture_id || '-' || hours, observed_at - hours * 3600000000000, record
        FROM ago CROSS JOIN occurrences;
    INSERT INTO citations SELECT seq, capture_id, issue_id, observed_at, 1 FROM occurrences WHERE capture_id LIKE '%-%';
    REPLACE INTO hourly_counts SELECT issue_id, observed_at / 3600000000000, count(*) FROM occurrences GROUP BY 1, 2;
    UPDATE issues SET record = json_set(record, '$.occurrence_count', 100, '$.first_seen', '2020-01-01T00:00:00Z');";

fn main() -> Outcome {
    for issues in [100, 10_000] {
        let home = tempfile::tempdir()?;
        let store = filled(&home.path().join("issues.db"), issues)?;
        println!("{issues} issues, {} occurrences", issues * 100);
        let id = |run: usize| fingerprint(run * 97 % issues)[..16].to_owned();
        let query =
            IssueQuery { statuses: vec![IssueStatus::Open, IssueStatus::Ignored], ..Default::default() };
        let day = Duration::from_secs(86_400);
        time("list", |_| Ok(store.list(&IssueQuery::default())?))?;
        time("list by status", |_| Ok(store.list(&query)?))?;
        time("show, first read", |run| Ok(store.show(&id(run), 20)?))?;
        time("show, again", |run| Ok(store.show(&id(run), 20)?))?;
        time("history", |run| Ok(store.history(&id(run), Timestamp::now(), 12, day)?))?;
        time("ask about kept evidence", |run| Ok(store.expire_evidence(&(run % issues).to_string())?))?;
        time("record", |run| Ok(store.record(occurrence(run * 97 % issues, format!("new{run}"))?)?))?;
    }
    Ok(())
}

fn filled(path: &Path, issues: usize) -> Outcome<Store> {
    let store = Store::open(path)?;
    for issue in 0..issues {
        store.record(occurrence(issue, issue.to_string())?)?;
    }
    drop(store);
    rusqlite::Connection::open(path)?.execute_batch(&format!("PRAGMA cache_size = -200000; {MULTIPLY}"))?;
    Ok(Store::open(path)?)
}

fn fingerprint(issue: usize) -> String {
    sha256_hex(&issue.to_be_bytes())
}

fn occurrence(issue: usize, capture: String) -> Outcome<NewOccurrence> {
    let mut new =
        NewOccurrence::new(fingerprint(issue), &capture, serde_json::from_str(FINDING)?, Timestamp::now());
    let kind = monitor_model::INCIDENT_KIND.to_owned();
    new.evidence.push(EvidenceRef { kind, uri: capture.clone(), tree_hash: Some(capture), expired: false });
    Ok(new)
}

fn time<T>(name: &str, operation: impl Fn(usize) -> Outcome<T>) -> Outcome {
    let mut times = Vec::new();
    for run in 0..201 {
        let began = Instant::now();
        operation(run)?;
        times.push(began.elapsed());
    }
    times.sort();
    println!("  {name}: median {:.2?}", times[times.len() / 2]);
    Ok(())
}
