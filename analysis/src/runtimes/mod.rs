//! What the rules need to know of each runtime.

mod go;
mod jvm;
mod native;
mod php;
mod python;
mod ruby;

use monitor_model::{Frame, Signal, Task, Track};

use crate::waits::load::Load;
use crate::waits::marks::Table;

/// What a task's stack says that it is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    /// It wants a lock, described.
    Locking(String),
    /// It waits for another task to finish something, described.
    Awaiting(&'static str),
    /// It waits for the next job or connection.
    Idle,
    /// It waits for an event, a condition or the end of a thread.
    Signalled,
    /// It runs, or waits for something that healthy and stuck tasks both wait for.
    Other,
}

type IsWorthIt = fn(&Track) -> bool;

pub(crate) struct Traits {
    /// The signal without which a stuck task cannot be told from an idle one, and what it is of.
    pub(crate) tasks: Option<(Signal, &'static str)>,
    /// Whether one of its threads runs at a time, so that a single core is all that they can have.
    pub(crate) has_global_lock: bool,
    /// Whether a thread that is stuck on a lock still wakes to poll it.
    pub(crate) polls_locks: bool,
    /// Whether it tells of its heap's generations without being asked.
    pub(crate) tells_generations: bool,
    /// Whether what holds its objects can be had from snapshots of its heap.
    pub(crate) takes_snapshots: bool,
    /// Whether only one of its processes at a time can have its profiler opened.
    pub(crate) shares_a_port: bool,
    /// Whether all its code runs on the event loop of its main thread.
    pub(crate) is_event_loop: bool,
    /// Where it has tasks besides those above, that have to be sought: what they are, and whether that is worth it.
    pub(crate) awaits: Option<(&'static str, IsWorthIt)>,
    /// What its libraries' functions say of a wait.
    pub(crate) table: Table,
    /// Takes a task's frames, innermost first.
    pub(crate) activity: fn(&Task, &[&Frame]) -> Activity,
}

const NATIVE: Traits = Traits {
    tasks: None,
    has_global_lock: false,
    polls_locks: false,
    tells_generations: false,
    takes_snapshots: false,
    shares_a_port: false,
    is_event_loop: false,
    awaits: None,
    table: native::TABLE,
    activity: by_frames,
};
const JAVASCRIPT: Traits = Traits { is_event_loop: true, ..NATIVE };
const ON_V8: Traits = Traits { takes_snapshots: true, ..JAVASCRIPT };
const NODE: Traits = Traits {
    shares_a_port: true,
    // A hook costs a busy program too much, and one that keeps nobody waiting has no need of it.
    awaits: Some(("its awaits", |track| Load::of(&track.measurements.traffic).is_pressed())),
    ..ON_V8
};

/// A file does not say which runtime it is of.
pub(crate) fn tables_of(track: &Track) -> Vec<Table> {
    match track.identity.runtime.is_empty() {
        true => {
            vec![native::TABLE, go::TRAITS.table, jvm::TRAITS.table, python::TRAITS.table, python::IN_FILES]
        }
        false => vec![traits_of(track).table],
    }
}

pub(crate) fn traits_of(track: &Track) -> &'static Traits {
    match track.identity.runtime.as_str() {
        "bun" => &JAVASCRIPT,
        "deno" => &ON_V8,
        "go" => &go::TRAITS,
        "jvm" => &jvm::TRAITS,
        "node" => &NODE,
        "php" => &php::TRAITS,
        "python" if python::is_free_threaded(track) => &python::FREE_THREADED,
        "python" => &python::TRAITS,
        "ruby" => &ruby::TRAITS,
        _ => &NATIVE,
    }
}

/// The functions that take a lock which does not tell the kernel its owner.
const LOCKING: &[&str] = &[
    "Mutex::lock_contended",
    "RwLock::read_contended",
    "RwLock::write_contended",
    "RawMutex::lock_slow",
    "RawRwLock::lock_",
    "pthread_rwlock_rdlock",
    "pthread_rwlock_wrlock",
    "sync.(*Mutex).Lock",
    "sync.(*RWMutex).Lock",
    "sync.(*RWMutex).RLock",
];

pub(crate) fn takes_lock(frame: &Frame) -> bool {
    LOCKING.iter().any(|part| frame.function.contains(part))
}

fn by_frames(task: &Task, frames: &[&Frame]) -> Activity {
    match () {
        () if task.state == Task::BLOCKED || task.held_by.is_some() => {
            Activity::Locking(task.waits_for.clone().unwrap_or_else(|| "a lock".into()))
        }
        () if frames.iter().copied().any(takes_lock) => Activity::Locking("a lock".into()),
        () if task.state == "WAITING" && jvm::calls_lock(frames) => {
            Activity::Locking(task.waits_for.clone().unwrap_or_else(|| "a lock".into()))
        }
        () if task.state == Task::PARKED => Activity::Idle,
        () => Activity::Other,
    }
}

/// Programs that only start another and wait for it, by the first word of their name.
const WRAPPERS: &str = "sh bash dash ash zsh ksh fish busybox env sudo su runuser doas gosu su-exec timeout time \
    nohup setsid flock xargs unshare nsenter bwrap npm npx yarn pnpm nodemon cross-env uv uvx poetry pipenv go \
    cargo make just mvn gradle script tini tini-static dumb-init docker-init podman-init catatonit";

/// Whether a process of this name is there only to start another.
pub fn is_wrapper(name: &str) -> bool {
    let first_word = name.split(' ').next().unwrap_or_default();
    WRAPPERS.split_ascii_whitespace().any(|wrapper| wrapper == first_word) || name.ends_with(".sh")
}
