//! An inspector's messages, sorted into replies and events until they are collected.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

/// The most that replies and events may hold while they wait.
const BACKLOG_LIMIT: usize = 512 << 20;
/// What keeping a message costs beside its text.
const ENTRY_BYTES: usize = 128;
const MOST_WORKERS: usize = 256;

#[derive(Deserialize)]
struct Incoming {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<Value>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AboutWorker {
    session_id: String,
    message: Option<String>,
}

#[derive(Default)]
pub(super) struct Mailbox {
    replies: HashMap<u64, Result<Box<RawValue>, String>>,
    events: Vec<(String, Box<RawValue>)>,
    backlog: usize,
    /// The session of each worker that is attached.
    pub(super) workers: Vec<String>,
}

impl Mailbox {
    // {"id":7,"result":{"profile":{…}}}
    // {"method":"NodeWorker.receivedMessageFromWorker","params":{"sessionId":"1","message":"{\"id\":8,…}"}}
    pub(super) fn file(&mut self, text: &str) {
        let Some(relayed) = self.sort(text) else { return };
        // A worker's workers are relayed by the main thread too, so nothing is wrapped twice.
        self.sort(&relayed);
    }

    /// Returns the message of a worker that this one carries.
    fn sort(&mut self, text: &str) -> Option<String> {
        let incoming: Incoming = serde_json::from_str(text).ok()?;
        let worker = || serde_json::from_str::<AboutWorker>(incoming.params.as_ref()?.get()).ok();
        match (incoming.id, incoming.method.as_deref()) {
            (_, Some("NodeWorker.attachedToWorker")) => {
                let attached = worker().filter(|_| self.workers.len() < MOST_WORKERS)?;
                self.backlog += attached.session_id.len();
                self.workers.push(attached.session_id);
            }
            (_, Some("NodeWorker.detachedFromWorker")) => {
                let gone = worker()?.session_id;
                self.workers.retain(|id| *id != gone);
            }
            (_, Some("NodeWorker.receivedMessageFromWorker")) => return worker()?.message,
            (Some(id), _) => {
                let complaint =
                    || incoming.error.map(|error| error["message"].to_string()).unwrap_or_default();
                let reply = incoming.result.ok_or_else(complaint);
                self.backlog += size_of_reply(&reply);
                self.replies.insert(id, reply);
            }
            (None, Some(method)) => {
                let params = incoming.params.unwrap_or_else(|| RawValue::NULL.to_owned());
                self.backlog += size_of_event(method, &params);
                self.events.push((method.to_owned(), params));
            }
            (None, None) => {}
        }
        None
    }

    pub(super) fn is_overfull(&self) -> bool {
        self.backlog > BACKLOG_LIMIT
    }

    /// The reply to a command if it has come, or why it is of no use.
    pub(super) fn reply<T: DeserializeOwned>(&mut self, id: u64) -> Option<Result<T, String>> {
        let reply = self.replies.remove(&id)?;
        self.backlog -= size_of_reply(&reply);
        Some(reply.and_then(|reply| serde_json::from_str(reply.get()).map_err(|error| error.to_string())))
    }

    pub(super) fn events<T: DeserializeOwned>(&mut self, method: &str) -> Vec<T> {
        let taken = self.events.extract_if(.., |(name, _)| name == method);
        let taken = taken.inspect(|(name, params)| self.backlog -= size_of_event(name, params));
        taken.filter_map(|(_, params)| serde_json::from_str(params.get()).ok()).collect()
    }
}

fn size_of_reply(reply: &Result<Box<RawValue>, String>) -> usize {
    ENTRY_BYTES + reply.as_ref().map_or_else(String::len, |result| result.get().len())
}

fn size_of_event(method: &str, params: &RawValue) -> usize {
    ENTRY_BYTES + method.len() + params.get().len()
}
