//! Times each operation on a small store and on one a hundred times as large, on both databases. Runs on the two
//! sizes take turns, so that other load on the machine weighs on both alike.

use std::error::Error;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use monitor_issues::{IssueQuery, NewOccurrence, Server, Store};
use monitor_model::{EvidenceRef, IssueStatus, sha256_hex};
use monitor_test_servers::Postgres;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const SIZES: [usize; 2] = [100, 10_000];
const RUNS: usize = 201;
const FINDING: &str = r#"{"symptom": "cpu", "summary": "parse takes 96% of the CPU time", "confidence": "high",
    "culprit": null, "suspects": [], "evidence": [], "next_actions": []}"#;

/// Gives each occurrence 99 earlier ones, an hour apart, far faster than a transaction for each would.
const MULTIPLY: &str = r#"
    WITH RECURSIVE ago (hours) AS (SELECT 1 UNION ALL SELECT hours + 1 FROM ago WHERE hours < 99)
    INSERT INTO occurrences (issue_id, capture_id, observed_at, record)
        SELECT issue_id, capture_id || '-' || hours, observed_at - hours * 3600000000000, record
        FROM ago CROSS JOIN occurrences;
    INSERT INTO citations SELECT seq, capture_id, issue_id, observed_at, 1 FROM occurrences WHERE capture_id LIKE '%-%';
    INSERT INTO events (occurrence, record)
        SELECT seq, (SELECT record FROM events WHERE seq = 1) FROM occurrences WHERE capture_id LIKE '%-%';
    DELETE FROM hourly_counts;
    INSERT INTO hourly_counts SELECT issue_id, observed_at / 3600000000000, count(*) FROM occurrences GROUP BY 1, 2;
    UPDATE issues SET record = replace(replace(record, '"occurrence_count":1', '"occurrence_count":100'),
        '"first_seen":"2', '"first_seen":"1');"#;

fn main() -> Outcome {
    let home = tempfile::tempdir()?;
    let [small, large] = SIZES.map(|issues| -> Outcome<Store> {
        let path = home.path().join(format!("{issues}.db"));
        fill(&Store::open(&path)?, issues)?;
        rusqlite::Connection::open(&path)?
            .execute_batch(&format!("PRAGMA cache_size = -200000; {MULTIPLY}"))?;
        Ok(Store::open(path)?)
    });
    compare("SQLite", &[small?, large?])?;
    drop(home);

    let Some(postgres) = Postgres::start() else { return Ok(()) };
    let [small, large] = SIZES.map(|issues| -> Outcome<Store> {
        let database = postgres.new_database();
        let store = Store::connect(&Server::from_url(&postgres.url(&database), |_| None)?)?;
        fill(&store, issues)?;
        // What autovacuum would have done over the life of such a store.
        for sql in [&format!("SET search_path = monitor; {MULTIPLY}"), "VACUUM ANALYZE", "CHECKPOINT"] {
            postgres.sql(&database, sql);
        }
        Ok(store)
    });
    compare("PostgreSQL", &[small?, large?])
}

fn compare(database: &str, stores: &[Store; 2]) -> Outcome {
    println!("{database}: medians for {SIZES:?} issues of 100 occurrences each");
    let id = |issue| fingerprint(issue)[..16].to_owned();
    let (all, day) = (IssueQuery::default, Duration::from_secs(86_400));
    for (name, query) in [
        ("list", all()),
        ("list by status", IssueQuery { statuses: vec![IssueStatus::Open, IssueStatus::Ignored], ..all() }),
        ("list by a host that has 50", IssueQuery { host: Some("web-1".into()), ..all() }),
        (
            "list by an environment that has all",
            IssueQuery { environment: Some("production".into()), ..all() },
        ),
        ("list since a time before all", IssueQuery { since: Some(Timestamp::UNIX_EPOCH), ..all() }),
        ("search for a word that all have", IssueQuery { text: Some("parse".into()), ..all() }),
    ] {
        time(name, stores, |store, _, _| Ok(store.list(&query)?))?;
    }
    // The small store is in memory after its first few reads. The large one may have to come from the disk.
    for name in ["show, first read", "show, again"] {
        time(name, stores, |store, issue, _| Ok(store.show(&id(issue), 20)?))?;
    }
    time("history", stores, |store, issue, _| Ok(store.history(&id(issue), Timestamp::now(), 12, day)?))?;
    time("read 50 events", stores, |store, issue, _| Ok(store.events_after(issue as u64 * 99, 50)?))?;
    time(
        "ask about kept evidence",
        stores,
        |store, issue, _| Ok(store.expire_evidence(&issue.to_string())?),
    )?;
    time("record", stores, |store, issue, run| Ok(store.record(occurrence(issue, format!("new{run}"))?)?))
}

fn fill(store: &Store, issues: usize) -> Outcome {
    for issue in 0..issues {
        store.record(occurrence(issue, issue.to_string())?)?;
    }
    Ok(())
}

fn fingerprint(issue: usize) -> String {
    sha256_hex(&issue.to_be_bytes())
}

fn occurrence(issue: usize, capture: String) -> Outcome<NewOccurrence> {
    let mut new =
        NewOccurrence::new(fingerprint(issue), &capture, serde_json::from_str(FINDING)?, Timestamp::now());
    (new.host, new.context.environment) = (Some(format!("web-{}", issue / 50)), Some("production".into()));
    let kind = monitor_model::INCIDENT_KIND.to_owned();
    new.evidence.push(EvidenceRef { kind, uri: capture.clone(), tree_hash: Some(capture), expired: false });
    Ok(new)
}

/// `operation` is given a store, one of its issues, and the number of the run.
fn time<T>(
    name: &str,
    stores: &[Store; 2],
    operation: impl Fn(&Store, usize, usize) -> Outcome<T>,
) -> Outcome {
    let mut times = [Vec::new(), Vec::new()];
    for run in 0..RUNS {
        for ((store, issues), times) in stores.iter().zip(SIZES).zip(&mut times) {
            let began = Instant::now();
            operation(store, run * 97 % issues, run)?;
            times.push(began.elapsed());
        }
    }
    let [small, large] = times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1);
    println!("  {name}: {small:.2?}, {large:.2?} ({:.1} times)", large.div_duration_f64(small));
    Ok(())
}
