//! Issues and their occurrences: which fault an occurrence belongs to, and what it does to the fault's life.
//!
//! The rules are pure functions in `rules`; `tables` only loads and saves what they work on, in an SQLite
//! file or in PostgreSQL.
//!
//! ```
//! use monitor_issues::{NewOccurrence, Store};
//! use monitor_model::{Finding, Novelty, sha256_hex};
//!
//! # let folder = tempfile::tempdir()?;
//! # let finding: Finding = serde_json::from_str(r#"{"symptom": "cpu", "summary": "parse is busy",
//! #     "confidence": "high", "culprit": null, "suspects": [], "evidence": [], "next_actions": []}"#)?;
//! let store = Store::open(folder.path().join("issues.db"))?;
//! let seen = NewOccurrence::new(sha256_hex(b"shop parse"), "capture-1", finding, jiff::Timestamp::now());
//! assert_eq!(store.record(seen.clone())?.novelty, Novelty::New);
//! assert_eq!(store.record(seen)?.novelty, Novelty::AlreadyRecorded);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alerts;
mod database;
mod deletion;
mod error;
mod failure;
mod history;
mod merge;
mod occurrence;
mod outbox;
mod postgres;
mod query;
mod retention;
mod rules;
mod sqlite;
mod store;
mod tables;

pub use deletion::Deleted;
pub use error::Error;
pub use merge::Merged;
pub use occurrence::{Likeness, NewOccurrence, Recorded};
pub use outbox::{EventKind, IssueEvent};
pub use postgres::Server;
pub use query::IssueQuery;
pub use store::Store;
