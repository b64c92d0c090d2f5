//! From an address to its frames through DWARF. Only the units that are asked about are parsed, and they
//! can be dropped again, so memory does not follow the size of the file.

use std::cell::OnceCell;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use gimli::{AttributeValue, DebugInfoOffset, Dwarf, DwarfPackage, Unit, UnitOffset, UnitRef};
use monitor_model::Frame;

use super::debug_file::{DebugFiles, Slice};
use super::lines::{Lines, file_path};
use super::names;
use super::scopes::{self, Scope, ScopeIndex};

/// About what a unit's abbreviations and file table take.
const UNIT_BYTES: usize = 96 << 10;
const MOST_REFERENCES: usize = 8;
const DEEPEST_INLINING: usize = 128;
const MOST_UNIT_RANGES: usize = 2 << 20;

type SplitUnit<'a> = (Dwarf<Slice<'a>>, Unit<Slice<'a>>);

/// A unit in which an address was seen.
struct CodeUnit<'a> {
    unit: Unit<Slice<'a>>,
    /// With split DWARF, `unit` has only the lines, and this has the functions.
    split: Option<SplitUnit<'a>>,
    lines: Lines,
    functions: ScopeIndex,
    inlined_calls: HashMap<usize, Vec<Scope>>,
}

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
        Self { starts: starts.take(MOST_UNIT_RANGES).collect(), parsed: HashMap::default() }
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

fn parse_unit<'a>(dwarf: &Dwarf<Slice<'a>>, start: usize) -> Option<Unit<Slice<'a>>> {
    dwarf.unit(dwarf.unit_header(DebugInfoOffset(start)).ok()?).ok()
}

/// What the entries for a function say, gathered from the specific to the general.
#[derive(Default)]
struct Declaration<'a> {
    linkage_name: Option<&'a [u8]>,
    name: Option<&'a [u8]>,
    line: Option<u64>,
    call_file: Option<u64>,
    call_line: Option<u64>,
}

struct References<'a> {
    own: Units<'a>,
    shared: Units<'a>,
}

pub(super) struct DebugInfo<'a> {
    dwarf: Dwarf<Slice<'a>>,
    debug_files: DebugFiles<'a>,
    package: OnceCell<Option<DwarfPackage<Slice<'a>>>>,
    index: ScopeIndex,
    references: References<'a>,
    code_units: HashMap<usize, Option<CodeUnit<'a>>>,
    latest_unit: usize,
    cached_bytes: usize,
}

impl<'a> DebugInfo<'a> {
    pub(super) fn new(dwarf: Dwarf<Slice<'a>>, debug_files: DebugFiles<'a>) -> Self {
        let references =
            References { own: Units::of(&dwarf), shared: dwarf.sup().map(Units::of).unwrap_or_default() };
        Self {
            index: index_units(&dwarf, &references.own.starts),
            dwarf,
            debug_files,
            package: OnceCell::new(),
            references,
            code_units: HashMap::default(),
            latest_unit: 0,
            cached_bytes: 0,
        }
    }

    /// Innermost first. `symbol` is the symbol table's name for the outermost.
    pub(super) fn frames_at(&mut self, address: u64, symbol: Option<&[u8]>) -> Option<Vec<Frame>> {
        let start = self.index.at(address)?;
        self.latest_unit = start;
        if !self.code_units.contains_key(&start) {
            let code = self.parse_code_unit(start);
            self.cached_bytes +=
                code.as_ref().map_or(0, |it| UNIT_BYTES + it.lines.bytes() + it.functions.bytes());
            self.code_units.insert(start, code);
        }
        let code = self.code_units.get_mut(&start)?.as_mut()?;
        let skeleton = code.unit.unit_ref(&self.dwarf);
        let unit = code.split.as_ref().map_or(skeleton, |(dwarf, unit)| unit.unit_ref(dwarf));
        let mut position = code.lines.at(address);
        let frame_at = |name: Option<&[u8]>, position: Option<(u64, u64)>, declared: Option<u64>| {
            let line_of = |line: u64| u32::try_from(line).ok().filter(|&line| line > 0);
            Frame {
                file: position.and_then(|(file, _)| file_path(skeleton, file)),
                line: position.and_then(|(_, line)| line_of(line)),
                declared_line: declared.and_then(line_of),
                ..Frame::named(name.map_or_else(|| Frame::UNKNOWN.into(), names::readable))
            }
        };
        let Some(function) = code.functions.at(address) else {
            return Some(vec![frame_at(symbol, Some(position?), None)]);
        };
        let calls = code.inlined_calls.entry(function).or_insert_with(|| {
            let calls = scopes::inlined_calls(unit, function);
            self.cached_bytes += size_of_val(&*calls);
            calls
        });
        let mut frames = Vec::new();
        for call in calls.iter().rev().filter(|call| call.contains(address)).take(DEEPEST_INLINING) {
            let callee = self.references.declaration(unit, UnitOffset(call.offset));
            frames.push(frame_at(callee.linkage_name.or(callee.name), position, callee.line));
            position = callee.call_file.map(|file| (file, callee.call_line.unwrap_or(0)));
        }
        let outer = self.references.declaration(unit, UnitOffset(function));
        // For a function that is private to its file, only the symbol has the class and namespace.
        let qualified = outer.linkage_name.or(symbol.filter(|symbol| names::is_mangled(symbol)));
        frames.push(frame_at(qualified.or(outer.name).or(symbol), position, outer.line));
        Some(frames)
    }

