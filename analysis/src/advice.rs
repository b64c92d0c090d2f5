//! The well-known traps, and the usual way out of each. Anything else gets no advice.

use monitor_model::{Advice, Symptom};

use crate::Assessment;

/// The runtimes in which one slow call holds up every request.
const EVENT_LOOPS: &[&str] = &["node", "deno", "bun"];
/// The share of the CPU time, in percent, at which a collector counts as busy.
const BUSY_COLLECTOR: f64 = 30.0;

struct Trap {
    trap: &'static str,
    fix: &'static str,
    only_on_event_loop: bool,
    /// The function under the culprit. `a*` and `*a` match a start and an end; `path:name` also needs its
    /// file to hold `path`, for languages whose function names carry no module.
    callees: &'static [&'static str],
    /// Text on the culprit's line, for built-ins that a profile shows no frame for.
    calls: &'static [&'static str],
}

const TRAPS: &[Trap] = &[
    Trap {
        trap: "a regular expression is compiled again and again",
        fix: "compile it once, outside the loop or handler, and reuse it",
        only_on_event_loop: false,
        callees: &[
            "regexp.MustCompile",
            "regexp.Compile",
            "regexp.MatchString",
            "regexp.Match",
            "java.util.regex.Pattern.compile",
            "java.util.regex.Pattern.matches",
            "/re:compile",
            "regcomp",
            "__regcomp",
            "regex::regex::string::Regex::new",
            "std::__cxx11::basic_regex*",
            "RegExp",
        ],
        calls: &["new RegExp("],
    },
    Trap {
        trap: "a regular expression is slow to match, which usually means that it backtracks",
        fix: "remove nested or overlapping quantifiers such as (a+)+, and limit the length of the input",
        only_on_event_loop: false,
        callees: &[
            "RegExp: *",
            "/re:match",
            "/re:fullmatch",
            "/re:search",
            "java.util.regex.Matcher.matches",
            "java.util.regex.Matcher.find",
        ],
        calls: &["/.test(", "/.exec("],
    },
    Trap {
        trap: "synchronous cryptography holds up the event loop",
        fix: "use the asynchronous form, such as crypto.pbkdf2 or crypto.scrypt, which runs on the thread pool",
        only_on_event_loop: true,
        callees: &[
            "pbkdf2Sync",
            "scryptSync",
            "generateKeyPairSync",
            "hkdfSync",
            "*hashSync",
            "*compareSync",
        ],
        calls: &["pbkdf2Sync(", "scryptSync(", "generateKeyPairSync(", "hashSync(", "compareSync("],
    },
    Trap {
        trap: "synchronous compression holds up the event loop",
        fix: "use the asynchronous or streaming form, such as zlib.gzip, or compress once and keep the result",
        only_on_event_loop: true,
        callees: &["zlib:syncBufferWrapper", "zlib:*Sync"],
        calls: &["gzipSync(", "gunzipSync(", "deflateSync(", "inflateSync(", "CompressSync("],
    },
    Trap {
        trap: "synchronous file I/O holds up the event loop",
        fix: "use fs.promises, or read the file once and keep it",
        only_on_event_loop: true,
        callees: &["node:fs:*Sync"],
        calls: &["readFileSync(", "writeFileSync(", "appendFileSync(", "readdirSync(", "statSync("],
    },
    Trap {
        trap: "waiting for a child process holds up the event loop",
        fix: "use execFile or spawn, and go on when the child has ended",
        only_on_event_loop: true,
        callees: &["node:child_process:*Sync"],
        calls: &["execSync(", "execFileSync(", "spawnSync("],
    },
    Trap {
        trap: "a large value is turned into or read from JSON again and again",
        fix: "keep the encoded form, encode only what is needed, or stream it",
        only_on_event_loop: false,
        callees: &[
            "encoding/json.*",
            "/json/:*",
            "serde_json::*",
            "com.fasterxml.jackson.*",
            "com.google.gson.*",
        ],
        calls: &["JSON.stringify(", "JSON.parse("],
    },
    Trap {
        trap: "a large value is copied whole again and again",
        fix: "share it if it is only read, or copy only the part that changes",
        only_on_event_loop: false,
        callees: &["/copy.py:deepcopy", "structuredClone", "*cloneDeep"],
        calls: &["structuredClone("],
    },
    Trap {
        trap: "a thread spins while it waits for a lock",
        fix: "use a lock that sleeps, and shorten the time for which it is held",
        only_on_event_loop: false,
        callees: &[
            "*pthread_spin_lock",
            "*pthread_mutex_trylock",
            "*sched_yield",
            "core::hint::spin_loop",
            "_mm_pause",
            "sync.(*Mutex).TryLock",
            "java.lang.Thread.onSpinWait",
            "java.util.concurrent.locks.ReentrantLock.tryLock",
        ],
        calls: &[],
    },
];

