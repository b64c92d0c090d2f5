//! Names for code made at run time, from the perf map that a runtime can be asked to write.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use foldhash::HashMap;
use monitor_host::Process;
use monitor_model::{Files, Frame};

/// Of a longer map, the end is read: later entries replace earlier ones.
const LARGEST_MAP: u64 = 256 << 20;
const LONGEST_LINE: u64 = 4096;

pub(super) fn frames_at(process: &Process, files: &dyn Files, addresses: Vec<u64>) -> HashMap<u64, Frame> {
    let path = format!("/tmp/perf-{}.map", process.inner_pid());
    let Some(mut file) = files.open(Path::new(&path)).ok().filter(|file| !predates(file, process)) else {
        return HashMap::default();
    };
    let _ =
        file.seek(SeekFrom::Start(file.metadata().map_or(0, |meta| meta.len()).saturating_sub(LARGEST_MAP)));
    let mut names: BTreeMap<u64, Vec<u8>> =
        addresses.into_iter().map(|address| (address, Vec::new())).collect();
    let (mut reader, mut line) = (BufReader::with_capacity(64 << 10, file.take(LARGEST_MAP)), Vec::new());
    while (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
        if let Some((start, end, name)) = parse_line(&line) {
            names.range_mut(start..end).for_each(|(_, slot)| name.clone_into(slot));
        }
        line.clear();
    }
    names.retain(|_, name| !name.is_empty());
    names.into_iter().map(|(address, name)| (address, frame_of(&String::from_utf8_lossy(&name)))).collect()
}

/// Whether the map was left by an earlier process with the same pid.
fn predates(file: &File, process: &Process) -> bool {
    let unchanged_for = file.metadata().ok().and_then(|meta| meta.modified().ok()?.elapsed().ok());
    unchanged_for.zip(process.stat()).is_some_and(|(time, stat)| time > stat.age() + Duration::from_secs(2))
}

// 7f3a2c0041c0 1a4 JS:*renderCatalog /srv/shop/server.js:9:23
// 0x00007f1d2c6e4a20 0x00000000000001b8 int search.Search.tokenize(java.lang.String)
pub(super) fn parse_line(line: &[u8]) -> Option<(u64, u64, &[u8])> {
    let mut fields = line.splitn(3, |&byte| byte == b' ');
    let mut hex =
        || u64::from_str_radix(str::from_utf8(fields.next()?).ok()?.trim_start_matches("0x"), 16).ok();
    let (start, size) = (hex()?, hex()?);
    Some((start, start.checked_add(size)?, fields.next()?.trim_ascii()))
}

/// V8 and CPython put the source file in the name. Neither gives the line that is executing.
pub(super) fn frame_of(name: &str) -> Frame {
    if let Some((function, file)) = name.strip_prefix("py::").and_then(|rest| rest.split_once(':')) {
        return Frame { file: Some(file.into()), ..Frame::named(function) };
    }
    let tags = ["JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"];
    let Some(rest) = tags.iter().find_map(|tag| name.strip_prefix(tag)) else { return Frame::named(name) };
    let rest = rest.trim_start_matches(['*', '~', '^', '+', '\'']);
    let space =
        [" /", " file:", " node:"].iter().filter_map(|start| rest.find(start)).min().or(rest.rfind(' '));
    let (function, mut file) = space.map_or((rest, ""), |at| (&rest[..at], &rest[at + 1..]));
    let mut declared_line = None;
    // The place is `file:line`, or `file:line:column`.
    for _ in 0..2 {
        if let Some((before, number)) = file.rsplit_once(':')
            && let Ok(number) = number.parse()
        {
            (file, declared_line) = (before, Some(number));
        }
    }
    Frame {
        file: (!file.is_empty()).then(|| file.into()),
        declared_line,
        ..Frame::named(if function.is_empty() { Frame::ANONYMOUS } else { function })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_file_is_taken_out_of_a_name() {
        for (name, function, file, line) in [
            ("JS:*render /srv/my shop/server.js:9:23", "render", Some("/srv/my shop/server.js"), Some(9)),
            ("LazyCompile:~get size node:internal/url:40", "get size", Some("node:internal/url"), Some(40)),
            ("JS:^ /srv/a.js:1:1", Frame::ANONYMOUS, Some("/srv/a.js"), Some(1)),
            ("py::Report.build:/srv/worker.py", "Report.build", Some("/srv/worker.py"), None),
            ("RegExp:^a+$", "RegExp:^a+$", None, None),
        ] {
            let frame = frame_of(name);
            assert_eq!(
                (&*frame.function, frame.file.as_deref(), frame.declared_line),
                (function, file, line)
            );
        }
    }
}