    fn parse_code_unit(&self, start: usize) -> Option<CodeUnit<'a>> {
        let unit = parse_unit(&self.dwarf, start)?;
        let split = self.split_unit(&unit);
        let skeleton = unit.unit_ref(&self.dwarf);
        let functions =
            scopes::functions(split.as_ref().map_or(skeleton, |(dwarf, unit)| unit.unit_ref(dwarf)));
        Some(CodeUnit {
            lines: Lines::of(skeleton),
            functions,
            unit,
            split,
            inlined_calls: HashMap::default(),
        })
    }

    fn split_unit(&self, skeleton: &Unit<Slice<'a>>) -> Option<SplitUnit<'a>> {
        let id = skeleton.dwo_id?;
        let package = self.package.get_or_init(|| self.debug_files.package()).as_ref();
        let packaged = package.and_then(|package| package.find_cu(id, &self.dwarf).ok()?);
        let dwarf = packaged.or_else(|| self.debug_files.split(&self.dwarf, skeleton))?;
        let mut headers = dwarf.units();
        let mut unit =
            std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok()).find(|it| it.dwo_id == Some(id))?;
        unit.copy_relocated_attributes(skeleton);
        Some((dwarf, unit))
    }

    /// Roughly what [`Self::trim`] would free.
    pub(super) fn cached_bytes(&self) -> usize {
        self.cached_bytes
            + (self.references.own.parsed.len() + self.references.shared.parsed.len()) * UNIT_BYTES
    }

    /// Drops all but the latest unit, which the next address is likely to be in.
    pub(super) fn trim(&mut self) {
        self.code_units.retain(|&start, _| start == self.latest_unit);
        self.references.own.parsed.clear();
        self.references.shared.parsed.clear();
        self.cached_bytes = 0;
    }
}

/// Which unit covers which addresses: from `.debug_aranges`, and from the units that it leaves out.
fn index_units(dwarf: &Dwarf<Slice<'_>>, starts: &[usize]) -> ScopeIndex {
    let (mut scopes, mut listed) = (Vec::new(), HashSet::default());
    let mut headers = dwarf.debug_aranges.headers();
    while let Ok(Some(header)) = headers.next() {
        let (start, mut entries) = (header.debug_info_offset().0, header.entries());
        // One entry can be out of range without harm to the next.
        let ranges = std::iter::from_fn(|| entries.next().transpose()).take(MOST_UNIT_RANGES - scopes.len());
        scopes.extend(ranges.filter_map(|entry| Scope::new(entry.ok()?.range(), start)));
        listed.insert(start);
    }
    for &start in starts.iter().filter(|start| !listed.contains(start)) {
        if let Some(mut ranges) = parse_unit(dwarf, start).and_then(|unit| dwarf.unit_ranges(&unit).ok()) {
            let ranges = std::iter::from_fn(|| ranges.next().ok()?).take(MOST_UNIT_RANGES - scopes.len());
            scopes.extend(ranges.filter_map(|range| Scope::new(range, start)));
        }
    }
    ScopeIndex::new(scopes)
}

impl<'a> References<'a> {
    fn declaration(&mut self, unit: UnitRef<'_, Slice<'a>>, offset: UnitOffset) -> Declaration<'a> {
        let mut declaration = Declaration::default();
        self.gather(unit, offset, false, MOST_REFERENCES, &mut declaration);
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
        let mut origin = None;
        for attribute in unit.entry(offset).ok()?.attrs() {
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
        let (dwarf, in_shared_file, offset) = match origin? {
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
}
