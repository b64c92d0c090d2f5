//! Function names from an ELF symbol table.

use object::LittleEndian as LE;
use object::elf::{STB_LOCAL, STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE, STT_OBJECT, Sym64, SymbolType};

use crate::binary::{Elf, string_at};

const MOST_SYMBOLS: usize = 2 << 20;

struct Symbol {
    start: u64,
    size: u32,
    name: u32,
}

#[derive(Default)]
pub(crate) struct SymbolTable<'a> {
    /// By address, one at each.
    symbols: Vec<Symbol>,
    strings: &'a [u8],
}

impl<'a> SymbolTable<'a> {
    pub(super) fn of(elf: &'a Elf) -> Self {
        let full = elf.stored(".symtab").zip(elf.stored(".strtab"));
        let (entries, strings) =
            full.or_else(|| elf.stored(".dynsym").zip(elf.stored(".dynstr"))).unwrap_or_default();
        let count = entries.len() / size_of::<Sym64<LE>>();
        let entries =
            object::pod::slice_from_bytes::<Sym64<LE>>(entries, count).map_or(&[][..], |(it, _)| it);
        let symbols = entries.iter().filter_map(|entry| {
            let section =
                elf.sections().get(usize::from(entry.st_shndx.get(LE).0)).filter(|it| it.is_code)?;
            let start = entry.st_value.get(LE);
            let is_label = entry.st_type() == STT_NOTYPE && entry.st_bind() != STB_LOCAL;
            if !(matches!(entry.st_type(), STT_FUNC | STT_GNU_IFUNC) || is_label) || !section.contains(start)
            {
                return None;
            }
            // Assembly often gives no size, and runs to the next symbol. In a stripped file the next one
            // may be missing, and its code would be misnamed.
            let (size, rest) = (entry.st_size.get(LE), section.size - start.wrapping_sub(section.address));
            let size = if size > 0 { size } else { full.map(|_| rest)? };
            Some(Symbol { start, size: size.try_into().unwrap_or(u32::MAX), name: entry.st_name.get(LE) })
        });
        let mut symbols: Vec<Symbol> = symbols.take(MOST_SYMBOLS).collect();
        // Of several names for one function, the one that people write has the fewest underscores.
        let oddness = |symbol: &Symbol| {
            let name = string_at(strings, symbol.name as usize).unwrap_or_default();
            (symbol.size, name.iter().take_while(|&&byte| byte == b'_').count(), name.len())
        };
        symbols.sort_unstable_by(|a, b| a.start.cmp(&b.start).then_with(|| oddness(a).cmp(&oddness(b))));
        symbols.dedup_by_key(|symbol| symbol.start);
        Self { symbols, strings }
    }

    /// Where a function that a file defines begins.
    pub(crate) fn address_in(elf: &Elf, name: &str) -> Option<u64> {
        Some(Self::defined_in(elf, STT_FUNC, |it| it == name.as_bytes())?.0)
    }

    /// The same for a variable.
    pub(crate) fn global_in(elf: &Elf, name: &str) -> Option<u64> {
        Some(Self::global_where(elf, |it| it == name.as_bytes())?.0)
    }

    /// The address and the size of the first variable whose name is accepted.
    pub(crate) fn global_where(elf: &Elf, is_it: impl Fn(&[u8]) -> bool) -> Option<(u64, u64)> {
        Self::defined_in(elf, STT_OBJECT, is_it)
    }

    fn defined_in(elf: &Elf, sort: SymbolType, has_name: impl Fn(&[u8]) -> bool) -> Option<(u64, u64)> {
        [[".dynsym", ".dynstr"], [".symtab", ".strtab"]].into_iter().find_map(|[entries, strings]| {
            let (entries, strings) = elf.stored(entries).zip(elf.stored(strings))?;
            let (entries, _) =
                object::pod::slice_from_bytes::<Sym64<LE>>(entries, entries.len() / size_of::<Sym64<LE>>())
                    .ok()?;
            let is_it = |entry: &&Sym64<LE>| {
                entry.st_type() == sort
                    && entry.st_shndx.get(LE).0 != 0
                    && string_at(strings, entry.st_name.get(LE) as usize).is_some_and(&has_name)
            };
            entries.iter().find(is_it).map(|entry| (entry.st_value.get(LE), entry.st_size.get(LE)))
        })
    }

    pub(super) fn symbol_at(&self, address: u64) -> Option<&'a [u8]> {
        let symbol =
            self.symbols.get(self.symbols.partition_point(|it| it.start <= address).checked_sub(1)?)?;
        let name = string_at(self.strings, symbol.name as usize)?;
        (address - symbol.start < symbol.size.into() && !name.is_empty()).then_some(name)
    }
}
