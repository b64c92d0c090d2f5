//! Times pulls and state on a log of ten thousand observations and on one of a million.

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use jiff::Timestamp;
use monitor_feed::{Event, Feed, ISSUES};
use monitor_test_support::{compare_sizes, size_heading};
use serde_json::{Value, json};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const SIZES: [u64; 2] = [10_000, 1_000_000];
const RUNS: usize = 201;

/// Copies observation 2 up to seq `?1`, far faster than a synced transaction for each would.
const MULTIPLY: &str = "
    WITH RECURSIVE copies (n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM copies WHERE n < ?1)
    INSERT INTO observations SELECT n, monitor, kind, 'issue-' || (n % 1000), time, data
    FROM copies CROSS JOIN observations WHERE seq = 2;
    UPDATE kinds SET retained = ?1 - 1, last_seq = ?1 WHERE type = 'bench.common';
    UPDATE monitors SET head = ?1;
    UPDATE log SET head = ?1;";

fn main() -> Outcome {
    let folder = tempfile::tempdir()?;
    let mut feeds = Vec::new();
    for size in SIZES {
        let feed = filled(&folder.path().join(format!("{size}.db")), size)?;
        feeds.push((feed.subscribe_local(ISSUES, "bench")?, feed));
    }
    let compare = |name: &str, method: &str, params: fn(u64) -> Value| {
        compare_sizes(name, RUNS, |size, _| -> Outcome<_> {
            let (((id, token), feed), mut params) = (&feeds[size], params(SIZES[size]));
            params["subscription"] = id.as_str().into();
            let began = Instant::now();
            let reply = feed.call(method, params, Some(token));
            let time = began.elapsed();
            if reply.is_error() || reply.body["observations"] == json!([]) {
                return Err(format!("{name} found nothing: {}", reply.body).into());
            }
            Ok(time)
        })
    };
    size_heading("Observations in the feed:", "10,000", "1,000,000");
    compare("pull from the start", "feeds/pull", |_| json!({}))?;
    compare("replay from the middle", "feeds/pull", |size| json!({"cursor": size / 2}))?;
    compare("replay of the last 50", "feeds/pull", |size| json!({"cursor": size - 48}))?;
    compare("pull of a rare type", "feeds/pull", |_| json!({"types": ["bench.rare"]}))?;
    compare("pull of a rare subject", "feeds/pull", |_| json!({"subjects": ["rare"]}))?;
    compare("state", "monitors/state", |_| json!({"id": ISSUES}))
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
