//! Whether SIGUSR1 would open Node's inspector now, and do nothing else. Its main event loop tells, in its memory.
//!
//! The offsets are those of `uv_loop_t` and `uv_signal_t`, which no release of libuv 1 may change.

use monitor_host::{Process, Region, Signal, tracing_denied};
use monitor_model::{Code, Limitation};

const LOOP_HANDLES: u64 = 16;
const LOOP_DESCRIPTOR_WORD: usize = 8;
const HANDLE_LINK: u64 = 32;
const SIGNAL_HANDLE: u32 = 16;
const MOST_HANDLES: usize = 1 << 20;
const LARGEST_GLOBALS: u64 = 16 << 20;

pub(super) struct MainLoop<'a> {
    process: &'a Process,
    address: u64,
    /// Of its epoll set.
    descriptor: u64,
}

impl<'a> MainLoop<'a> {
    /// It is a global with no exported name: the one whose first handle points back to it.
    pub(super) fn of(process: &'a Process) -> Result<Self, Limitation> {
        let (memory, mut has_read) = (process.memory(), false);
        for Region { start, end, .. } in process.globals(&["libuv.so", "libnode.so"]) {
            let words =
                memory.run_of_words(start, end.saturating_sub(start).min(LARGEST_GLOBALS) as usize / 8);
            has_read |= !words.is_empty();
            let found =
                (start..).step_by(8).zip(words.windows(LOOP_DESCRIPTOR_WORD + 1)).find(|(address, words)| {
                    let is_plausible = (3..1 << 20).contains(&(words[LOOP_DESCRIPTOR_WORD] as u32))
                        && words[2] > HANDLE_LINK;
                    is_plausible && memory.word(words[2] - HANDLE_LINK + 8) == Some(*address)
                });
            if let Some((address, words)) = found {
                return Ok(Self {
                    process,
                    address,
                    descriptor: (words[LOOP_DESCRIPTOR_WORD] as u32).into(),
                });
            }
        }
        let why = "its event loop was not found in its memory";
        let why = if has_read {
            Limitation::new(Code::Unsupported, why, super::opened::RESTART)
        } else {
            tracing_denied()
        };
        Err(Limitation {
            message: format!("it may have its own use for SIGUSR1, so no signal was sent: {}", why.message),
            ..why
        })
    }

    /// Whether the program listens for the signal itself. `None` if the list changed while it was read.
    pub(super) fn listens_for(&self, signal: Signal) -> Option<bool> {
        let (memory, head) = (self.process.memory(), self.address + LOOP_HANDLES);
        let mut link = memory.word(head)?;
        for _ in 0..MOST_HANDLES {
            if link == head {
                return Some(false);
            }
            let handle = link.checked_sub(HANDLE_LINK)?;
            let [_, _, kind, _, next] = memory.words(handle).filter(|words| words[1] == self.address)?;
            if kind as u32 == SIGNAL_HANDLE && memory.half_word(handle + 104)? as i32 == signal.as_raw() {
                return Some(true);
            }
            link = next;
        }
        None
    }

    /// Whether the main thread waits for events. In any other wait, a signal would take effect only afterwards.
    pub(super) fn is_polling(&self) -> bool {
        matches!(self.process.threads().call(self.process.pid()), Ok(Some(call)) if call.arguments[0] == self.descriptor)
    }

    /// Whether it has yet to answer a call from another thread. Its eventfd is the first after its epoll set.
    pub(super) fn has_unread_call(&self) -> bool {
        (self.descriptor..self.descriptor + 16)
            .find_map(|number| {
                let facts =
                    std::fs::read_to_string(self.process.proc_path(&format!("fdinfo/{}", number + 1)))
                        .ok()?;
                facts.lines().find_map(|line| Some(line.strip_prefix("eventfd-count:")?.trim() != "0"))
            })
            .unwrap_or(false)
    }

    pub(super) fn is_running(&self) -> bool {
        self.process.threads().is_running(self.process.pid())
    }
}
