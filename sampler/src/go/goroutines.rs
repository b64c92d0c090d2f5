//! A Go program's goroutines, read from its memory while it runs.

use std::collections::BTreeMap;

use foldhash::HashMap;
use monitor_host::{Memory, Process, tracing_denied};
use monitor_model::{Code, Limitation, ProfileKind, Span, Task, Timeline, Wait, Window};

use super::layout::{
    G_BYTES, Layout, MOST_GOROUTINES, SAVED_PC, SAVED_SELF, SAVED_SP, STACK_TOP, find_all_goroutines,
};
use crate::binary::{u32_at, u64_at};
use crate::recorder::{Recorder, StackId};
use crate::registers::Registers;
use crate::space::AddressSpace;
use crate::unwind::{Snapshot, Unwinder};
use crate::{Sampled, Sampler, denial};

const STACK_BYTES: u64 = 32 << 10;
/// Up to this many, every stack is read. Past it, a few stand for all that were started at one place and are as deep.
const MOST_READ: usize = 2048;
const READ_OF_EACH_SORT: usize = 8;
/// Goroutines lie side by side in pages of this size, so one read gives many.
const PAGE_BYTES: u64 = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Goroutine {
    address: u64,
    id: u64,
    state: &'static str,
    creator: u64,
    turns: Option<u8>,
    /// `None` while it runs, when what it saved is stale.
    saved: Option<Saved>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Saved {
    pc: u64,
    sp: u64,
    fp: u64,
    depth: u64,
}

/// The runtime's list of them.
pub(super) struct Scheduler {
    memory: Memory,
    layout: Layout,
    all: u64,
}

impl Scheduler {
    pub(super) fn of(process: &Process, space: &mut AddressSpace) -> Result<Self, Limitation> {
        let unknown = || {
            let message = "its goroutines were not found in its memory; it may be older than Go 1.18, or newer than monitor";
            Limitation::new(Code::Unsupported, message, "give the address of its pprof with --pprof-addr")
        };
        let (memory, (module, shift, code)) =
            (process.memory(), space.executable().ok_or_else(|| denial::exited(process))?);
        memory.word(code).ok_or_else(tracing_denied)?;
        let elf = module.elf.as_ref().filter(|_| module.go.is_some()).ok_or_else(unknown)?;
        let (layout, all) =
            Layout::of(elf).zip(find_all_goroutines(elf, shift, memory)).ok_or_else(unknown)?;
        Ok(Self { memory, layout, all })
    }

    fn parse(&self, address: u64, g: &[u8]) -> Option<Goroutine> {
        let (Layout { syscall_sp, status, id, creator, turns }, word) =
            (self.layout, |offset| u64_at(g, offset));
        word(SAVED_SELF).filter(|itself| *itself == address)?;
        // The collector sets a high bit while it scans the stack.
        let (state, place) = match u32_at(g, status)? & 0xfff {
            1 => ("runnable", Some((SAVED_SP, SAVED_PC))),
            2 | 8 => ("running", None),
            3 => ("syscall", Some((syscall_sp, syscall_sp + 8))),
            4 | 9 | 10 => ("waiting", Some((SAVED_SP, SAVED_PC))),
            _ => return None,
        };
        let saved = place.and_then(|(sp, pc)| {
            let sp = word(sp)?;
            Some(Saved {
                pc: word(pc)?,
                sp,
                fp: word(syscall_sp - 8)?,
                depth: word(STACK_TOP)?.checked_sub(sp)?,
            })
        });
        let turns = turns.and_then(|offset| g.get(offset).copied());
        Some(Goroutine { address, id: word(id)?, state, creator: word(creator)?, turns, saved })
    }

    /// Those that have not ended, oldest first.
    fn goroutines(&self) -> Vec<Goroutine> {
        let [items, length] = self.memory.words(self.all).unwrap_or_default();
        let mut addresses = self.memory.run_of_words(items, length.min(MOST_GOROUTINES) as usize);
        addresses.sort_unstable();
        let (mut page, mut all) = (vec![0; PAGE_BYTES as usize + G_BYTES], Vec::new());
        for neighbours in addresses.chunk_by(|a, b| a / PAGE_BYTES == b / PAGE_BYTES) {
            let read = self.memory.read(neighbours[0], &mut page);
            all.extend(
                neighbours
                    .iter()
                    .filter_map(|g| self.parse(*g, page[..read].get((g - neighbours[0]) as usize..)?)),
            );
        }
        all.sort_unstable_by_key(|goroutine| goroutine.id);
        all
    }

    /// The addresses of the list, of each goroutine and of its stack.
    #[cfg(any(test, fuzzing))]
    pub(super) fn objects(&self) -> Vec<u64> {
        let each = self.goroutines().into_iter().flat_map(|it| [Some(it.address), it.saved.map(|it| it.sp)]);
        [Some(self.all), self.memory.word(self.all)].into_iter().chain(each).flatten().collect()
    }

    /// Copies its stack, unless it is running or has moved meanwhile.
    fn snapshot<'a>(&self, goroutine: &Goroutine, buffer: &'a mut Vec<u8>) -> Option<Snapshot<'a>> {
        let Saved { pc, sp, fp, depth } = goroutine.saved?;
        buffer.resize(depth.min(STACK_BYTES) as usize, 0);
        let length = self.memory.read(sp, buffer);
        self.parse(goroutine.address, &self.memory.bytes::<G_BYTES>(goroutine.address)?)
            .filter(|again| again == goroutine)?;
        Some(Snapshot {
            registers: Registers::of(&[], []).at(pc, sp, fp),
            stack: &buffer[..length],
            chain: &[],
        })
    }
}

