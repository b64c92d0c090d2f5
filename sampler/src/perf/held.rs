//! What calls have made that is still there: blocks of memory, descriptors or threads.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use monitor_host::Process;
use monitor_model::{Limitation, ProfileKind, Unit, Window};

use super::calls::{Calls, Function, Hit, Site};
use super::record::Sample;
use crate::binary::u32_at;
use crate::recorder::Recorder;
use crate::registers::RESULT;

const ALLOCATING: &[Function] = &[
    ("malloc", |[bytes, _]| bytes as f64),
    ("calloc", |[count, bytes]| count as f64 * bytes as f64),
    ("realloc", |[_, bytes]| bytes as f64),
    ("aligned_alloc", |[_, bytes]| bytes as f64),
];
/// By how the link of a descriptor begins, the functions of the C library and of Go that open one.
const OPENING: &[(&str, &[&str])] = &[
    ("/", &["open", "openat", "syscall.openat"]),
    ("socket:", &["socket", "accept", "accept4", "syscall.socket", "syscall.accept4"]),
    ("pipe:", &["pipe", "pipe2"]),
    ("anon_inode:", &["eventfd", "epoll_create1", "timerfd_create", "inotify_init1"]),
    ("", &["dup"]),
];
/// So many of the highest descriptors show what sort piles up.
const NEWEST: usize = 4;
const MOST_HELD: usize = 500_000;
/// What is younger than this share of the time so far may only be in use.
const YOUNG: f64 = 0.25;

/// What is followed from the call that makes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Made {
    /// Blocks from `malloc` and its like. This is attaching.
    Memory,
    /// Files, sockets, pipes and the like.
    Descriptors,
    /// Threads.
    Threads,
}

impl Made {
    /// What a profile of them measures.
    pub fn measure(self) -> (ProfileKind, Unit) {
        match self {
            Self::Memory => (ProfileKind::Heap, Unit::Bytes),
            Self::Descriptors => (ProfileKind::Descriptors, Unit::Count),
            Self::Threads => (ProfileKind::Starts, Unit::Count),
        }
    }

    /// A hit costs the target about 18 microseconds, so these are a tenth and a fiftieth of its time.
    fn most_hits_a_second(self) -> f64 {
        if self == Self::Memory { 5000.0 } else { 1100.0 }
    }

    fn functions(self, process: &Process) -> Vec<Function> {
        let counted = |name: &&'static str| -> Function { (name, |_| 1.0) };
        match self {
            Self::Memory => ALLOCATING.into(),
            Self::Threads => vec![counted(&"pthread_create")],
            Self::Descriptors => {
                let entries = process.proc_path("fd").read_dir().into_iter().flatten().flatten();
                let mut numbers: Vec<u64> =
                    entries.take(MOST_HELD).filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
                numbers.sort_unstable();
                let links: Vec<String> =
                    numbers.iter().rev().take(NEWEST).filter_map(|number| link(process, *number)).collect();
                let sorts = OPENING.iter().filter(|(start, _)| links.iter().any(|it| it.starts_with(start)));
                sorts.flat_map(|(_, names)| names.iter().map(counted)).collect()
            }
        }
    }

    /// The addresses, numbers or ids of what one call made.
    fn by(self, site: &Site, sample: &Sample<'_>) -> Vec<u64> {
        let result = sample.registers.get(RESULT);
        match self {
            Self::Memory => Vec::from_iter((result != 0).then_some(result)),
            Self::Threads => Vec::from_iter(sample.newest_child.map(u64::from)),
            Self::Descriptors if (result as i32) < 0 => Vec::new(),
            Self::Descriptors if site.function.starts_with("pipe") => {
                let end =
                    |offset| u32_at(sample.stack.get(usize::try_from(site.argument_at).ok()?..)?, offset);
                [0, 4].into_iter().filter_map(end).map(u64::from).collect()
            }
            Self::Descriptors => vec![u64::from(result as u32)],
        }
    }
}

fn link(process: &Process, number: u64) -> Option<String> {
    Some(process.proc_path(&format!("fd/{number}")).read_link().ok()?.to_string_lossy().into())
}

