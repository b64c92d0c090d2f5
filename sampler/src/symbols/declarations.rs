//! What DWARF says of a function, which can be spread over several entries, units and files.

use std::rc::Rc;

use foldhash::HashMap;
use gimli::{AttributeValue, DebugInfoOffset, Dwarf, Unit, UnitOffset, UnitRef};

use super::debug_file::Slice;
use super::names;
use super::owners::Owners;

/// About what a unit's abbreviations and file table take.
pub(super) const UNIT_BYTES: usize = 96 << 10;
const MOST_UNITS: usize = 2 << 20;
/// How many entries are read for one function: those that it refers to, and its owners.
const MOST_HOPS: usize = 24;

/// The units of one file, for entries that refer to another unit, as link-time optimization and dwz make.
#[derive(Default)]
struct Units<'a> {
    starts: Vec<usize>,
    parsed: HashMap<usize, Rc<Unit<Slice<'a>>>>,
}

impl<'a> Units<'a> {
    fn of(dwarf: &Dwarf<Slice<'a>>) -> Self {
        let mut headers = dwarf.units();
        let starts = std::iter::from_fn(|| Some(headers.next().ok()??.debug_info_offset()?.0));
        Self { starts: starts.take(MOST_UNITS).collect(), parsed: HashMap::default() }
    }

    fn holding(
        &mut self,
        dwarf: &Dwarf<Slice<'a>>,
        offset: usize,
    ) -> Option<(Rc<Unit<Slice<'a>>>, UnitOffset)> {
        let start =
            *self.starts.get(self.starts.partition_point(|&start| start <= offset).checked_sub(1)?)?;
        let unit = match self.parsed.get(&start) {
            Some(unit) => unit.clone(),
            None => self.parsed.entry(start).or_insert(Rc::new(parse_unit(dwarf, start)?)).clone(),
        };
        Some((unit, UnitOffset(offset - start)))
    }
}

pub(super) fn parse_unit<'a>(dwarf: &Dwarf<Slice<'a>>, start: usize) -> Option<Unit<Slice<'a>>> {
    dwarf.unit(dwarf.unit_header(DebugInfoOffset(start)).ok()?).ok()
}

/// What the entries for a function say, gathered from the specific to the general.
#[derive(Default)]
pub(super) struct Declaration<'a> {
    pub(super) linkage_name: Option<&'a [u8]>,
    pub(super) name: Option<&'a [u8]>,
    pub(super) line: Option<u64>,
    pub(super) call_file: Option<u64>,
    pub(super) call_line: Option<u64>,
    is_namespace: bool,
    /// What it is declared in, unless the linkage name says so.
    owner: Option<Box<Self>>,
}

impl Declaration<'_> {
    /// The name that its symbol would give, if it had one.
    pub(super) fn full_name(&self) -> Option<String> {
        self.linkage_name.or(self.name).map(|_| names::tidy(&self.path()))
    }

    fn path(&self) -> String {
        let name = match self.linkage_name.or(self.name) {
            Some(name) => names::readable(name),
            None if self.is_namespace => names::NAMELESS_NAMESPACE.to_owned(),
            None => "{unnamed type}".to_owned(),
        };
        match &self.owner {
            Some(owner) if owner.name.is_none() && name.starts_with("operator()") => {
                let outside = owner.owner.as_ref().map(|outside| outside.path() + "::");
                format!("{}{{lambda}}::{name}", outside.unwrap_or_default())
            }
            Some(owner) => format!("{}::{name}", owner.path()),
            None => name,
        }
    }
}

pub(super) struct Declarations<'a> {
    own: Units<'a>,
    shared: Units<'a>,
    /// By where a unit's bytes are, since units of several files can have one offset.
    owners: HashMap<*const u8, Owners>,
}

impl<'a> Declarations<'a> {
    pub(super) fn of(dwarf: &Dwarf<Slice<'a>>) -> Self {
        let shared = dwarf.sup().map(Units::of).unwrap_or_default();
        Self { own: Units::of(dwarf), shared, owners: HashMap::default() }
    }

    pub(super) fn unit_starts(&self) -> &[usize] {
        &self.own.starts
    }

    /// Roughly what [`Self::trim`] would free.
    pub(super) fn cached_bytes(&self) -> usize {
        (self.own.parsed.len() + self.shared.parsed.len()) * UNIT_BYTES
            + self.owners.values().map(Owners::bytes).sum::<usize>()
    }

    pub(super) fn trim(&mut self) {
        self.own.parsed.clear();
        self.shared.parsed.clear();
        self.owners.clear();
    }

    pub(super) fn at(&mut self, unit: UnitRef<'_, Slice<'a>>, offset: UnitOffset) -> Declaration<'a> {
        let mut declaration = Declaration::default();
        self.gather(unit, offset, false, MOST_HOPS, &mut declaration);
        declaration
    }

    fn gather(
        &mut self,
        unit: UnitRef<'_, Slice<'a>>,
        offset: UnitOffset,
        in_shared_file: bool,
        hops_left: usize,
        found: &mut Declaration<'a>,
    ) -> Option<()> {
        let (entry, mut origin) = (unit.entry(offset).ok()?, None);
        found.is_namespace = entry.tag() == gimli::DW_TAG_namespace;
        for attribute in entry.attrs() {
            let text = || {
                unit.attr_string(attribute.value()).ok().map(|text| text.slice()).filter(|it| !it.is_empty())
            };
            match attribute.name() {
                gimli::DW_AT_linkage_name | gimli::DW_AT_MIPS_linkage_name => {
                    found.linkage_name = found.linkage_name.or_else(text);
                }
                gimli::DW_AT_name => found.name = found.name.or_else(text),
                gimli::DW_AT_decl_line => found.line = found.line.or(attribute.udata_value()),
                gimli::DW_AT_call_file => found.call_file = attribute.udata_value(),
                gimli::DW_AT_call_line => found.call_line = attribute.udata_value(),
                gimli::DW_AT_abstract_origin | gimli::DW_AT_specification => origin = Some(attribute.value()),
                _ => {}
            }
        }
        let hops_left = hops_left.checked_sub(1)?;
        let Some(origin) = origin else {
            let owner = found.linkage_name.is_none().then(|| self.owner_of(unit, offset))??;
            return self.gather(unit, owner, in_shared_file, hops_left, found.owner.insert(Box::default()));
        };
        let (dwarf, in_shared_file, offset) = match origin {
            AttributeValue::UnitRef(offset) => {
                return self.gather(unit, offset, in_shared_file, hops_left, found);
            }
            AttributeValue::DebugInfoRef(offset) if unit.dwo_id.is_none() => {
                (unit.dwarf, in_shared_file, offset)
            }
            AttributeValue::DebugInfoRefSup(offset) => (unit.dwarf.sup()?, true, offset),
            _ => return None,
        };
        let units = if in_shared_file { &mut self.shared } else { &mut self.own };
        let (unit, offset) = units.holding(dwarf, offset.0)?;
        self.gather(unit.unit_ref(dwarf), offset, in_shared_file, hops_left, found)
    }

    fn owner_of(&mut self, unit: UnitRef<'_, Slice<'a>>, entry: UnitOffset) -> Option<UnitOffset> {
        let bytes = unit.header.range_from(unit.header.root_offset()..).ok()?.slice();
        self.owners.entry(bytes.as_ptr()).or_insert_with(|| Owners::of(unit)).around(entry)
    }
}
