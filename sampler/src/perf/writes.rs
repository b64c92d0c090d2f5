//! Who writes to one word, by a brief hardware watchpoint.

use std::time::Duration;

use monitor_host::Process;
use monitor_model::{Limitation, Window};

use super::event::Event;
use super::session::Session;

/// While a watchpoint is set, an AMD processor fills and copies large blocks 40 times slower.
const ENOUGH: usize = 6;

/// For each of some writes to the word at `address`, the values that the calls under way have kept, from the innermost
/// outwards. `interpreter` is the function whose whole frame counts.
pub fn values_at_writes(
    process: &Process,
    address: u64,
    interpreter: &str,
    by: &Window,
) -> Result<Vec<Vec<u64>>, Limitation> {
    let (mut session, mut writes) = (Session::idle(process, Event::Write(address), 1)?, Vec::new());
    let interpreter = session.recorder.space.function(interpreter).map(|(start, _)| start);
    let _watchpoint = session.set(Event::Write(address))?;
    while writes.len() < ENOUGH && by.is_open() && process.is_alive() {
        session.wait(&by.dependant(Duration::from_millis(2)));
        session.drain_raw(|recorder, sample| {
            if writes.len() < 8 * ENOUGH {
                writes.push(recorder.values_of(&sample.snapshot(), interpreter));
            }
        });
    }
    Ok(writes)
}
