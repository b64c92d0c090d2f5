//! Putting Go's `MemProfileRate` back, however monitor ends.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use crate::runtimes::guard::await_end_of;

/// The hidden command that runs [`restore_rate`]. It takes the address, and its standard output is the memory.
pub const RESTORE_RATE_COMMAND: &str = "restore-rate";
/// The mean number of bytes between two samples. It is no usual value, so that it can be told from the program's own.
pub(super) const RATE: u64 = (128 << 10) + 8;

/// Once `monitor` has ended, zeroes the rate at `address`, unless the program has set its own meanwhile.
pub fn restore_rate(memory: &File, address: u64, monitor: impl Read) -> io::Result<()> {
    await_end_of(monitor);
    let mut rate = [0; 8];
    memory.read_exact_at(&mut rate, address)?;
    if rate == RATE.to_ne_bytes() { memory.write_all_at(&[0; 8], address) } else { Ok(()) }
}
