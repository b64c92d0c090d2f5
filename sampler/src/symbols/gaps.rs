//! Says where missing symbols or lines stand between a profile and an answer, and what would supply them.

use std::collections::BTreeMap;

use monitor_model::{Code, Frame, Limitation};

use super::Place;
use crate::module::{Module, Origin};

const NOTABLE_SHARE: f64 = 0.1;
const SYSTEM_LIBRARIES: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
const SYSTEM_PROGRAMS: [&str; 5] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/libexec"];

pub(super) fn matters(module: &Module) -> bool {
    match module.origin {
        Origin::Executable | Origin::Jit | Origin::Read => true,
        Origin::Vdso => false,
        // Without its tables, the callers of a system library are lost too.
        Origin::Lost if module.elf.is_none() => true,
        Origin::Library | Origin::Lost => {
            !SYSTEM_LIBRARIES.iter().any(|folder| module.path.starts_with(folder))
        }
    }
}

struct Gap<'a> {
    module: &'a Module,
    without_lines: f64,
    without_names: f64,
}

#[derive(Default)]
pub(crate) struct Gaps<'a> {
    by_module: BTreeMap<&'a str, Gap<'a>>,
    total: f64,
}

impl<'a> Gaps<'a> {
    /// Counts a stack, given its innermost place that matters.
    pub(crate) fn add(&mut self, place: Option<&'a Place>, weight: f64) {
        self.total += weight;
        let Some((module, frame)) = place.and_then(|place| Some((&*place.module, place.frames.first()?)))
        else {
            return;
        };
        let is_named = &*frame.function != Frame::UNKNOWN;
        if frame.file.is_none() && !(is_named && matches!(module.origin, Origin::Jit | Origin::Read)) {
            let empty = Gap { module, without_lines: 0.0, without_names: 0.0 };
            let gap = self.by_module.entry(&module.name).or_insert(empty);
            gap.without_lines += weight;
            gap.without_names += if is_named { 0.0 } else { weight };
        }
    }

    pub(crate) fn limitations(&self) -> Vec<Limitation> {
        let notable = self.by_module.values().filter(|gap| gap.without_lines >= self.total * NOTABLE_SHARE);
        notable.map(|gap| gap.limitation(100.0 * gap.without_lines / self.total)).collect()
    }
}

impl Gap<'_> {
    fn limitation(&self, percent: f64) -> Limitation {
        let Module { name, path, origin, elf, .. } = self.module;
        let lack = if self.without_names * 2.0 > self.without_lines { "symbols" } else { "line information" };
        let is_packaged =
            SYSTEM_LIBRARIES.iter().chain(&SYSTEM_PROGRAMS).any(|folder| path.starts_with(folder));
        let rebuild = "build it with debug information (`-g` for C and C++, `debug = \"line-tables-only\"` in the \
                       Cargo profile for Rust) and do not strip it, or put its debug file where its debug link or \
                       build id points";
        let (problem, recovery) = match (origin, elf) {
            (Origin::Jit, _) => (
                "code made at run time, which no perf map names".to_owned(),
                "use the runtime's own profiler, or have it write a perf map (`node --perf-basic-prof`, \
                 `jcmd PID Compiler.perfmap`, `DOTNET_PerfMapEnabled=1`)",
            ),
            (Origin::Lost, _) => (
                format!("{name}, which was deleted or replaced after it was loaded, or cannot be read"),
                "run monitor as root, which can read the loaded copy, or restart the target",
            ),
            (_, None) => (
                format!("{name}, which is damaged or is not a 64-bit ELF file"),
                "reinstall or rebuild it as a 64-bit program",
            ),
            (_, Some(elf)) if elf.has_dwarf() => (
                format!("{name}, whose debug information is damaged or has no {lack} for that code"),
                rebuild,
            ),
            _ if is_packaged => (
                format!("{name}, which has no {lack}"),
                "install its debug package (`apt install PACKAGE-dbgsym`, `dnf debuginfo-install PACKAGE`)",
            ),
            _ => (format!("{name}, which has no {lack}"), rebuild),
        };
        Limitation::new(
            Code::MissingSymbols,
            format!("{percent:.0}% of the profile is in {problem}"),
            recovery,
        )
    }
}
