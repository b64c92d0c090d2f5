//! From an address to its frames through DWARF. Only the units that are asked about are parsed, and they
//! can be dropped again, so memory does not follow the size of the file.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use gimli::{Dwarf, DwarfPackage, Unit, UnitOffset};
use monitor_model::Frame;

use super::debug_file::{DebugFiles, Slice};
use super::declarations::{Declarations, UNIT_BYTES, parse_unit};
use super::lines::{Lines, file_path};
use super::names;
use super::scopes::{self, Scope, ScopeIndex};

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

pub(super) struct DebugInfo<'a> {
    dwarf: Dwarf<Slice<'a>>,
    debug_files: DebugFiles<'a>,
    package: OnceCell<Option<DwarfPackage<Slice<'a>>>>,
    index: ScopeIndex,
    declarations: Declarations<'a>,
    code_units: HashMap<usize, Option<CodeUnit<'a>>>,
    latest_unit: usize,
    cached_bytes: usize,
}

impl<'a> DebugInfo<'a> {
    pub(super) fn new(dwarf: Dwarf<Slice<'a>>, debug_files: DebugFiles<'a>) -> Self {
        let declarations = Declarations::of(&dwarf);
        Self {
            index: index_units(&dwarf, declarations.unit_starts()),
            dwarf,
            debug_files,
            package: OnceCell::new(),
            declarations,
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
        let frame_at = |name: Option<String>, position: Option<(u64, u64)>, declared: Option<u64>| {
            let line_of = |line: u64| u32::try_from(line).ok().filter(|&line| line > 0);
            Frame {
                file: position.and_then(|(file, _)| file_path(skeleton, file)),
                line: position.and_then(|(_, line)| line_of(line)),
                declared_line: declared.and_then(line_of),
                ..Frame::named(name.as_deref().unwrap_or(Frame::UNKNOWN))
            }
        };
        let Some(function) = code.functions.at(address) else {
            return Some(vec![frame_at(symbol.map(names::readable), Some(position?), None)]);
        };
        let calls = code.inlined_calls.entry(function).or_insert_with(|| {
            let calls = scopes::inlined_calls(unit, function);
            self.cached_bytes += size_of_val(&*calls);
            calls
        });
        let mut frames = Vec::new();
        for call in calls.iter().rev().filter(|call| call.contains(address)).take(DEEPEST_INLINING) {
            let callee = self.declarations.at(unit, UnitOffset(call.offset));
            frames.push(frame_at(callee.full_name(), position, callee.line));
            position = callee.call_file.map(|file| (file, callee.call_line.unwrap_or(0)));
        }
        let outer = self.declarations.at(unit, UnitOffset(function));
        let name = match outer.linkage_name.or(symbol.filter(|symbol| names::is_mangled(symbol))) {
            Some(linked) => Some(names::readable(linked)),
            None => outer.full_name().or_else(|| symbol.map(names::readable)),
        };
        frames.push(frame_at(name, position, outer.line));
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
        self.cached_bytes + self.declarations.cached_bytes()
    }

    /// Drops all but the latest unit, which the next address is likely to be in.
    pub(super) fn trim(&mut self) {
        self.code_units.retain(|&start, _| start == self.latest_unit);
        self.declarations.trim();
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
