//! The address ranges of a compilation unit's functions, and of the calls inlined into one of them.

use gimli::{Abbreviation, AttributeValue, EntriesRaw, Range, UnitOffset, UnitRef};

use super::debug_file::Slice;

const MOST_SCOPES: usize = 1 << 20;
/// Ranges rarely overlap, so a search for the one that holds an address looks back only this far.
const MOST_OVERLAPS: usize = 8;

/// A range of addresses, and the entry or unit that describes it.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub(super) range: Range,
    pub(super) offset: usize,
}

impl Scope {
    /// `None` for code that the linker discarded.
    pub(super) fn new(range: Range, offset: usize) -> Option<Self> {
        (range.begin > 1 && range.begin < range.end).then_some(Self { range, offset })
    }

    pub(super) fn contains(&self, address: u64) -> bool {
        (self.range.begin..self.range.end).contains(&address)
    }
}

/// Scopes that can be searched by address.
pub(super) struct ScopeIndex(Vec<Scope>);

impl ScopeIndex {
    pub(super) fn new(mut scopes: Vec<Scope>) -> Self {
        scopes.sort_unstable_by_key(|scope| (scope.range.begin, usize::MAX - scope.offset));
        // Every unit that had a copy of an inline function may claim the one that the linker kept, which is
        // the first.
        scopes.reverse();
        scopes.dedup_by_key(|scope| scope.range);
        scopes.reverse();
        Self(scopes)
    }

    pub(super) fn at(&self, address: u64) -> Option<usize> {
        let before = self.0.get(..self.0.partition_point(|scope| scope.range.begin <= address))?;
        before
            .iter()
            .rev()
            .take(MOST_OVERLAPS)
            .find(|scope| scope.contains(address))
            .map(|scope| scope.offset)
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

/// Damage ends the list early; what came before it stands.
pub(super) fn functions(unit: UnitRef<'_, Slice<'_>>) -> ScopeIndex {
    let mut scopes = Vec::new();
    let mut collect = || {
        let mut entries = unit.entries_raw(None)?;
        while !entries.is_empty() && scopes.len() < MOST_SCOPES {
            let offset = entries.next_offset();
            match entries.read_abbreviation()? {
                Some(kind) if kind.tag() == gimli::DW_TAG_subprogram => {
                    read_scopes(unit, &mut entries, kind, offset, &mut scopes)?;
                }
                Some(kind) => entries.skip_attributes(kind.attributes())?,
                None => {}
            }
        }
        gimli::Result::Ok(())
    };
    let _ = collect();
    ScopeIndex::new(scopes)
}

/// The calls inlined into a function, each before those inlined into it.
pub(super) fn inlined_calls(unit: UnitRef<'_, Slice<'_>>, function: usize) -> Vec<Scope> {
    let mut scopes = Vec::new();
    let mut collect = || {
        let mut entries = unit.entries_raw(Some(UnitOffset(function)))?;
        let mut nested_function = None;
        loop {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            nested_function = nested_function.filter(|&outer| depth > outer);
            match entries.read_abbreviation()? {
                Some(kind) if kind.tag() == gimli::DW_TAG_inlined_subroutine && nested_function.is_none() => {
                    read_scopes(unit, &mut entries, kind, offset, &mut scopes)?;
                }
                Some(kind) => {
                    if kind.tag() == gimli::DW_TAG_subprogram && depth > 0 {
                        nested_function.get_or_insert(depth);
                    }
                    entries.skip_attributes(kind.attributes())?;
                }
                None => {}
            }
            if entries.next_depth() <= 0 || scopes.len() >= MOST_SCOPES {
                return gimli::Result::Ok(());
            }
        }
    };
    let _ = collect();
    scopes
}

fn read_scopes<'a>(
    unit: UnitRef<'_, Slice<'a>>,
    entries: &mut EntriesRaw<'_, Slice<'a>>,
    kind: &Abbreviation,
    offset: UnitOffset,
    scopes: &mut Vec<Scope>,
) -> gimli::Result<()> {
    let (mut low, mut high) = (None, None);
    for specification in kind.attributes() {
        let attribute = entries.read_attribute(*specification)?;
        match attribute.name() {
            gimli::DW_AT_low_pc => low = unit.attr_address(attribute.value()).ok().flatten(),
            gimli::DW_AT_high_pc => high = Some(attribute.value()),
            gimli::DW_AT_ranges => {
                if let Ok(Some(mut ranges)) = unit.attr_ranges(attribute.value()) {
                    let room = MOST_SCOPES.saturating_sub(scopes.len());
                    let ranges = std::iter::from_fn(|| ranges.next().ok()?).take(room);
                    scopes.extend(ranges.filter_map(|range| Scope::new(range, offset.0)));
                }
            }
            _ => {}
        }
    }
    let range = low.zip(high).and_then(|(begin, high)| match high {
        AttributeValue::Udata(size) => Some(Range { begin, end: begin.checked_add(size)? }),
        address => Some(Range { begin, end: unit.attr_address(address).ok()?? }),
    });
    scopes.extend(range.and_then(|range| Scope::new(range, offset.0)));
    Ok(())
}
