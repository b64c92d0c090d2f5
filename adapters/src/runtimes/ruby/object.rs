//! Ruby's strings and arrays, and the names behind its ids.

use crate::runtimes::reading::{Image, is_address};

const TYPE_MASK: u64 = 0x1f;
const STRING: u64 = 5;
const ARRAY: u64 = 7;
const DATA: u64 = 12;
/// Of a string, that its bytes lie elsewhere. Of an array, that its elements do not.
const FIRST_USER_FLAG: u64 = 1 << 13;
/// Ids come in lists of so many.
const IDS_IN_A_LIST: u64 = 512;
/// Operators and keywords are their own numbers. Any other id has four bits below its number.
const LAST_PLAIN_ID: u64 = 171;
const MOST_GLOBALS: usize = 1 << 17;

#[derive(Clone, Copy)]
pub(super) struct Objects<'a> {
    pub(super) image: &'a dyn Image,
    /// Such as (3, 4).
    pub(super) version: (u32, u32),
}

impl Objects<'_> {
    fn flags_if(self, object: u64, kind: u64) -> Option<u64> {
        (is_address(object) && object.is_multiple_of(8))
            .then(|| self.image.word(object, 0))?
            .filter(|flags| flags & TYPE_MASK == kind)
    }

    pub(super) fn text(self, string: u64) -> Option<String> {
        let (flags, image) = (self.flags_if(string, STRING)?, self.image);
        match flags & FIRST_USER_FLAG {
            0 if self.version < (3, 2) => image.name(string, 16, flags >> 14 & 31),
            0 => image.name(string, 24, image.word(string, 16)?),
            _ => image.name(image.pointer(string, 24)?, 0, image.word(string, 16)?),
        }
    }

    pub(super) fn element(self, array: u64, index: u64) -> Option<u64> {
        match self.flags_if(array, ARRAY)? & FIRST_USER_FLAG {
            0 => (index < self.image.word(array, 16)?)
                .then(|| self.image.word(self.image.pointer(array, 32)?, 8 * index))?,
            _ => self.image.word(array, 16 + 8 * index),
        }
    }

    /// The table of ids has no symbol. It is the variable by which the id of `+` has that name.
    pub(super) fn find_ids(self) -> Option<u64> {
        self.image.globals().into_iter().find_map(|range| {
            let words = self.image.words(
                range.start,
                0,
                MOST_GLOBALS.min(range.end.saturating_sub(range.start) as usize / 8),
            );
            let is_it = |word: &u64| self.name_in(*word, b'+'.into()).as_deref() == Some("+");
            range.start.checked_add(8 * words.iter().position(is_it)? as u64)
        })
    }

    /// `ids` is the address of that variable.
    pub(super) fn name_of(self, ids: u64, id: u64) -> Option<String> {
        self.name_in(self.image.word(ids, 0)?, if id > LAST_PLAIN_ID { id >> 4 } else { id })
    }

    /// Each entry of a list is a name and its symbol.
    fn name_in(self, lists: u64, number: u64) -> Option<String> {
        let (list, place) = (self.element(lists, number / IDS_IN_A_LIST)?, number % IDS_IN_A_LIST);
        if self.flags_if(list, DATA).is_none() {
            return self.text(self.element(list, 2 * place)?);
        }
        // From Ruby 4 on it wraps a C array, which begins with its size and its capacity.
        let entry = self.image.words(self.image.pointer(list, 32)?, 16 + 16 * place, 2);
        entry.into_iter().find_map(|word| self.text(word))
    }
}
