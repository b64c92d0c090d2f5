//! From the issue store's outbox to the feed's monitor `issues`.
//!
//! The feed keeps the place in the outbox and drops a key that it has seen. So any number of relays can run at
//! once, and whatever one leaves undone the next one does.

use std::sync::mpsc;
use std::time::Duration;
use std::{fmt, thread};

use monitor_feed::{Bookmark, Event, Feed, ISSUE_TYPES};
use monitor_issues::{EventKind, IssueEvent, Store};
use monitor_model::{Cut, Investigation, Window, masked};
use serde_json::json;

use crate::storage::Storage;
use crate::{Engine, Error};

/// The events of one transaction. The feed's other writers wait meanwhile.
const BATCH: usize = 100;
/// The longest that a command waits for the relay.
const PATIENCE: Duration = Duration::from_millis(150);
const POLL: Duration = Duration::from_millis(500);
const AFTER_FAILURE: Duration = Duration::from_secs(2);
/// The issue store is then opened anew, since its file may have been replaced.
const CONNECTION_LIFE: Duration = Duration::from_secs(30);

/// A relay that runs until it is dropped.
pub struct Relay(Window);

/// A change in a relay's health.
#[derive(Debug)]
pub enum RelayNews {
    /// New issues do not reach the feed. They wait in the issue store, and the relay keeps trying.
    Stalled(Error),
    /// It has caught up again.
    Resumed,
}

impl fmt::Display for RelayNews {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stalled(cause) => write!(f, "New issues wait, and do not reach the feed: {cause}"),
            Self::Resumed => f.write_str("Issues reach the feed again"),
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.0.cut(Cut::Interrupted);
    }
}

impl Engine {
    /// `report` as it may be shown, once the occurrence that it recorded is on its way to the feed.
    pub(crate) fn announced(&self, report: Investigation) -> Result<Investigation, Error> {
        if report.occurrence.is_some() {
            self.relay_issues();
        }
        Ok(masked(report)?)
    }

    /// To be called after a change to the issues. It only makes them arrive sooner: a feed's server relays too,
    /// and reports what fails.
    pub(crate) fn relay_issues(&self) {
        let (engine, (done, is_done)) = (self.clone(), mpsc::channel());
        let relay = move || -> Result<(), Error> {
            let Some(feed) = engine.existing_feed()? else { return Ok(()) };
            let Some(store) = wanted_store(&engine.storage, &feed)? else { return Ok(()) };
            catch_up(&store, &feed, &Window::endless())
        };
        if thread::Builder::new().name("relay".into()).spawn(move || done.send(relay().is_ok())).is_ok() {
            _ = is_done.recv_timeout(PATIENCE);
        }
    }

    /// Brings the feed, if it carries issues, up to date with `store` before it returns.
    pub(crate) fn relay_from(&self, store: &Store) -> Result<(), Error> {
        match self.existing_feed()? {
            Some(feed) if feed.has_issues_monitor()? => catch_up(store, &feed, &Window::endless()),
            _ => Ok(()),
        }
    }

    /// Publishes to `feed` what any process or host has recorded, and will record.
    pub fn keep_relaying(
        &self,
        feed: Feed,
        tell: impl Fn(RelayNews) + Send + 'static,
    ) -> Result<Relay, Error> {
        let (storage, run) = (self.storage.clone(), Window::endless());
        let relay = Relay(run.clone());
        let work = move || {
            let mut is_stalled = false;
            while run.is_open() {
                let outcome = follow(&storage, &feed, &run, || {
                    if std::mem::take(&mut is_stalled) {
                        tell(RelayNews::Resumed);
                    }
                });
                if let Err(error) = outcome {
                    if !std::mem::replace(&mut is_stalled, true) {
                        tell(RelayNews::Stalled(error));
                    }
                    run.wait(AFTER_FAILURE);
                }
            }
        };
        thread::Builder::new().name("relay".into()).spawn(work).map_err(monitor_feed::Error::System)?;
        Ok(relay)
    }
}

/// The issue store, if there is one and this feed carries the issues.
fn wanted_store(storage: &Storage, feed: &Feed) -> Result<Option<Store>, Error> {
    if feed.has_issues_monitor()? { storage.existing_issues() } else { Ok(None) }
}

/// Relays for the life of one connection.
fn follow(storage: &Storage, feed: &Feed, run: &Window, mut caught_up: impl FnMut()) -> Result<(), Error> {
    let Some(store) = wanted_store(storage, feed)? else {
        caught_up();
        run.wait(POLL);
        return Ok(());
    };
    let (connection, mut relayed) = (run.dependant(CONNECTION_LIFE), None);
    loop {
        let latest = store.last_cursor()?;
        if relayed.replace(latest) != Some(latest) {
            catch_up(&store, feed, run)?;
            caught_up();
        }
        if !connection.wait(POLL) {
            return Ok(());
        }
    }
}

fn catch_up(store: &Store, feed: &Feed, run: &Window) -> Result<(), Error> {
    let source = store.store_id()?;
    let mut cursor = resume_point(store, feed.bookmark(&source)?)?;
    while run.is_open() {
        let mut batch = store.events_after(cursor, BATCH)?;
        // A deletion goes alone: it takes what came before it, and spares what comes after.
        let deletion = batch.iter().position(|event| event.kind == EventKind::Deleted);
        batch.truncate(deletion.map_or(BATCH, |at| at.max(1)));
        let Some(last) = batch.last() else { break };
        if let IssueEvent { kind: EventKind::Deleted, key, issue, occurrence_id, .. } = last {
            feed.forget(
                key,
                &[vec![issue.id.clone()], issue.aliases.clone()].concat(),
                occurrence_id.as_deref(),
            )?;
        }
        cursor = last.cursor;
        let reached = Bookmark { source: source.clone(), cursor, key: last.key.clone() };
        feed.publish_once(&batch.into_iter().filter_map(observation).collect::<Vec<_>>(), Some(&reached))?;
    }
    Ok(())
}

/// A store that was restored from a backup gives out its cursors again, and is read from the start.
fn resume_point(store: &Store, bookmark: Option<Bookmark>) -> Result<u64, Error> {
    let Some(Bookmark { cursor, key, .. }) = bookmark else { return Ok(0) };
    let in_its_place = store.events_after(cursor.saturating_sub(1), 1)?.pop();
    Ok(in_its_place.filter(|event| (event.cursor, &event.key) == (cursor, &key)).map_or(0, |_| cursor))
}

/// `None` for a kind of event that the monitor does not declare.
fn observation(event: IssueEvent) -> Option<Event> {
    let IssueEvent { key, kind, at, issue, occurrence_id, host, finding, evidence_uri, .. } = event;
    let type_name = format!("monitor.issue.{}", kind.as_str());
    if !ISSUE_TYPES.contains(&type_name.as_str()) {
        return None;
    }
    // `watch` cuts the data short, so the place and the evidence stand before the finding.
    let data = json!({
        "culprit": finding.as_ref().and_then(|finding| finding.culprit.as_ref()).map(ToString::to_string),
        "evidence_uri": evidence_uri,
        "finding": finding,
        "host": host,
        "occurrence_count": issue.occurrence_count,
        "occurrence_id": occurrence_id,
        "status": issue.status,
        "tags": {"project": issue.project, "service": issue.service, "symptom": issue.symptom},
        "title": issue.title,
    });
    Some(Event { key, type_name, subject: issue.id, data, time: at })
}
