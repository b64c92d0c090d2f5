//! V8's objects. Each is checked for its type before it is read, since it may have moved since the sample.

use std::rc::Rc;

use super::layout::Layout;
use crate::runtimes::reading::{Image, is_address};

const LONGEST_NAME: usize = 1024;
const LARGEST_TABLE: usize = 4 << 20;
const MOST_PIECES: usize = 4096;
/// From this many, a scope keeps the names of its variables in a table of their own.
const MOST_INLINE_NAMES: u64 = 75;

pub(super) struct Heap {
    pub(super) image: Rc<dyn Image>,
    pub(super) layout: Layout,
}

/// An object's address, without its tag, and its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Object {
    pub(super) at: u64,
    pub(super) kind: u16,
}

pub(super) fn small_integer(word: u64) -> Option<i64> {
    (word as u32 == 0).then_some(word as i64 >> 32)
}

impl Heap {
    /// What a tagged word refers to, strongly or weakly.
    pub(super) fn object(&self, word: u64) -> Option<Object> {
        let mut at = Some(word & !3).filter(|at| word & 1 == 1 && at % 8 == 0 && is_address(*at))?;
        let mut map = self.image.pointer(at, 0)?;
        // The collector leaves the new address in place of the map.
        if map & 1 == 0 {
            (at, map) = (map, self.image.pointer(map, 0)?);
        }
        Some(Object { at, kind: self.kind_by(map)? })
    }

    /// The type of the objects that have this map.
    pub(super) fn kind_by(&self, map: u64) -> Option<u16> {
        (map % 8 == 1 && is_address(map)).then(|| self.image.u16(map - 1, 12))?
    }

    pub(super) fn field(&self, object: Object, offset: u64) -> Option<Object> {
        self.object(self.image.word(object.at, offset)?)
    }

    pub(super) fn field_of_kind(&self, object: Object, offset: u64, kind: u16) -> Option<Object> {
        self.field(object, offset).filter(|field| field.kind == kind)
    }

    /// Of an array of any sort. Later V8s store it untagged.
    pub(super) fn length(&self, array: Object) -> Option<u64> {
        let word = self.image.word(array.at, 8)?;
        small_integer(word).map_or(Some(u64::from(word as u32)), |length| length.try_into().ok())
    }

    pub(super) fn element(&self, array: Object, index: u64) -> Option<Object> {
        (index < self.length(array)?).then(|| self.field(array, 16 + 8 * index))?
    }

    pub(super) fn bytes(&self, array: Object) -> Option<Vec<u8>> {
        self.layout.types.byte_arrays.contains(&array.kind).then_some(())?;
        self.image.bytes(array.at, 16, self.length(array)?, LARGEST_TABLE)
    }

    fn is_string(&self, object: Object) -> bool {
        object.kind < self.layout.types.first_non_string
    }

    /// Hands over a string's characters piece by piece, with the bytes of each, unless it has more than `most`.
    pub(super) fn characters(
        &self,
        string: Object,
        most: usize,
        mut each: impl FnMut(&[u8], usize),
    ) -> Option<()> {
        const CHUNK: u64 = 1 << 20;
        let length_of = |string: Object| self.image.u32(string.at, 12).map(u64::from);
        let mut pieces = vec![(string, 0, length_of(string).filter(|length| *length <= most as u64)?)];
        for _ in 0..MOST_PIECES {
            let Some((piece, from, count)) = pieces.pop() else { return Some(()) };
            self.is_string(piece).then_some(())?;
            let width = if piece.kind & 8 == 0 { 2 } else { 1 };
            let start = match piece.kind & 7 {
                0 => piece.at + 16,
                2 if piece.kind & 16 == 0 => self.image.pointer(piece.at, 24)?,
                1 => {
                    let (first, second) = (self.field(piece, 16)?, self.field(piece, 24)?);
                    let split = length_of(first)?;
                    let in_first = split.saturating_sub(from).min(count);
                    pieces.extend(
                        [(second, from.saturating_sub(split), count - in_first), (first, from, in_first)]
                            .into_iter()
                            .filter(|it| it.2 > 0),
                    );
                    continue;
                }
                3 => {
                    let offset = u32::try_from(small_integer(self.image.word(piece.at, 24)?)?).ok()?;
                    pieces.push((self.field(piece, 16)?, from + u64::from(offset), count));
                    continue;
                }
                5 => {
                    pieces.push((self.field(piece, 16)?, from, count));
                    continue;
                }
                _ => return None,
            };
            for done in (0..count).step_by(CHUNK as usize) {
                let length = (count - done).min(CHUNK) * width;
                each(&self.image.bytes(start, (from + done) * width, length, usize::MAX)?, width as usize);
            }
        }
        None
    }

