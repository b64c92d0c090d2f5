//! Which namespaces, classes and functions the entries of a C++ unit lie in. GCC gives no linkage name to
//! a lambda or to what is private to a file, so only their place tells whose they are.

use std::ops::Range;

use gimli::{AttributeValue, DwTag, UnitOffset, UnitRef};

use super::debug_file::Slice;

const MOST_OWNERS: usize = 1 << 20;
const OWNING: [DwTag; 5] = [
    gimli::DW_TAG_namespace,
    gimli::DW_TAG_class_type,
    gimli::DW_TAG_structure_type,
    gimli::DW_TAG_union_type,
    gimli::DW_TAG_subprogram,
];

/// The offsets that each owner's entries take, in order.
pub(super) struct Owners(Vec<Range<usize>>);

impl Owners {
    /// Damage ends the list early; what came before it stands.
    pub(super) fn of(unit: UnitRef<'_, Slice<'_>>) -> Self {
        let mut owners: Vec<Range<usize>> = Vec::new();
        let mut collect = || {
            let (mut entries, mut open) = (unit.entries_raw(None)?, Vec::new());
            while !entries.is_empty() && owners.len() < MOST_OWNERS {
                let (offset, depth) = (entries.next_offset().0, entries.next_depth());
                if let Some(kind) = entries.read_abbreviation()? {
                    if kind.has_children() && OWNING.contains(&kind.tag()) {
                        open.push((owners.len(), depth));
                        owners.push(offset..offset);
                    }
                    entries.skip_attributes(kind.attributes())?;
                } else if let Some((index, _)) = open.pop_if(|(_, outer)| *outer == depth - 1) {
                    owners[index].end = offset;
                }
            }
            gimli::Result::Ok(())
        };
        if may_be_cpp(unit) {
            let _ = collect();
        }
        Self(owners)
    }

    /// The innermost owner of an entry.
    pub(super) fn around(&self, UnitOffset(entry): UnitOffset) -> Option<UnitOffset> {
        let before = self.0.get(..self.0.partition_point(|owner| owner.start < entry))?;
        before.iter().rfind(|owner| entry < owner.end).map(|owner| UnitOffset(owner.start))
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

/// The units that dwz makes name no language.
fn may_be_cpp(unit: UnitRef<'_, Slice<'_>>) -> bool {
    match unit.entry(unit.header.root_offset()).ok().and_then(|root| root.attr_value(gimli::DW_AT_language)) {
        Some(AttributeValue::Language(language)) => {
            language.static_string().is_some_and(|name| name.contains("C_plus_plus"))
        }
        _ => true,
    }
}
