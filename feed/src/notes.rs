//! Pulls' notes, committed together. With a transaction each, pulls on many threads would leave in single file.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Reply;
use crate::protocol::Note;

#[derive(Default)]
pub(crate) struct Notes(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    waiting: Vec<(Vec<Note>, Sender<Turn>)>,
    is_being_written: bool,
}

enum Turn {
    /// Write all that is waiting.
    Write,
    Written(Result<(), Reply>),
}

/// Passes the writing on, also after a panic.
struct Writing<'a>(&'a Notes);

impl Notes {
    /// Returns once `notes` are committed, by this caller's `write` or by another's.
    pub(crate) fn commit(
        &self,
        notes: Vec<Note>,
        write: impl Fn(&[Note]) -> Result<(), Reply>,
    ) -> Result<(), Reply> {
        if notes.is_empty() {
            return Ok(());
        }
        for turn in self.join(notes) {
            match turn {
                Turn::Written(outcome) => return outcome,
                Turn::Write => {
                    let _writing = Writing(self);
                    let batch = std::mem::take(&mut self.queue().waiting);
                    let (notes, callers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
                    let outcome = write(&notes.into_iter().flatten().collect::<Vec<_>>());
                    callers.iter().for_each(|caller| _ = caller.send(Turn::Written(outcome.clone())));
                }
            }
        }
        Err(Reply::outage("the pull was cut short; send it again".to_owned()))
    }

    fn join(&self, notes: Vec<Note>) -> Receiver<Turn> {
        let ((caller, turns), mut queue) = (mpsc::channel(), self.queue());
        if !std::mem::replace(&mut queue.is_being_written, true) {
            _ = caller.send(Turn::Write);
        }
        queue.waiting.push((notes, caller));
        turns
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        let mut queue = self.0.queue();
        queue.is_being_written =
            queue.waiting.first().is_some_and(|(_, next)| next.send(Turn::Write).is_ok());
    }
}
