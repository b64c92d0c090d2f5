//! Checks of the files that py-spy is about to open by itself, which it would take on trust.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use monitor_host::Process;
use monitor_model::{Code, Limitation, printable};
use object::{Object, ObjectSection, ReadCache, SectionKind};

/// py-spy copies whole data sections out of the target, at the size that the file claims.
const LARGEST_SECTION: u64 = 256 << 20;

pub(super) fn check(process: &Process) -> Result<(), Limitation> {
    let libraries = process.libraries().into_iter().filter(|path| super::is_libpython(path));
    let libraries: Vec<File> =
        libraries.map(|path| open_library(process, &path)).collect::<Result<_, _>>()?;
    if libraries.into_iter().chain(process.open_executable()).any(claims_too_much) {
        return Err(Limitation::new(
            Code::MissingSymbols,
            "its interpreter's file claims more data than can be read, and may be damaged",
            "reinstall Python, and restart it",
        ));
    }
    Ok(())
}

/// py-spy opens the path in the memory map under `/proc/<pid>/root`, where a link could lead out of the root.
/// So that path has to lead to the same regular file as one that cannot leave it.
fn open_library(process: &Process, path: &Path) -> Result<File, Limitation> {
    let unreadable = |why: &str| {
        let message = format!("its interpreter, {}, {why}", printable(&path.to_string_lossy()));
        Limitation::new(Code::MissingSymbols, message, "restart it on the Python that is installed now")
    };
    let maps = std::fs::read(process.proc_path("maps")).unwrap_or_default();
    let deleted = [path.as_os_str().as_encoded_bytes(), b" (deleted)\n"].concat();
    if memchr::memmem::find(&maps, &deleted).is_some() {
        return Err(unreadable("was replaced or deleted after it started"));
    }
    let file = process.files().open(path).map_err(|error| unreadable(&format!("cannot be read: {error}")))?;
    let as_py_spy_sees = process.proc_path("root").join(path.strip_prefix("/").unwrap_or(path)).metadata();
    match (file.metadata(), as_py_spy_sees) {
        (Ok(ours), Ok(theirs)) if (ours.dev(), ours.ino()) == (theirs.dev(), theirs.ino()) => Ok(file),
        _ => Err(unreadable("is behind a link that leaves its root")),
    }
}

fn claims_too_much(file: File) -> bool {
    object::File::parse(&ReadCache::new(file)).is_ok_and(|binary| {
        let mut large = binary.sections().filter(|section| section.size() > LARGEST_SECTION);
        large.any(|it| it.kind() == SectionKind::UninitializedData || it.name() == Ok(".PyRuntime"))
    })
}