    pub(super) fn name(&self, string: Object) -> Option<String> {
        let mut units = Vec::new();
        self.characters(string, LONGEST_NAME, |bytes, width| {
            units.extend(bytes.chunks_exact(width).map(unit))
        })?;
        Some(String::from_utf16_lossy(&units))
    }

    /// A function's name, as the inspector gives it, and where in its script it starts.
    pub(super) fn declaration(&self, shared: Object) -> Option<(String, Option<u64>)> {
        let scope = self.field(shared, self.layout.shared_name);
        let Some(scope) = scope.filter(|it| it.kind == self.layout.types.scope) else {
            return Some((scope.and_then(|name| self.name(name)).unwrap_or_default(), None));
        };
        let (first, header) = (self.layout.scope_variables as u64, self.image.words(scope.at, 8, 4));
        let count = u32::try_from(small_integer(*header.get(2)?)?).ok().map(u64::from)?;
        let variables = if count < MOST_INLINE_NAMES { 2 * count } else { 1 + count };
        // The name or none, its slot, the name that was inferred, and before V8 12.5 the start.
        let rest = self.image.words(scope.at, 8 * (1 + first + variables), 4);
        let text =
            |word: &u64| self.object(*word).filter(|it| self.is_string(*it)).and_then(|it| self.name(it));
        let [name, slot, inferred, start] = rest.first_chunk()?;
        let is_function =
            small_integer(*slot).is_some() && inferred & 1 == 1 && (*name == 0 || text(name).is_some());
        if !is_function {
            return Some((String::new(), Some(0)));
        }
        let name = text(name).filter(|name| !name.is_empty()).or_else(|| text(inferred));
        let start = small_integer(if first > 3 { *header.get(3)? } else { *start });
        Some((name.unwrap_or_default(), start.and_then(|start| start.try_into().ok())))
    }

    pub(super) fn script(&self, shared: Object) -> Option<Object> {
        let (types, found) = (&self.layout.types, self.field(shared, self.layout.shared_script)?);
        let script = if found.kind == types.debug_info { self.field(found, 24)? } else { found };
        Some(script).filter(|script| script.kind == types.script)
    }

    /// A function keeps it in its baseline code, once it has that.
    pub(super) fn bytecode(&self, shared: Object) -> Option<Object> {
        let data = self.field(shared, 8)?;
        let is_code = data.kind == self.layout.types.code;
        self.bytecode_in(if is_code { self.field(data, self.layout.code_data)? } else { data })
    }

    /// With `--interpreted-frames-native-stack`, it is kept beside the function's own copy of the interpreter's entry.
    pub(super) fn bytecode_in(&self, data: Object) -> Option<Object> {
        let types = &self.layout.types;
        if data.kind == types.bytecode {
            return Some(data);
        }
        (!types.arrays.contains(&data.kind)).then(|| self.field_of_kind(data, 8, types.bytecode))?
    }
}

/// One character of a string, from its one or two bytes.
pub(super) fn unit(bytes: &[u8]) -> u16 {
    bytes.iter().rev().fold(0, |unit, byte| unit << 8 | u16::from(*byte))
}
