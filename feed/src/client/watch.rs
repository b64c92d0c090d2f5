//! `watch`: follow a subscription, a line for each observation, through outages.

use std::io::Write;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Client;
use super::lines::{observation_line, write_line};
use crate::reply::CURSOR_BACKWARDS;
use crate::vocabulary::{DEFAULT_LIMIT, MAX_LIMIT, MAX_WAIT_SECONDS};
use crate::{Cancel, Error, Reply};

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(10);
const AFTER_ERROR: Duration = Duration::from_secs(2);
/// An empty pull that waited this long prints `HEAD`.
const HEAD_LINE_WAIT: u32 = 20;

/// The flags of `watch`.
#[derive(Debug, Clone)]
pub struct WatchOptions {
    /// The subscription's id.
    pub subscription: String,
    /// First print up to 200 waiting observations as `CATCHUP`, without acknowledging them.
    pub catch_up: bool,
    /// Seconds that a pull may wait.
    pub wait: u32,
    /// Observations in a batch.
    pub limit: u32,
    /// Stop after one pull, or one failure.
    pub once: bool,
    /// Print `NEXT <cursor>` after a batch, and leave acknowledging it to the reader.
    pub no_ack: bool,
}

impl WatchOptions {
    /// The defaults: wait 25 s, batches of 50, each acknowledged once it is printed.
    pub fn new(subscription: impl Into<String>) -> Self {
        let (subscription, limit) = (subscription.into(), DEFAULT_LIMIT as u32);
        Self { subscription, catch_up: false, wait: 25, limit, once: false, no_ack: false }
    }
}

/// Why [`watch`] returned.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WatchEnd {
    /// With `once`: the pull was printed.
    Done,
    /// With `once`: `DOWN` or `ERROR` was printed.
    Failed,
    /// The subscription is retired or unknown.
    Retired,
    /// The caller asked.
    Cancelled,
}

/// Follows a subscription. It fails only if `out` does, and then the batch is not acknowledged.
pub fn watch(
    client: &Client,
    options: &WatchOptions,
    out: &mut dyn Write,
    cancel: &Cancel,
) -> Result<WatchEnd, Error> {
    let mut watcher = Watcher { client, options, out, cancel, replay: None, owed: None, retry: None };
    match watcher.run() {
        Ok(end) | Err(Stop::End(end)) => Ok(end),
        Err(Stop::Failure(error)) => Err(error),
    }
}

struct Watcher<'a> {
    client: &'a Client,
    options: &'a WatchOptions,
    out: &'a mut dyn Write,
    cancel: &'a Cancel,
    /// With `no_ack`, where to read on.
    replay: Option<u64>,
    /// A cursor that is printed, but not acknowledged yet.
    owed: Option<u64>,
    /// While the server is down, the last pause.
    retry: Option<Duration>,
}

enum Stop {
    End(WatchEnd),
    Failure(Error),
}

