//! One pass over a Python heap: its large containers, its code objects, and how many objects each type has.

use std::collections::HashMap;

use monitor_host::{Memory, Process};
use monitor_model::{Code, Limitation, Window};

use super::interpreter::{symbols, unsupported};
use super::layout::{LIVING, Layout, TYPE};
use crate::runtimes::Request;

const TYPE_NAME: u64 = 24;
const TYPE_FLAGS: u64 = 168;
const TYPE_BASE: u64 = 256;
const IS_LIST: u64 = 1 << 25;
const IS_DICT: u64 = 1 << 29;
const IS_TYPE: u64 = 1 << 31;
const SIZES: std::ops::Range<u64> = 32..1 << 32;
const MOST_CANDIDATES: usize = 400_000;
const MOST_CONTAINERS: usize = 20_000;
const MOST_CODES: usize = 400_000;

#[derive(Clone, Debug)]
pub(super) struct Class {
    pub(super) name: String,
    /// For a container, where in its objects their number of entries is.
    size_at: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Container {
    pub(super) address: u64,
    pub(super) class: u64,
    /// The address of its number of entries.
    pub(super) size_word: u64,
}

#[derive(Debug, Default)]
pub(super) struct Census {
    pub(super) containers: Vec<Container>,
    pub(super) codes: Vec<u64>,
    /// By type. It is empty if the heap was too large to go through.
    pub(super) counts: HashMap<u64, u64>,
}

/// With the addresses of the types `type`, `code` and `str`.
pub(super) fn heap_layout(request: &Request<'_>) -> Result<(Layout, [u64; 3]), Limitation> {
    let (minor, types) = symbols(request, ["PyType_Type", "PyCode_Type", "PyUnicode_Type"])?;
    let unknown = || {
        unsupported(format!(
            "the heap of its Python 3.{minor} cannot be read: monitor knows that of {}",
            Layout::KNOWN
        ))
    };
    Ok((Layout::of(minor).filter(|_| types[0] > 0).ok_or_else(unknown)?, types))
}

pub(super) struct Classes {
    memory: Memory,
    /// The address of `type`.
    root: u64,
    /// What each word that stood where a type would has turned out to be.
    known: HashMap<u64, Option<Class>>,
}

impl Classes {
    pub(super) fn of(process: &Process, root: u64) -> Self {
        Self { memory: process.memory(), root, known: HashMap::new() }
    }

    pub(super) fn get(&mut self, address: u64) -> Option<&Class> {
        if self.known.len() > MOST_CANDIDATES {
            self.known.retain(|_, class| class.is_some());
        }
        let (memory, root) = (self.memory, self.root);
        self.known.entry(address).or_insert_with(|| Self::read(memory, root, address)).as_ref()
    }

    fn read(memory: Memory, root: u64, address: u64) -> Option<Class> {
        let word = |object: u64, offset| memory.word(object.checked_add(offset)?);
        let meta = word(address, TYPE)?;
        (meta == root || (word(meta, TYPE)? == root && word(meta, TYPE_FLAGS)? & IS_TYPE != 0))
            .then_some(())?;
        let name_of = |class| {
            let mut letters = [0; 80];
            let length = memory.read(word(class, TYPE_NAME)?, &mut letters);
            String::from_utf8(letters[..length].split(|letter| *letter == 0).next()?.into())
                .ok()
                .filter(|name| !name.is_empty())
        };
        let bases =
            std::iter::successors(Some(address), |class| word(*class, TYPE_BASE).filter(|base| *base > 0));
        let size_at = match word(address, TYPE_FLAGS)? & (IS_LIST | IS_DICT) {
            0 => bases.take(8).find_map(|class| match &*name_of(class)? {
                "collections.deque" => Some(16),
                "set" => Some(24),
                _ => None,
            }),
            _ => Some(16),
        };
        Some(Class { name: name_of(address)?, size_at })
    }

    /// Goes through as much of the heap as `patience` allows.
    pub(super) fn census(
        &mut self,
        process: &Process,
        code_type: u64,
        patience: &Window,
    ) -> Result<Census, Limitation> {
        let (mut census, mut sized) = (Census::default(), Vec::new());
        let searched = process.search_heap(patience, |start, words| {
            for index in (0..words.len().saturating_sub(1)).step_by(2) {
                let word =
                    |offset: usize| words.get(index + offset).map_or(0, |word| u64::from_ne_bytes(*word));
                let (address, class) = (start + 8 * index as u64, word(1));
                if !LIVING.contains(&word(0)) || class % 8 != 0 || !(1 << 20..1 << 48).contains(&class) {
                    continue;
                }
                let Some(size_at) = self.get(class).map(|class| class.size_at) else { continue };
                *census.counts.entry(class).or_default() += 1;
                census
                    .codes
                    .extend((class == code_type && census.codes.len() < MOST_CODES).then_some(address));
                if let Some(offset) = size_at.filter(|offset| SIZES.contains(&word(*offset as usize / 8))) {
                    sized.push((
                        word(offset as usize / 8),
                        Container { address, class, size_word: address + offset },
                    ));
                }
            }
            if sized.len() > 2 * MOST_CONTAINERS {
                sized.sort_unstable_by_key(|(size, _)| std::cmp::Reverse(*size));
                sized.truncate(MOST_CONTAINERS);
            }
        });
        match searched {
            Err(error) if error.kind() == std::io::ErrorKind::TimedOut => census.counts.clear(),
            searched => searched.map_err(|error| {
                Limitation::new(
                    Code::ProfilerFailed,
                    format!("its heap could not be searched: {error}"),
                    "run it again",
                )
            })?,
        }
        Ok(Census { containers: sized.into_iter().map(|(_, container)| container).collect(), ..census })
    }
}