const GARBAGE: Trap = Trap {
    trap: "short-lived allocations keep the garbage collector busy",
    fix: "reuse objects and buffers, or allocate them once at their final size",
    only_on_event_loop: false,
    callees: &["runtime.mallocgc", "runtime.newobject", "runtime.makeslice", "runtime.growslice"],
    calls: &[],
};

/// A trap that shows in how work waits, and in no function's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WaitTrap {
    BlockingOnLoop,
    WaitUnderLock,
    PoolOnItself,
    NotGivenBack,
    NoTimeout,
    ManyRoundTrips,
}

impl WaitTrap {
    fn advice(self) -> Advice {
        let (trap, fix) = match self {
            Self::BlockingOnLoop => (
                "a blocking call holds up the event loop, and every other request with it",
                "use the asynchronous form, or run the call on a thread",
            ),
            Self::WaitUnderLock => (
                "a lock is held across I/O or a sleep, so requests go one at a time",
                "make the call outside the lock, and take the lock only to keep its result",
            ),
            Self::PoolOnItself => (
                "the jobs of a pool wait for other jobs of the same pool",
                "run the inner job in place or on another pool, or chain it without waiting",
            ),
            Self::NotGivenBack => (
                "connections are taken from a pool and not given back",
                "give each back on every path, early returns and errors too, and let the wait for one time out",
            ),
            Self::NoTimeout => (
                "a call waits on and on for an answer, so it has no timeout or a very long one",
                "give it a timeout, so that one hung peer cannot take every worker",
            ),
            Self::ManyRoundTrips => (
                "each request makes many small calls, one after another (N+1)",
                "fetch them in one call, with a join, a prefetch or a batch",
            ),
        };
        Advice { trap: trap.into(), fix: fix.into() }
    }
}

fn name_matches(pattern: &str, name: &str) -> bool {
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => name.ends_with(end),
        (_, Some(start)) => name.starts_with(start),
        _ => name == pattern,
    }
}

fn callee_matches(pattern: &str, name: &str, file: &str) -> bool {
    let in_file =
        pattern.rsplit_once(':').filter(|(path, rest)| !path.ends_with(':') && !rest.starts_with(' '));
    match in_file {
        // Python's `re` is a file in some versions and a folder in others.
        Some(("/re", pattern)) => {
            (file.ends_with("/re.py") || file.contains("/re/")) && name_matches(pattern, name)
        }
        Some((path, pattern)) => file.contains(path) && name_matches(pattern, name),
        None => name_matches(pattern, name),
    }
}

/// The trap that the culprit has fallen into, if it is a known one. `line` is the text of the culprit's line.
pub fn advise(assessment: &Assessment, runtime: Option<&str>, line: Option<&str>) -> Option<Advice> {
    if let Some(trap) = assessment.wait_trap {
        return Some(trap.advice());
    }
    let culprit = assessment.hot_spots.first().filter(|_| assessment.finding.culprit.is_some())?;
    let fits_symptom = |trap: &&Trap| match assessment.finding.symptom {
        Symptom::Cpu => true,
        Symptom::Blocked => trap.only_on_event_loop,
        _ => false,
    };
    let is_javascript =
        |file: &String| [".js", ".mjs", ".cjs", ".ts"].iter().any(|extension| file.ends_with(extension));
    let on_event_loop =
        runtime.map_or(culprit.suspect.file.iter().any(is_javascript), |name| EVENT_LOOPS.contains(&name));
    let is_caught_in = |trap: &&Trap| match &culprit.callee {
        Some(callee) => {
            let file = callee.file.as_deref().unwrap_or_default();
            trap.callees.iter().any(|pattern| callee_matches(pattern, &callee.func, file))
                // Bun and newer V8s show a built-in by its bare name, which the line can complete.
                || (file.is_empty() && trap.calls.iter().any(|call| call.ends_with(&format!("{}(", callee.func)) && line.is_some_and(|line| line.contains(call))))
        }
        None => line.is_some_and(|line| trap.calls.iter().any(|call| line.contains(call))),
    };
    let known = TRAPS
        .iter()
        .chain([&GARBAGE])
        .filter(|trap| on_event_loop || !trap.only_on_event_loop)
        .filter(fits_symptom)
        .find(is_caught_in);
    let trap =
        known.or((assessment.collector_share >= BUSY_COLLECTOR).then_some(&GARBAGE).filter(fits_symptom))?;
    Some(Advice { trap: trap.trap.into(), fix: trap.fix.into() })
}