impl Watcher<'_> {
    fn run(&mut self) -> Result<WatchEnd, Stop> {
        if self.options.catch_up {
            match self.pull(0, MAX_LIMIT as u32)? {
                Ok(reply) if !reply.is_error() => _ = self.print_batch("CATCHUP", &reply.body)?,
                Ok(reply) => self.print(&format!("CATCHUP-ERROR {}", reply.body))?,
                Err(error) => {
                    self.print(&format!("CATCHUP-ERROR {}", json!({"error": error.to_string()})))?
                }
            }
        }
        loop {
            if self.owed.is_none() {
                let began = Instant::now();
                // After an outage, ask without waiting, so that `UP` comes at once.
                let wait = if self.retry.is_some() { 0 } else { self.options.wait.min(MAX_WAIT_SECONDS) };
                let answer = self.pull(wait, self.options.limit)?;
                let Some(page) = self.accepted(answer)? else { continue };
                let next = self.print_batch("OBS", &page)?;
                self.owed = next.filter(|_| !self.options.no_ack);
                if next.is_none() && wait >= HEAD_LINE_WAIT {
                    self.print(&format!("HEAD {} LAG {}", page["head"], page["lag"]))?;
                }
                if next.is_none() && !self.options.once && self.options.wait == 0 {
                    self.cancel.sleep(FIRST_RETRY.saturating_sub(began.elapsed()));
                }
            }
            if let Some(cursor) = self.owed {
                let answer = self.post("ack", &json!({"cursor": cursor}));
                // Backwards means that somebody acknowledged further already.
                let is_overtaken =
                    matches!(&answer, Ok(reply) if reply.body["code"] == CURSOR_BACKWARDS.name);
                if !is_overtaken && self.accepted(answer)?.is_none() {
                    continue;
                }
                self.owed = None;
            }
            if self.options.once {
                return Ok(WatchEnd::Done);
            }
        }
    }

    /// The body of a success. Anything else is printed and dealt with, and the caller tries again.
    fn accepted(&mut self, answer: Result<Reply, Error>) -> Result<Option<Value>, Stop> {
        let reply = match answer {
            Ok(reply) => reply,
            Err(error) => {
                if self.retry.is_none() {
                    self.print(&format!("DOWN {error}"))?;
                }
                let pause = self.retry.map_or(FIRST_RETRY, |last| LAST_RETRY.min(last * 2));
                self.retry = Some(pause);
                return self.pause(pause);
            }
        };
        if self.retry.take().is_some() {
            self.print("UP the server answers again")?;
        }
        match (reply.status, reply.body["retention_floor"].as_u64()) {
            (..400, _) => Ok(Some(reply.body)),
            (404, _) => self.print("RETIRED").and(Err(Stop::End(WatchEnd::Retired))),
            (410, Some(floor)) => {
                self.print(&format!("EXPIRED retention_floor={floor}"))?;
                match self.post("seek", &json!({"cursor": floor, "reason": "the cursor expired"})) {
                    // The floor rose again meanwhile. The next pull will tell the new one.
                    Ok(reply) if reply.status == 410 => self.pause(FIRST_RETRY),
                    answer => {
                        if self.accepted(answer)?.is_some() {
                            self.replay = None;
                        }
                        Ok(None)
                    }
                }
            }
            (status, _) => {
                self.print(&format!("ERROR {status} {}", reply.body))?;
                self.pause(AFTER_ERROR)
            }
        }
    }

    fn pause(&self, length: Duration) -> Result<Option<Value>, Stop> {
        if self.options.once {
            return Err(Stop::End(WatchEnd::Failed));
        }
        self.cancel.sleep(length);
        if self.cancel.is_cancelled() { Err(Stop::End(WatchEnd::Cancelled)) } else { Ok(None) }
    }

    /// Returns the cursor after the batch, unless it is empty.
    fn print_batch(&mut self, label: &str, page: &Value) -> Result<Option<u64>, Stop> {
        let Some(events) = page["observations"].as_array().filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        events.iter().try_for_each(|event| self.print(&observation_line(label, event)))?;
        let next = page["next"].as_u64();
        if let Some(next) = next.filter(|_| self.options.no_ack) {
            self.replay = Some(next);
            self.print(&format!("NEXT {next}"))?;
        }
        Ok(next)
    }

    /// It runs on a thread that a cancellation leaves behind. That loses nothing, as a pull commits nothing.
    fn pull(&self, wait: u32, limit: u32) -> Result<Result<Reply, Error>, Stop> {
        let cancelled = Stop::End(WatchEnd::Cancelled);
        if self.cancel.is_cancelled() {
            return Err(cancelled);
        }
        let (send, answer) = mpsc::channel();
        let interrupt = send.clone();
        let _armed = self.cancel.on_cancel(move || _ = interrupt.send(None));
        let (client, subscription, cursor) =
            (self.client.clone(), self.options.subscription.clone(), self.replay);
        thread::Builder::new()
            .spawn(move || _ = send.send(Some(client.pull(&subscription, cursor, wait, limit))))
            .map_err(|cause| Stop::Failure(Error::System(cause)))?;
        answer.recv().ok().flatten().ok_or(cancelled)
    }

    fn post(&self, action: &str, body: &Value) -> Result<Reply, Error> {
        self.client.post(&["subscriptions", &self.options.subscription, action], body)
    }

    fn print(&mut self, line: &str) -> Result<(), Stop> {
        write_line(self.out, line).map_err(Stop::Failure)
    }
}