/// Each thing with an `S`, the stack that made it.
pub struct Held<S> {
    process: Process,
    pub(super) calls: Calls,
    pub(super) made: Made,
    /// Whether glibc's malloc serves, which keeps each block's size in the word before it.
    has_headers: bool,
    /// By address, number or id: the site, the stack and the time.
    held: HashMap<u64, (usize, S, Instant)>,
    began: Instant,
}

impl<S: Clone> Held<S> {
    /// Finds the calls that make them. Cutting `patience` hurries it.
    pub fn open(process: &Process, made: Made, patience: &Window) -> Result<Self, Limitation> {
        crate::denial::check_processor()?;
        let mut calls = Calls::find(process, &made.functions(process), made.most_hits_a_second(), patience)?;
        let mut has_headers = false;
        if made == Made::Memory {
            has_headers =
                calls.session.recorder.space.function("malloc").is_some_and(|(_, is_glibc)| is_glibc);
            calls.release_by("free")?;
            if calls.sites.iter().any(|site| site.function == "realloc") {
                calls.release_by("realloc")?;
            }
        }
        let (process, held) = (process.clone(), HashMap::default());
        Ok(Self { process, calls, made, has_headers, held, began: Instant::now() })
    }

    /// How long they have been followed.
    pub fn age(&self) -> Duration {
        self.began.elapsed()
    }

    /// Follows them until `by` ends, and returns the stack and the amount of each that is still there. `stack_of`
    /// is given the values that a call's callers have kept, as by [`crate::values_at_writes`].
    pub fn by_values(
        &mut self,
        by: &Window,
        interpreter: &str,
        mut stack_of: impl FnMut(Vec<u64>) -> S,
    ) -> Result<Vec<(S, f64)>, Limitation> {
        let interpreter = self.calls.session.recorder.space.function(interpreter).map(|(start, _)| start);
        self.follow(by, |recorder, sample| {
            Some(stack_of(recorder.values_of(&sample.snapshot(), interpreter)))
        })
    }

    pub(super) fn follow(
        &mut self,
        by: &Window,
        mut stack_of: impl FnMut(&mut Recorder, &Sample<'_>) -> Option<S>,
    ) -> Result<Vec<(S, f64)>, Limitation> {
        let Self { process, calls, made, has_headers, held, began } = self;
        // A number that was closed may have been given out again by a call that was not watched.
        let is_there = |id: u64, site: &Site| match made {
            Made::Memory => true,
            Made::Threads => process.proc_path(&format!("task/{id}")).exists(),
            Made::Descriptors => link(process, id).is_some_and(|link| {
                OPENING.iter().any(|(start, names)| names.contains(&site.function) && link.starts_with(start))
            }),
        };
        calls.follow(by, |recorder, hit| match hit {
            Hit::Released(address) => drop(held.remove(&address)),
            Hit::Returned { site, of, sample } => {
                let mut ids = made.by(of, sample);
                ids.iter().for_each(|id| drop(held.remove(id)));
                ids.retain(|id| held.len() < MOST_HELD && is_there(*id, of));
                if let Some(stack) = ids.first().and_then(|_| stack_of(recorder, sample)) {
                    held.extend(ids.into_iter().map(|id| (id, (site, stack.clone(), Instant::now()))));
                }
            }
        })?;
        if process.is_alive() {
            held.retain(|id, (site, ..)| is_there(*id, &calls.sites[*site]));
        }
        let (memory, age) = (process.memory(), began.elapsed());
        let lasting = held.iter().filter(|(_, (.., since))| since.elapsed() >= age.mul_f64(YOUNG));
        let weighed = lasting.map(|(id, (site, stack, _))| {
            let (site, header) =
                (&calls.sites[*site], has_headers.then(|| memory.word(id.checked_sub(8)?)).flatten());
            let amount =
                header.filter(|size| *size < 1 << 36).map_or(site.mean_amount(), |size| (size & !7) as f64);
            let unwatched =
                if calls.take_turns() { age.div_duration_f64(site.watched).max(1.0) } else { 1.0 };
            (stack.clone(), amount * unwatched)
        });
        Ok(weighed.collect())
    }
}
