//! Tells the client of appends to the feed, whichever process made them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use monitor_engine::Error;
use monitor_feed::{Cancel, Feed};

use super::monitor_at;
use crate::failure::Failure;
use crate::toolsets::{Listener, Updated};

/// The protocol's least time between two notices of one resource.
const SPACING: Duration = Duration::from_millis(250);
const ONE_WAIT: Duration = Duration::from_secs(3600);
const MOST_SUBSCRIPTIONS: usize = 1000;

/// What can change.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    List,
    Resource(String),
}

/// What the client wants to hear of.
#[derive(Default)]
pub(super) struct Audience(Mutex<BTreeMap<(Listener, Topic), Updated>>);

impl Audience {
    pub(super) fn add(&self, listener: &Listener, uri: &str, updated: Updated) -> Result<(), Failure> {
        let (mut wanted, key) = (self.wanted(), (listener.clone(), Topic::Resource(uri.into())));
        if wanted.len() > MOST_SUBSCRIPTIONS && !wanted.contains_key(&key) {
            return Err(Failure::invalid(format!(
                "{MOST_SUBSCRIPTIONS} resources are subscribed to; drop some"
            )));
        }
        wanted.insert(key, updated);
        Ok(())
    }

    pub(super) fn add_for_list(&self, listener: &Listener, list_changed: Updated) {
        self.wanted().insert((listener.clone(), Topic::List), list_changed);
    }

    pub(super) fn remove(&self, listener: &Listener, uri: Option<&str>) {
        let is_meant = |topic: &Topic| uri.is_none_or(|uri| *topic == Topic::Resource(uri.into()));
        self.wanted().retain(|(owner, topic), _| owner != listener || !is_meant(topic));
    }

    fn tell_of(&self, monitors: &[String], has_list_changed: bool) {
        let has_changed = |topic: &Topic| match topic {
            Topic::List => has_list_changed,
            Topic::Resource(uri) => monitors.iter().any(|monitor| monitor_at(uri) == Some(monitor)),
        };
        self.wanted().iter().filter(|((_, topic), _)| has_changed(topic)).for_each(|(_, tell)| tell());
    }

    fn wanted(&self) -> MutexGuard<'_, BTreeMap<(Listener, Topic), Updated>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// They are sent until this is dropped.
pub(super) struct Notices(Cancel);

impl Notices {
    pub(super) fn start(feed: Feed, audience: Arc<Audience>) -> Result<Self, Failure> {
        let mut head = feed.head().map_err(Error::from)?;
        let (mut listed, stop) = (feed.resources().map_err(Error::from)?, Cancel::new());
        let notices = Self(stop.clone());
        let work = move || {
            while !stop.is_cancelled() {
                // The client meets a broken store in its own calls.
                if let Ok(Some(appended)) = feed.wait_for_append(head, ONE_WAIT, &stop) {
                    head = appended.head;
                    let changed = feed.resources().ok().filter(|now| *now != listed);
                    audience.tell_of(&appended.monitors, changed.is_some());
                    listed = changed.unwrap_or(listed);
                }
                thread::sleep(SPACING);
            }
        };
        thread::Builder::new().name("notices".into()).spawn(work).map_err(Failure::internal)?;
        Ok(notices)
    }
}

impl Drop for Notices {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
