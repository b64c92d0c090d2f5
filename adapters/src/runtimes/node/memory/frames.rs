//! The JavaScript functions in a frame of V8's: interpreted, baseline or optimised, with those that were inlined.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use monitor_sampler::RawFrame;

use super::heap::{Heap, Object, small_integer};
use super::layout::Layout;
use super::positions::{Position, Positions, bytecode_offset};
use super::script::Script;
use crate::runtimes::reading::{Cache, Image};

/// Instructions start at a multiple of this.
const ALIGNMENT: u64 = 32;
const LARGEST_CODE: u64 = 1 << 20;
const MOST_KNOWN: usize = 20_000;
const DEEPEST_INLINING: usize = 64;
/// Below the frame pointer.
const CONTEXT: u64 = 8;
const FUNCTION: u64 = 16;
const BYTECODE: u64 = 32;
const BYTECODE_OFFSET: u64 = 40;
const FRAME_POINTER: usize = if cfg!(target_arch = "x86_64") { 6 } else { 29 };

pub(super) struct Function {
    pub(super) name: String,
    /// A built-in has none.
    pub(super) script: Option<Rc<Script>>,
    pub(super) start: Option<u64>,
}

/// A function, and the offset in its script that it is at.
pub(super) type Call = (Rc<Function>, Option<u64>);

pub(super) struct Frames {
    heap: Heap,
    /// See [`Positions::flag_bits`].
    flag_bits: Option<u32>,
    /// Where holders of instructions are, by their first instruction, and how far each is known to reach.
    holders: BTreeMap<u64, (Object, u64)>,
    /// By the object and its name, which tells it from another that has taken its place.
    functions: Cache<(u64, u64), Rc<Function>>,
    scripts: HashMap<(u64, String), Rc<Script>>,
    /// The function of each bytecode. A closure is soon gone, and these two stay.
    owners: Cache<u64, Object>,
    positions: Cache<(u64, u64), Rc<Positions>>,
}

impl Frames {
    pub(super) fn of(image: Rc<dyn Image>) -> Option<Self> {
        let (holders, functions, scripts, owners, positions) = Default::default();
        let heap = Heap { layout: Layout::of(&*image)?, image };
        Some(Self { heap, flag_bits: None, holders, functions, scripts, owners, positions })
    }

    /// Innermost first.
    pub(super) fn calls(&mut self, frame: &RawFrame<'_>) -> Option<Vec<Call>> {
        let pc = frame.at[0].checked_sub(u64::from(!frame.is_innermost))?;
        match frame.is_generated.then(|| self.code_at(pc)).flatten() {
            Some((code, start)) => self.compiled(code, pc - start, frame),
            // A bytecode's handler and most other built-ins run in their caller's frame.
            None if frame.is_innermost => None,
            None => self
                .interpreted(frame)
                .or_else(|| self.built_in(frame))
                .map(|call| vec![call])
                .or((!frame.is_generated).then(Vec::new)),
        }
    }

    /// The code that holds an instruction, and its first.
    fn code_at(&mut self, pc: u64) -> Option<(Object, u64)> {
        let (heap, layout) = (&self.heap, &self.heap.layout);
        let known = self.holders.range(..=pc).next_back().map(|(start, known)| (*start, *known));
        let known =
            known.filter(|(_, (holder, end))| pc <= *end && heap.object(holder.at | 1) == Some(*holder));
        let (start, holder) =
            known.map(|(start, (holder, _))| (start, holder)).or_else(|| self.search(pc))?;
        if self.holders.len() >= MOST_KNOWN {
            self.holders.clear();
        }
        self.holders.insert(start, (holder, known.map_or(pc, |(_, (_, end))| end)));
        let is_code = holder.kind == layout.types.code;
        Some((if is_code { holder } else { heap.field_of_kind(holder, 8, layout.types.code)? }, start))
    }

