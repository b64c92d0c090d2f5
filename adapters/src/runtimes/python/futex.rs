//! The lock object behind a thread's futex wait.

use monitor_host::{Call, Memory};

/// How much of a waiter's stack the calls from the lock's method down to the kernel take, at most.
const STACK_WORDS: usize = 128;
/// Where a type object points to its name.
const TYPE_NAME_OFFSET: u64 = 24;
const HELD_AND_WANTED: u8 = 3;

/// A `Lock` or an `RLock`.
pub(super) struct Lock {
    /// The `pthread_t` of the thread that holds an `RLock`. A `Lock` has no owner.
    pub(super) owner: Option<u64>,
}

/// Whether it is a wait with no timeout, that only a thread of the same process can end.
pub(super) fn is_endless(call: &Call) -> bool {
    let [_, operation, _, timeout, ..] = call.arguments;
    call.number == libc::SYS_futex && operation & libc::FUTEX_PRIVATE_FLAG as u64 != 0 && timeout == 0
}

/// The waiter's stack holds a pointer to the object. Its first field points to the futex, or from Python 3.13 on is a
/// mutex of one byte, which says that it is held and waited for.
pub(super) fn lock_of(call: &Call, memory: Memory) -> Option<Lock> {
    memory.run_of_words(call.stack_pointer, STACK_WORDS).into_iter().filter(|word| *word > 1 << 16).find_map(
        |object| {
            let [_, class, lock, owner] = memory.words(object)?;
            let name = (lock == call.arguments[0] || lock as u8 == HELD_AND_WANTED)
                .then(|| class.checked_add(TYPE_NAME_OFFSET))??;
            match &memory.bytes(memory.word(name)?)? {
                b"_thread.lock\0" => Some(Lock { owner: None }),
                b"_thread.RLock" => Some(Lock { owner: Some(owner) }),
                _ => None,
            }
        },
    )
}
