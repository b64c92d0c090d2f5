//! What the names on a stack say of a wait.

use monitor_model::Frame;

/// What a library's function is for. Where a stack has several, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mark {
    /// It waits for the next job, message or connection, wherever it is called.
    Idle,
    Lookup,
    /// It sleeps between two tries.
    Retry,
    /// It wants a free connection.
    Pool,
    Child,
    Disk,
    Lock,
    /// It asks a database.
    Query,
    /// It asks over HTTP or the like, which is also how long polls are made.
    Client,
    /// It wants a permit, or room in a queue.
    Room,
    /// It waits for another worker to finish.
    Result,
    /// It uses a socket, which may have come in or gone out.
    Stream,
    Sleep,
    /// It waits for a condition, a queue or a channel: how most workers idle.
    Signal,
    /// All that it calls serves one request.
    Request,
    /// All that it calls is one job of a pool, which may well be a loop that never ends.
    Job,
    /// All that it calls holds up an event loop.
    Loop,
}

/// The functions of a runtime and its libraries, by mark. `a*` is a start and `*a` is any part of a name. In
/// `path#name`, the file holds `path` and the name or its last part is `name`. There `*` is any name, and `=name`
/// only the whole of one.
pub(crate) type Table = &'static [(Mark, &'static str)];

/// A function with one of these in its name takes messages as they come.
const CONSUMING: &str = "subscri pubsub consum blpop brpop blmove bzpop xread notifies notification longpoll \
    long_poll drain_events get_updates getupdates dequeue next_job nextjob \
    take_job takejob wait_for_job heartbeat keepalive websocket";

/// A set of marks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Marks(u32);

impl Marks {
    pub(crate) fn of(frame: &Frame, tables: &[Table]) -> Self {
        let (function, file) = (&*frame.function, frame.file.as_deref().unwrap_or_default());
        let last_part = function.rsplit('.').next().unwrap_or(function);
        let matches = |pattern: &str| match pattern.split_once('#') {
            Some((path, name)) => {
                (name == "*" || name == last_part || name.trim_start_matches('=') == function)
                    && file.contains(path)
            }
            None if pattern.starts_with('*') => function.contains(&pattern[1..]),
            None => {
                pattern.strip_suffix('*').map_or(pattern == function, |start| function.starts_with(start))
            }
        };
        let rows = tables
            .iter()
            .copied()
            .flatten()
            .filter(|(_, patterns)| patterns.split_ascii_whitespace().any(matches));
        rows.fold(Self::default(), |marks, (mark, _)| marks.with(*mark))
    }

    pub(crate) fn with(self, mark: Mark) -> Self {
        Self(self.0 | 1 << mark as u32)
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn has(self, mark: Mark) -> bool {
        self.0 & 1 << mark as u32 != 0
    }
}

/// Whether a function's name says that it takes messages as they come.
pub(crate) fn consumes(function: &str, is_in_query: bool) -> bool {
    // A package or a class of that name has other functions too.
    let name = function.rsplit('/').next().unwrap_or(function).to_ascii_lowercase();
    let name = name.rmatch_indices('.').nth(1).map_or(&*name, |(dot, _)| &name[dot..]);
    let receives = !is_in_query && name.replace('_', "").contains("receivemessage");
    receives || CONSUMING.split_ascii_whitespace().any(|word| name.contains(word))
}