    /// The function's own code may not be what runs, so the header is sought before the instruction.
    fn search(&self, pc: u64) -> Option<(u64, Object)> {
        const STEP: u64 = 4096;
        let (heap, header) = (&self.heap, self.heap.layout.instructions_start);
        let (kind, mut last) = (heap.layout.types.instructions, (pc - pc % ALIGNMENT).checked_sub(header)?);
        while pc - last < LARGEST_CODE {
            let first = last - last % STEP + last % ALIGNMENT;
            let words = heap.image.words(first, 0, (last - first) as usize / 8 + 1);
            let mut candidates = words.iter().step_by(ALIGNMENT as usize / 8);
            if let Some(index) = candidates.rposition(|word| heap.kind_by(*word) == Some(kind)) {
                let at = first + index as u64 * ALIGNMENT;
                return Some((at + header, Object { at, kind }));
            }
            last = first.checked_sub(ALIGNMENT).filter(|_| !words.is_empty())?;
        }
        None
    }

    fn compiled(&mut self, code: Object, offset: u64, frame: &RawFrame<'_>) -> Option<Vec<Call>> {
        let (heap, layout) = (&self.heap, &self.heap.layout);
        let (data, table) = (heap.field(code, layout.code_data), heap.field(code, layout.code_data + 8));
        if let Some(bytecode) = data.and_then(|data| heap.bytecode_in(data)) {
            let bytes = heap.image.bytes(
                bytecode.at,
                layout.bytecode_start,
                heap.length(bytecode)?,
                LARGEST_CODE as usize,
            )?;
            let offset = bytecode_offset(&heap.bytes(table?)?, offset, &bytes, &layout.bytecode_sizes);
            return Some(vec![self.in_bytecode(bytecode, offset, frame)?]);
        }
        let Some(data) =
            data.filter(|data| layout.types.arrays.contains(&data.kind) && heap.length(*data) > Some(0))
        else {
            // Code in the heap that comes from no script is a copy of the interpreter's entry, or a regular expression.
            table.is_none_or(|table| heap.bytes(table).is_none_or(|it| it.is_empty())).then_some(())?;
            let matching = || Function { name: super::MATCHING.into(), script: None, start: None };
            return Some(vec![self.interpreted(frame).unwrap_or_else(|| (Rc::new(matching()), None))]);
        };
        let outer = heap.element(data, layout.inlinings_index - 1)?;
        let outer =
            if Some(outer.kind) == layout.types.shared_wrapper { heap.field(outer, 8)? } else { outer };
        let (literals, inlinings) =
            (heap.element(data, layout.literals_index)?, heap.element(data, layout.inlinings_index)?);
        let (outer, mut calls) = (self.function(outer)?, Vec::new());
        let mut position = table.and_then(|table| self.positions(table)?.at(offset));
        while let Some(Position { offset, inlining: Some(inlining) }) = position {
            // The position of the call, and which literal is the function that it called.
            let entry = (16 * inlining < self.heap.length(inlinings)?)
                .then(|| self.heap.image.words(inlinings.at, 16 + 16 * inlining, 2))?;
            let function = match u32::try_from(*entry.get(1)? as i32) {
                Ok(literal) => self.function(self.heap.element(literals, literal.into())?)?,
                Err(_) => Rc::clone(&outer),
            };
            calls.push((function, offset));
            position = (calls.len() < DEEPEST_INLINING).then(|| Position::of(entry[0]));
        }
        calls.push((outer, position.and_then(|position| position.offset)));
        Some(calls)
    }

