//! Deliveries to one receiver, in order, retried with backoff. A slow or dead receiver holds up only its own queue.

use std::sync::mpsc::SyncSender;
use std::time::Duration;

use monitor_engine::Error;
use monitor_model::{Cut, Window};

use crate::alert_log::LoggedAlert;
use crate::background::Background;
use crate::event::Listener;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// The last comes about an hour after the first.
const ATTEMPTS: u32 = 20;

/// Why a delivery did not arrive.
pub(crate) struct Failure {
    pub(crate) why: String,
    /// `None` if trying again cannot help; else the pause that the receiver asked for, or zero.
    pub(crate) retry_after: Option<Duration>,
}

/// The way into a delivery's queue.
pub(crate) struct Queue<T> {
    action: &'static str,
    is_durable: bool,
    queue: SyncSender<(T, Option<LoggedAlert>)>,
    listener: Listener,
}

impl<T> Queue<T> {
    pub(crate) fn post(&self, message: T, logged: Option<&LoggedAlert>) {
        // It counts as failed until it has arrived, so the history is true whenever the watcher ends.
        logged.inspect(|logged| logged.note(self.action, false));
        if self.queue.try_send((message, logged.cloned())).is_err() {
            let (action, fate) =
                (self.action, if self.is_durable { "waits on the disk" } else { "was dropped" });
            self.listener
                .warn(format!("{action}: a delivery {fate}, because too many wait; see --delivery-limit"));
        }
    }
}

pub(crate) struct Deliveries<T> {
    action: &'static str,
    is_durable: bool,
    thread: Background<(T, Option<LoggedAlert>)>,
    open: Window,
    listener: Listener,
}

impl<T: Send + 'static> Deliveries<T> {
    /// With `is_durable`, its messages are also on the disk, from where they are posted again.
    pub(crate) fn start(
        action: &'static str,
        room: usize,
        is_durable: bool,
        listener: &Listener,
        deliver: impl Fn(&T) -> Result<(), Failure> + Send + 'static,
    ) -> Result<Self, Error> {
        let open = Window::endless();
        let (window, told, mut last_failure) = (open.clone(), listener.clone(), None);
        let serve = move |(message, logged): (T, Option<LoggedAlert>)| {
            for attempt in 1..=ATTEMPTS {
                let Err(Failure { why, retry_after }) = deliver(&message) else {
                    last_failure = None;
                    return logged.iter().for_each(|logged| logged.note(action, true));
                };
                let retry_after = retry_after.filter(|_| attempt < ATTEMPTS && window.is_open());
                let next = match retry_after {
                    Some(_) => "it will be tried again",
                    None if is_durable => "it waits on the disk",
                    None => "it is given up",
                };
                told.warn_once(
                    &mut last_failure,
                    Some(format!("{action}: a delivery failed, because {why}; {next}")),
                );
                let Some(asked) = retry_after else { return };
                // The watcher's end cuts the pause short, for one last attempt.
                window.wait(pause_after(attempt, asked));
            }
        };
        Ok(Self {
            action,
            is_durable,
            thread: Background::start(action, room, serve)?,
            open,
            listener: listener.clone(),
        })
    }

    pub(crate) fn queue(&self) -> Queue<T> {
        Queue {
            action: self.action,
            is_durable: self.is_durable,
            queue: self.thread.queue.clone(),
            listener: self.listener.clone(),
        }
    }

    /// Every queue must be gone by now.
    pub(crate) fn finish(self, patience: Duration) {
        self.open.cut(Cut::Interrupted);
        if !self.thread.finish(patience) {
            self.listener.warn(format!("{}: the watcher ended before every delivery was made", self.action));
        }
    }
}

fn pause_after(attempt: u32, asked: Duration) -> Duration {
    (FIRST_PAUSE * 2_u32.pow(attempt - 1)).max(asked).min(LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_heed_the_receiver() {
        let seconds = |(attempt, asked)| pause_after(attempt, Duration::from_secs(asked)).as_secs();
        assert_eq!(
            [(1, 0), (2, 0), (5, 0), (ATTEMPTS, 0), (1, 30), (1, 9999)].map(seconds),
            [1, 2, 16, 300, 30, 300]
        );
    }
}
