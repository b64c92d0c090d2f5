//! Times pulls and state on a log of ten thousand observations and on one of a million.

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use monitor_feed::{Event, Feed, ISSUES};
use serde_json::{Value, json};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const RUNS: usize = 101;

/// Copies observation 2 up to seq `?1`, far faster than a synced transaction for each would.
const MULTIPLY: &str = "
    WITH RECURSIVE copies (n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM copies WHERE n < ?1)
    INSERT INTO observations SELECT n, monitor, kind, 'issue-' || (n % 1000), time, data
    FROM copies CROSS JOIN observations WHERE seq = 2;
    UPDATE kinds SET retained = ?1 - 1, last_seq = ?1 WHERE type = 'bench.common';
    UPDATE monitors SET head = ?1;
    UPDATE log SET head = ?1;";

fn main() -> Outcome {
    let (small, large) = (measure(10_000)?, measure(1_000_000)?);
    println!("{:<28}{:>12}{:>12}{:>8}", "median", "10,000", "1,000,000", "ratio");
    for ((name, small), (_, large)) in small.into_iter().zip(large) {
        println!("{name:<28}{small:>12.2?}{large:>12.2?}{:>8.2}", large.div_duration_f64(small));
    }
    Ok(())
}

fn measure(size: u64) -> Outcome<Vec<(&'static str, Duration)>> {
    let folder = tempfile::tempdir()?;
    let feed = filled(&folder.path().join("feed.db"), size)?;
    let (id, token) = feed.subscribe_local(ISSUES, "bench")?;
    let pull = |mut params: Value| {
        params["subscription"] = id.as_str().into();
        median(&feed, "feeds/pull", &params, &token)
    };
    Ok(vec![
        ("pull from the start", pull(json!({}))?),
        ("replay from the middle", pull(json!({"cursor": size / 2}))?),
        ("replay of the last 50", pull(json!({"cursor": size - 48}))?),
        ("pull of a rare type", pull(json!({"types": ["bench.rare"]}))?),
        ("pull of a rare subject", pull(json!({"subjects": ["rare"]}))?),
        ("state", median(&feed, "monitors/state", &json!({"id": ISSUES}), &token)?),
    ])
}

fn filled(path: &Path, size: u64) -> Outcome<Feed> {
    let feed = Feed::open(path)?;
    let data = json!({"summary": "parse takes 96% of the CPU time"});
    let event = |type_name: &str, subject: &str| {
        let (key, type_name, subject) = (subject.into(), type_name.into(), subject.into());
        Event { key, type_name, subject, data: data.clone(), time: Timestamp::now() }
    };
    feed.publish_once(&[event("bench.common", "first")], None)?;
    let copy = MULTIPLY.replace("?1", &size.to_string());
    rusqlite::Connection::open(path)?.execute_batch(&format!("PRAGMA cache_size = -200000; {copy}"))?;
    feed.publish_once(&[event("bench.rare", "rare")], None)?;
    Ok(feed)
}

fn median(feed: &Feed, method: &str, params: &Value, token: &str) -> Outcome<Duration> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let began = Instant::now();
        let reply = black_box(feed.call(method, params.clone(), Some(token)));
        times.push(began.elapsed());
        if reply.is_error() || reply.body["observations"] == json!([]) {
            return Err(format!("{method} found nothing: {}", reply.body).into());
        }
    }
    times.sort();
    Ok(times[RUNS / 2])
}
