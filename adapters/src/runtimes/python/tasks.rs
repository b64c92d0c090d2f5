//! Where each asyncio task and each greenlet is, read from the heap.

use std::collections::HashMap;
use std::time::Duration;

use monitor_model::{Chunk, Code, Limitation, Span, Task, Timeline, Wait};

use super::code::Codes;
use super::interpreter::{symbols, unsupported};
use super::layout::{LIVING, Layout, TYPE};
use super::locks;
use super::sources::Sources;
use super::suspended::{Heap, Place, Suspended, TYPES};
use crate::runtimes::stacks::Stack;
use crate::runtimes::{Opened, Request, taking};

const SEARCH_TIME: Duration = Duration::from_secs(3);
const MOST_FOUND: usize = 500_000;
const MOST_STACKS: usize = 5000;

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let (process, (minor, types)) = (request.process, symbols(request, TYPES)?);
    let [code_type, frame_type, coroutine_type, generator, async_generator, sender, wrapper] = types;
    let unknown = || {
        unsupported(format!(
            "the tasks of its Python 3.{minor} cannot be read: monitor knows those of {}",
            Layout::KNOWN
        ))
    };
    let layout = Layout::of(minor).filter(|_| coroutine_type > 0).ok_or_else(unknown)?;
    let heap = Heap {
        memory: process.memory(),
        layout,
        frame_type,
        coroutine_type,
        generator_types: [generator, async_generator],
        wrapper_types: [sender, wrapper],
    };
    let has_greenlets = process.libraries().iter().any(|path| path.to_string_lossy().contains("/_greenlet."));
    let (mut codes, mut sources) = (Codes::of(process, layout, code_type), Sources::of(process));
    let (mut timeline, mut known) =
        (Timeline::default(), HashMap::<Vec<Place>, (Stack, Option<String>, bool)>::new());
    request.touched.add("searched its heap for suspended tasks, without stopping it");
    taking(move |by| {
        timeline.record(by, || {
            let [coroutines, frames] = search(request, &heap, has_greenlets)?;
            let patience = request.run.dependant(SEARCH_TIME);
            let all =
                [heap.chains(&coroutines, &patience), heap.greenlets(&frames, &codes, &patience)].concat();
            if !patience.is_open() {
                return Err(unsearched(request, &"it has too many"));
            }
            if known.len() > MOST_STACKS {
                known.clear();
            }
            let seen = all.into_iter().map(|Suspended { id, count, frames }| {
                let (stack, lock, is_exclusive) =
                    known.entry(heap.places(&frames)).or_insert_with_key(|places| {
                        let stack: Stack =
                            places.iter().filter_map(|(code, offset)| codes.frame(*code, *offset)).collect();
                        // A lock that is written in C has no frame, so only the line tells.
                        let lines = stack.last().map(|top| sources.lines_to(top)).unwrap_or_default();
                        let lock = lines.last().and_then(|line| locks::taken_at(line, false));
                        let is_exclusive = lock.is_some() && locks::is_exclusive(&lines);
                        (stack, lock.map(|lock| locks::described(Some(&lock))), is_exclusive)
                    });
                let state = if *is_exclusive { Task::BLOCKED } else { "" }.into();
                let span = Span { count, ..Span::of(Wait::Unknown, None) };
                (Task { state, waits_for: lock.clone(), ..Task::seen(id, span) }, stack.clone())
            });
            Ok::<_, Limitation>(seen.collect())
        })?;
        Ok(Chunk { timeline: Some(timeline.profile(|stack: &Stack| stack.to_vec())), ..Chunk::default() })
    })
}

/// The coroutines, and the frame objects if they are wanted.
fn search(request: &Request<'_>, heap: &Heap, wants_frames: bool) -> Result<[Vec<u64>; 2], Limitation> {
    let mut found = [Vec::new(), Vec::new()];
    let wanted = [heap.coroutine_type, if wants_frames { heap.frame_type } else { heap.coroutine_type }]
        .map(u64::to_ne_bytes);
    let searched = request.process.search_heap(&request.run.dependant(SEARCH_TIME), |start, words| {
        for (address, object) in (start..).step_by(2 * TYPE as usize).zip(words.as_chunks::<2>().0) {
            if let Some(list) =
                wanted.iter().position(|class| *class == object[1]).map(|sort| &mut found[sort])
                && LIVING.contains(&u64::from_ne_bytes(object[0]))
                && list.len() < MOST_FOUND
            {
                list.push(address);
            }
        }
    });
    searched.map(|()| found).map_err(|error| unsearched(request, &error))
}

fn unsearched(request: &Request<'_>, why: &dyn std::fmt::Display) -> Limitation {
    let message = format!("its heap could not be searched for tasks: {why}");
    request.run.cut_by().map_or_else(
        || Limitation::new(Code::ProfilerFailed, message, "run it again; a heap of several GB is too large"),
        |cut| cut.limitation(request.run.elapsed()),
    )
}
