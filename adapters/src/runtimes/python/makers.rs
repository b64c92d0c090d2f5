//! The Python lines that open descriptors or start threads, from breakpoints in the C library.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use monitor_model::{Chunk, Frame, Limitation, ProfileBuilder, Window};
use monitor_sampler::{Held, Made};

use super::callers;
use super::census::{Classes, heap_layout};
use super::code::{Bytecodes, Codes, INTERPRETER};
use super::layout::Layout;
use super::sources::{Sources, is_library};
use crate::runtimes::native::following;
use crate::runtimes::{Opened, Probe, Request};

const SEARCH_TIME: Duration = Duration::from_secs(3);
const MOST_PLACES: usize = 1000;
const MAKING: [&str; 7] = ["open", "socket", "connect", "accept", "pipe", "dup", "thread("];
/// Callers are sought this many times in all.
const MOST_SEARCHES: usize = 6;

/// The instructions that a call's callers had kept, as code and offset, from the innermost outwards.
type Places = Arc<[(u64, u64)]>;

struct Makers<'a> {
    request: &'a Request<'a>,
    made: Made,
    held: Held<Option<Places>>,
    layout: Layout,
    bytecodes: Bytecodes,
    codes: Codes<'a>,
    sources: Sources,
    /// By the innermost place, all the values of its latest call, and the callers that were found with them.
    values: HashMap<(u64, u64), Vec<u64>>,
    callers: HashMap<(u64, u64), Vec<Frame>>,
    searches: usize,
}

pub(super) fn open<'a>(request: &'a Request<'a>, made: Made) -> Opened<'a> {
    let (process, (layout, [root, code, _])) = (request.process, heap_layout(request)?);
    request.touched.add(following(made));
    let census = Classes::of(process, root).census(process, code, &request.run.dependant(SEARCH_TIME))?;
    let (codes, held) = (Codes::of(process, layout, code), Held::open(process, made, request.run)?);
    let (bytecodes, sources) = (codes.bytecodes(&census.codes), Sources::of(process));
    let (values, callers) = Default::default();
    Ok(Box::new(Makers {
        request,
        made,
        held,
        layout,
        bytecodes,
        codes,
        sources,
        values,
        callers,
        searches: 0,
    }))
}

impl Probe for Makers<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        let held = self.held.by_values(by, INTERPRETER, |values| {
            let places: Places =
                values.iter().filter_map(|value| self.bytecodes.place_of(*value)).take(32).collect();
            let innermost = *places.first()?;
            if self.values.len() < MOST_PLACES {
                self.values.insert(innermost, values);
            }
            Some(places)
        })?;
        let mut counts = HashMap::<Option<Places>, (f64, u64)>::new();
        for (places, amount) in held {
            let (all, samples) = counts.entry(places).or_default();
            (*all, *samples) = (*all + amount, *samples + 1);
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
        let (kind, unit) = self.made.measure();
        let mut builder = ProfileBuilder::new(kind, unit);
        for (places, (amount, samples)) in counts {
            let frames = places.and_then(|places| self.stack_of(&places));
            let stack = builder.stack_of(frames.unwrap_or_else(|| vec![Frame::named(Frame::UNKNOWN)]));
            builder.add(stack, amount, samples);
        }
        let mut profile = builder.finish();
        profile.duration = Some(self.held.age());
        Ok(Chunk::of(profile))
    }
}

impl Makers<'_> {
    /// A frame of the interpreter holds several instructions, so a caller must name its callee in the source.
    fn stack_of(&mut self, places: &[(u64, u64)]) -> Option<Vec<Frame>> {
        let Self { request, codes, sources, .. } = self;
        let (&first, outer) = places.split_first()?;
        let mut makes = |(code, offset): &&(u64, u64)| {
            let line = codes
                .frame(*code, *offset)
                .and_then(|frame| sources.lines_to(&frame).pop().map(str::to_lowercase));
            line.is_some_and(|line| MAKING.iter().any(|word| line.contains(word)))
        };
        // From 3.11 on, one frame of the interpreter runs many functions, and may keep an instruction of an earlier one.
        let innermost =
            *places.iter().take(3).find(|it| self.layout.inline.is_some() && makes(it)).unwrap_or(&first);
        let mut stack = vec![codes.frame(innermost.0, innermost.1)?];
        let Some(inline) = self.layout.inline else {
            for frame in outer.iter().filter_map(|(code, offset)| codes.frame(*code, *offset)) {
                if sources.calls(&frame, &stack[0]) {
                    stack.insert(0, frame);
                }
            }
            return Some(stack);
        };
        // From 3.11 on, calls between Python functions leave nothing on the C stack.
        if is_library(&stack[0]) && !self.callers.contains_key(&innermost) && self.searches < MOST_SEARCHES {
            self.searches += 1;
            let is_sound = |callers: &[Frame]| sources.leads_to(callers, &stack[0]);
            let (values, memory) = (self.values.get(&first)?, request.process.memory());
            let found = callers::by_copying(innermost, values, memory, inline, codes, request.run, is_sound);
            self.callers.extend(found.map(|callers| (innermost, callers)));
        }
        Some([self.callers.get(&innermost).cloned().unwrap_or_default(), stack].concat())
    }
}
