//! The lock object behind a thread's futex wait.

use remoteprocess::{Process, ProcessMemory};

use crate::runtime::clocks::Threads;

/// How much of a waiter's stack the calls from the lock's method down to the kernel take, at most.
const STACK_WORDS: usize = 128;
/// Where a type object points to its name.
const TYPE_NAME_OFFSET: usize = 24;

/// A wait with no timeout, that only a thread of the same process can end.
#[derive(Clone, Copy)]
pub(super) struct FutexWait {
    address: usize,
    stack_pointer: usize,
}

/// A `Lock` or an `RLock`.
pub(super) struct Lock {
    /// The `pthread_t` of the thread that holds an `RLock`. A `Lock` has no owner.
    pub(super) owner: Option<u64>,
}

impl FutexWait {
    // 202 0x55d0c8a4c0a0 0x189 0x0 0x0 0x0 0xffffffff 0x7f3b2c7fee58 0x7f3b2d0a112b
    pub(super) fn of(threads: &Threads<'_>, id: u32) -> Option<Self> {
        let text = threads.read(id, "syscall")?;
        let (call, rest) = text.split_once(' ')?;
        let words =
            rest.split_whitespace().map(|word| usize::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let [address, operation, _, 0, _, _, stack_pointer, _] = words.collect::<Option<Vec<_>>>()?[..]
        else {
            return None;
        };
        let is_private = operation & libc::FUTEX_PRIVATE_FLAG as usize != 0;
        (call.parse() == Ok(libc::SYS_futex) && is_private).then_some(Self { address, stack_pointer })
    }

    /// The waiter's stack holds a pointer to the object, whose first field points to the futex.
    pub(super) fn lock(self, memory: &Process) -> Option<Lock> {
        let stack: [usize; STACK_WORDS] = memory.copy_struct(self.stack_pointer).ok()?;
        stack.into_iter().find_map(|object| {
            let [_, class, futex, owner]: [usize; 4] = memory.copy_struct(object).ok()?;
            let name = (futex == self.address).then(|| class.checked_add(TYPE_NAME_OFFSET))??;
            match &memory.copy_struct::<[u8; 13]>(memory.copy_struct(name).ok()?).ok()? {
                b"_thread.lock\0" => Some(Lock { owner: None }),
                b"_thread.RLock" => Some(Lock { owner: Some(owner as u64) }),
                _ => None,
            }
        })
    }
}
