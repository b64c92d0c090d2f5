//! A Java method's name and lines.

use std::ops::Range;

use monitor_model::Frame;

use super::{Vm, numbers::Numbers};

const LARGEST_LINE_TABLE: usize = 16 << 10;

pub(super) struct Method {
    /// With no line.
    frame: Frame,
    pub(super) bytecode: Range<u64>,
    /// The index of a bytecode, and the line that starts there.
    lines: Vec<(i64, u32)>,
}

impl Method {
    pub(super) fn read(vm: &Vm, method: u64) -> Option<Self> {
        let constant = vm.pointer(method, "Method::_constMethod")?;
        let pool = vm.pointer(constant, "ConstMethod::_constants")?;
        let class = vm.pointer(pool, "ConstantPool::_pool_holder")?;
        let entry = |index: u64| {
            symbol(vm, vm.image.pointer(pool + vm.layout.size("ConstantPool")?, 8 * index)? & !1)
        };
        let name = entry(vm.number(constant, "ConstMethod::_name_index")?)?;
        let class_name =
            symbol(vm, vm.pointer(class, "Klass::_name")?)?.replace('/', ".").replace("+0x", "/0x");
        let file = vm
            .number(pool, "ConstantPool::_source_file_name_index")
            .or_else(|| vm.number(class, "InstanceKlass::_source_file_name_index"));
        let file = file.filter(|index| *index > 0).and_then(entry).unwrap_or_default();
        let start = constant + vm.layout.size("ConstMethod")?;
        let bytecode = start..start + vm.number(constant, "ConstMethod::_code_size")?;
        let flags = vm
            .number(constant, "ConstMethod::_flags")
            .or_else(|| vm.number(constant, "ConstMethod::_flags._flags"))?;
        let lines = if flags & 1 == 0 {
            Vec::new()
        } else {
            lines(&vm.image.up_to(bytecode.end, 0, LARGEST_LINE_TABLE), vm.feature)?
        };
        Some(Self {
            frame: monitor_formats::java_frame(&format!("{class_name}.{name}({file})")),
            bytecode,
            lines,
        })
    }

    pub(super) fn frame_at(&self, index: Option<u64>) -> Frame {
        let started =
            self.lines.iter().filter(|(start, _)| index.is_some_and(|index| *start <= index as i64));
        let line = started.max_by_key(|(start, _)| *start).map(|(_, line)| *line);
        Frame { line: line.filter(|_| self.frame.file.is_some()), ..self.frame.clone() }
    }
}

fn symbol(vm: &Vm, symbol: u64) -> Option<String> {
    let length = vm.number(symbol, "Symbol::_length");
    let length = length.or_else(|| {
        Some(u64::from(vm.image.u32(symbol, vm.layout.place("Symbol::_length_and_refcount")?)? >> 16))
    })?;
    vm.image.name(symbol, vm.layout.place("Symbol::_body")?, length)
}

/// Steps in the bytecode and in the lines: both in one byte, or each in full after 0xff.
fn lines(table: &[u8], feature: u64) -> Option<Vec<(i64, u32)>> {
    let (mut numbers, mut lines, (mut index, mut line)) = (Numbers::new(table, feature), Vec::new(), (0, 0));
    loop {
        let (step, lines_on) = match numbers.byte()? {
            0 => return Some(lines),
            0xff => (numbers.signed()?, numbers.signed()?),
            both => (i64::from(both >> 3), i64::from(both & 7)),
        };
        (index, line) = (index + step, line + lines_on);
        lines.push((index, line.try_into().ok()?));
    }
}
