//! Copying another log into the built-in monitor, so that nothing is lost or doubled.
//!
//! The observations, their keys and the place in the other log are one transaction.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::error::Outcome;
use crate::local::{OWNER, ensure_built_in};
use crate::params::Params;
use crate::protocol::Request;
use crate::{Error, Feed, ISSUES};

/// An entry of another log.
#[derive(Debug, Clone)]
pub struct Event {
    /// Names it for ever. A second event with this key is dropped.
    pub key: String,
    /// The observation's type.
    pub type_name: String,
    /// The work item that it is about.
    pub subject: String,
    /// An object. Its `tags` are those that filters see.
    pub data: Value,
    /// When it happened.
    pub time: Timestamp,
}

/// The last entry that was read from another log.
#[derive(Debug, Clone, PartialEq)]
pub struct Bookmark {
    /// Names the log.
    pub source: String,
    /// The entry's place there.
    pub cursor: u64,
    /// The entry's key. If another is in its place, the log was rewound.
    pub key: String,
}

impl Feed {
    /// Publishes to [`ISSUES`], with tier `measured` and origin `probe`, each event whose key is new, and moves
    /// the bookmark. Returns each event's seq, new or not.
    pub fn publish_once(&self, events: &[Event], reached: Option<&Bookmark>) -> Result<Vec<u64>, Error> {
        self.write(&OWNER, |request| {
            ensure_built_in(request, ISSUES)?;
            if let Some(bookmark) = reached {
                request.tables.save_bookmark(bookmark)?;
            }
            events.iter().map(|event| publish_once(request, event)).collect()
        })
    }

    /// Deletes what [`ISSUES`] holds of these subjects, or of one occurrence of theirs, down to the bytes of the
    /// store's files. A `key` that was seen before deletes nothing: the subjects may be back.
    pub fn forget(&self, key: &str, subjects: &[String], occurrence: Option<&str>) -> Result<(), Error> {
        self.write(&OWNER, |Request { tables, .. }| {
            if tables.seq_of_dedupe_key(ISSUES, key)?.is_none() {
                subjects.iter().try_for_each(|subject| tables.forget(ISSUES, subject, occurrence))?;
                tables.save_dedupe_key(ISSUES, key, 0)?;
            }
            Ok(())
        })?;
        self.store.scrub()
    }

    /// How far `source` was read, if at all.
    pub fn bookmark(&self, source: &str) -> Result<Option<Bookmark>, Error> {
        self.read(&OWNER, |request| request.tables.bookmark(source))
    }
}

fn publish_once(request: &Request, event: &Event) -> Outcome<u64> {
    if let Some(seq) = request.tables.seq_of_dedupe_key(ISSUES, &event.key)? {
        return Ok(seq);
    }
    let reply = request.publish(&Params::new(json!({
        "id": ISSUES,
        "type": event.type_name,
        "subject": event.subject,
        "data": event.data,
        "time": event.time.to_string(),
        "actor": "probe:monitor",
        "tier": "measured",
        "origin": "probe",
    }))?)?;
    let seq = reply.body["seq"].as_u64().ok_or(reply)?;
    request.tables.save_dedupe_key(ISSUES, &event.key, seq)?;
    Ok(seq)
}