/// The goroutines to read, each with the number that it stands for.
fn representatives(all: &[Goroutine]) -> Vec<(Goroutine, usize)> {
    let mut sorts: BTreeMap<_, Vec<Goroutine>> = BTreeMap::new();
    for one in all {
        sorts.entry((one.creator, one.saved.map(|saved| (saved.pc, saved.depth)))).or_default().push(*one);
    }
    let each = if all.len() <= MOST_READ {
        usize::MAX
    } else {
        (4 * MOST_READ / sorts.len()).clamp(1, READ_OF_EACH_SORT)
    };
    let groups = sorts.values().flat_map(|sort| sort.chunks(sort.len().div_ceil(each)));
    groups.map(|group| (group[0], group.len())).take(16 * MOST_READ).collect()
}

pub(crate) struct GoroutineSampler {
    process: Process,
    recorder: Recorder,
    scheduler: Scheduler,
    timeline: Timeline<Option<StackId>>,
    last: Vec<(Task, Option<StackId>)>,
    /// By id, as of the last look.
    known: HashMap<u64, (Goroutine, Option<StackId>)>,
}

impl GoroutineSampler {
    pub(crate) fn open(process: &Process) -> Result<Self, Limitation> {
        let mut recorder = Recorder::new(process)?;
        Ok(Self {
            process: process.clone(),
            scheduler: Scheduler::of(process, &mut recorder.space)?,
            recorder,
            timeline: Timeline::default(),
            last: Vec::new(),
            known: HashMap::default(),
        })
    }
}

impl Sampler for GoroutineSampler {
    fn sample(&mut self, by: &Window) -> Result<Sampled, Limitation> {
        let (Self { process, recorder, scheduler, timeline, last, known }, mut buffer) = (self, Vec::new());
        let is_new = timeline.record(by, || {
            let earlier = std::mem::take(known);
            let seen = representatives(&scheduler.goroutines()).into_iter().map(|(goroutine, count)| {
                let unmoved = earlier.get(&goroutine.id).filter(|(before, _)| *before == goroutine);
                let stack = unmoved.filter(|_| goroutine.turns.is_some()).map_or_else(
                    || {
                        recorder.stack_started_at(
                            goroutine.creator,
                            scheduler.snapshot(&goroutine, &mut buffer).as_ref(),
                        )
                    },
                    |(_, stack)| *stack,
                );
                known.insert(goroutine.id, (goroutine, stack));
                let wait = if goroutine.state.starts_with("run") { Wait::Nothing } else { Wait::Unknown };
                let span = Span {
                    count: count as u32,
                    ..Span::of(wait, goroutine.turns.map(|_| unmoved.is_none()))
                };
                (Task { state: goroutine.state.into(), ..Task::seen(goroutine.id, span) }, stack)
            });
            *last = seen.collect();
            process.is_alive().then(|| last.clone()).ok_or_else(|| denial::exited(process))
        })?;
        Ok(Sampled { is_new, ..recorder.dump(ProfileKind::Tasks, last, timeline, by) })
    }
}

/// The descriptors on which a Go program's `net/http` waits for plain connections. Nothing is sent to find them.
pub fn go_http_descriptors(process: &Process) -> Result<Vec<i32>, Limitation> {
    let mut space = AddressSpace::of(process);
    Ok(http_descriptors(&Scheduler::of(process, &mut space)?, &mut space))
}

pub(super) fn http_descriptors(scheduler: &Scheduler, space: &mut AddressSpace) -> Vec<i32> {
    let (mut unwinder, mut buffer) = (Unwinder::default(), Vec::new());
    let descriptor = |(goroutine, _): (Goroutine, usize)| {
        let snapshot = scheduler.snapshot(&goroutine, &mut buffer)?;
        let frames = unwinder.unwind(space, &snapshot).into_iter().filter_map(|location| {
            let module = space.module(location);
            module.go.as_ref()?.frames_at(module.elf.as_ref()?, location.address)
        });
        let frames: Vec<_> = frames.flatten().collect();
        // Another listener in between may speak TLS, or share its port with another protocol.
        let accepting = frames.iter().position(|frame| &*frame.function == "net.(*TCPListener).Accept")?;
        frames.get(accepting + 1).filter(|caller| &*caller.function == "net/http.(*Server).Serve")?;
        // On its stack is the address of the poller's record: a link, the descriptor, and soon after who waits.
        snapshot.stack.as_chunks().0.iter().take(128).find_map(|word| {
            let [_, descriptor, waiting @ ..] = scheduler.memory.words::<5>(u64::from_ne_bytes(*word))?;
            i32::try_from(descriptor).ok().filter(|it| *it > 0 && waiting.contains(&goroutine.address))
        })
    };
    representatives(&scheduler.goroutines()).into_iter().filter_map(descriptor).collect()
}
