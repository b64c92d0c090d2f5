//! Source maps and git repositories.

use std::fs::{self, File};
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::{io, panic};

use monitor_codebase::{Codebase, Recorded, SourceMap};
use monitor_model::{Files, LocalFiles, Window};

/// One folder's files. No other path that an input names is opened.
struct Within(PathBuf);

impl Files for Within {
    fn open(&self, path: &Path) -> io::Result<File> {
        LocalFiles.open(&self.canonical(path)?)
    }

    fn exists(&self, path: &Path) -> bool {
        self.canonical(path).is_ok()
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        let is_within = |path: &Path| path.starts_with(&self.0);
        let real = is_within(path).then(|| path.canonicalize()).transpose()?;
        real.filter(|real| is_within(real)).ok_or(io::ErrorKind::NotFound.into())
    }

    fn confined(&self, work: &mut (dyn FnMut(&Path) + Send)) -> io::Result<()> {
        LocalFiles.confined(work)
    }
}

/// A folder with these files.
fn planted(files: &[(&str, &[u8])]) -> (tempfile::TempDir, Within) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for (name, bytes) in files {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), bytes).unwrap();
    }
    (folder, Within(root))
}

/// The decoder's unchecked sums panic only with overflow checks, and monitor catches that.
fn allow_overflow_in_the_decoder() {
    let abort = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let is_overflow = panic.payload_as_str().is_some_and(|text| text.ends_with("with overflow"));
        if !(is_overflow && panic.location().is_some_and(|at| at.file().contains("/sourcemap-"))) {
            abort(panic);
        }
    }));
}

/// A script's one line, its `sourceMappingURL` comment, and the file `app.map`.
pub fn source_map(bytes: &[u8]) {
    static HOOK: Once = Once::new();
    HOOK.call_once(allow_overflow_in_the_decoder);
    let map = bytes.splitn(3, |byte| *byte == b'\n').nth(2).unwrap_or_default();
    let (_folder, files) = planted(&[("app.js", &bytes[..bytes.len() - map.len()]), ("app.map", map)]);
    let Ok(Some(map)) = SourceMap::for_script(&files, &files.0.join("app.js")) else { return };
    let root = files.0.clone();
    let codebase = Codebase::at(Arc::new(files), &root).unwrap();
    for (line, column) in (0..4).flat_map(|line| [0, 1, 10, 30, u32::MAX].map(|column| (line, column))) {
        black_box(map.function_at(line, column));
        assert!(map.position(line, column).is_none_or(|found| found.line > 0 && !found.file.is_empty()));
    }
    if let Some(found) = map.line(1).or_else(|| map.position(1, 0)) {
        let placed = codebase.place(&[Recorded { path: &found.file, function: "total" }]);
        assert!(placed.values().all(|file| !file.starts_with('/') && !file.starts_with("../")), "{placed:?}");
    }
}

/// `HEAD`, `packed-refs`, a pack's index and the pack, with `==>` between them.
pub fn repository(bytes: &[u8]) {
    let names = [".git/HEAD", ".git/packed-refs", ".git/objects/pack/a.idx", ".git/objects/pack/a.pack"];
    let (mut files, mut rest) = (vec![("b.py", &b"one\ntwo\nthree\n"[..])], bytes);
    for name in names {
        let end = rest.windows(3).position(|mark| mark == b"==>").unwrap_or(rest.len());
        files.push((name, &rest[..end]));
        rest = rest.get(end + 3..).unwrap_or_default();
    }
    let (_folder, files) = planted(&files);
    let root = files.0.clone();
    black_box(Codebase::at(Arc::new(files), &root).unwrap().last_commit("b.py", 1, &Window::endless()).ok());
}