    fn interpreted(&mut self, frame: &RawFrame<'_>) -> Option<Call> {
        let (layout, slot) = (&self.heap.layout, |below| frame.slot(frame.at[2].checked_sub(below)?));
        slot(CONTEXT).filter(|context| context & 1 == 1)?;
        let (word, saved) = (slot(BYTECODE)?, small_integer(slot(BYTECODE_OFFSET)?)?);
        let bytecode = self.heap.object(word).filter(|it| it.kind == layout.types.bytecode)?;
        // The frame has the offset only as of its last call.
        let [running, offset] = layout.bytecode_registers.map(|number| frame.registers.get(number).copied());
        let is_running = running == Some(word) && frame.registers.get(FRAME_POINTER) == Some(&frame.at[2]);
        let length = self.heap.length(bytecode)?;
        let within =
            |offset: u64| offset.checked_add(1)?.checked_sub(layout.bytecode_start).filter(|it| *it < length);
        let offset = offset.filter(|_| is_running).and_then(within).or_else(|| within(saved as u64));
        self.in_bytecode(bytecode, offset, frame)
    }

    fn in_bytecode(&mut self, bytecode: Object, offset: Option<u64>, frame: &RawFrame<'_>) -> Option<Call> {
        let owns_it = |shared: &Object| self.heap.bytecode(*shared) == Some(bytecode);
        let shared = self
            .owners
            .get(&bytecode.at)
            .filter(owns_it)
            .or_else(|| shared_of(&self.heap, frame).filter(owns_it))?;
        self.owners.keep(bytecode.at, shared);
        let function = self.function(shared)?;
        let table = self.heap.field(bytecode, self.heap.layout.bytecode_positions);
        Some((function, offset.and_then(|offset| self.positions(table?)?.at(offset)?.offset)))
    }

    /// One that was called as a function, such as `sort`.
    fn built_in(&mut self, frame: &RawFrame<'_>) -> Option<Call> {
        let function = self.function(shared_of(&self.heap, frame)?)?;
        (function.script.is_none() && !function.name.is_empty()).then_some((function, None))
    }

    fn positions(&mut self, table: Object) -> Option<Rc<Positions>> {
        let (heap, flag_bits) = (&self.heap, self.flag_bits?);
        let read = || Some(Rc::new(Positions::decode(&heap.bytes(table)?, flag_bits)));
        self.positions.get_or_read((table.at, heap.length(table)?), read)
    }

    fn function(&mut self, shared: Object) -> Option<Rc<Function>> {
        let Self { heap, functions, scripts, flag_bits, .. } = self;
        (shared.kind == heap.layout.types.shared).then_some(())?;
        functions.get_or_read((shared.at, heap.image.word(shared.at, heap.layout.shared_name)?), || {
            *flag_bits = flag_bits.or_else(|| {
                let bytecode = heap.bytecode(shared)?;
                Positions::flag_bits(
                    &heap.bytes(heap.field(bytecode, heap.layout.bytecode_positions)?)?,
                    heap.length(bytecode)?,
                )
            });
            if scripts.len() >= MOST_KNOWN {
                scripts.clear();
            }
            let script = heap.script(shared).map(|script| {
                let url = heap.field(script, 16).and_then(|name| heap.name(name)).unwrap_or_default();
                Rc::clone(
                    scripts
                        .entry((script.at, url.clone()))
                        .or_insert_with(|| Rc::new(Script::read(heap, script, url))),
                )
            });
            let (name, start) = heap.declaration(shared)?;
            Some(Rc::new(Function { name, script, start }))
        })
    }
}

/// What the function of a frame has in common with its other closures.
fn shared_of(heap: &Heap, frame: &RawFrame<'_>) -> Option<Object> {
    /// The constructors of classes, arrays and the like have the types that follow.
    const FUNCTION_TYPES: u16 = 17;
    let slot = |below| frame.slot(frame.at[2].checked_sub(below)?);
    slot(CONTEXT).filter(|context| context & 1 == 1)?;
    let function = heap
        .object(slot(FUNCTION)?)
        .filter(|it| it.kind.wrapping_sub(heap.layout.types.function) < FUNCTION_TYPES)?;
    heap.field_of_kind(function, heap.layout.function_shared, heap.layout.types.shared)
}
