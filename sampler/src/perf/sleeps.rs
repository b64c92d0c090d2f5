//! The sleeps of an event loop's thread in the middle of a callback, which perf events cannot see.

use std::time::{Duration, Instant};

use monitor_host::Process;

use crate::recorder::Recorder;
use crate::waiting::{STACK_BYTES, snapshot_of};

const GAP: Duration = Duration::from_millis(30);

pub(super) struct Sleeps {
    looked: Instant,
    /// The stack pointer at which it waits for events.
    idle_at: u64,
    buffer: Vec<u8>,
}

impl Sleeps {
    pub(super) fn new() -> Self {
        Self { looked: Instant::now(), idle_at: 0, buffer: vec![0; STACK_BYTES] }
    }

    /// Charges the time since the last look to the main thread's stack, if it sleeps under a line.
    pub(super) fn look(&mut self, process: &Process, recorder: &mut Recorder) -> Option<()> {
        let time = Some(self.looked.elapsed()).filter(|time| *time >= GAP)?;
        self.looked = Instant::now();
        let threads = process.threads();
        let call = threads.call(process.pid()).ok()?.filter(|call| call.stack_pointer != self.idle_at)?;
        match recorder.stack_with_a_line(&snapshot_of(process.pid(), call, &threads, &mut self.buffer)?) {
            Some(stack) => recorder.add(stack, time.as_nanos() as f64, 1),
            None => self.idle_at = call.stack_pointer,
        }
        Some(())
    }
}
