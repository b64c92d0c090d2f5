//! Ways in to the private parsers, for the targets in `fuzz/`. Each returns if nothing panics.

use std::hint::black_box;

pub use crate::runtimes::inspector::fuzzing::{inspector_messages, live_stacks};

/// A reply to an HTTP request.
pub fn http_reply(bytes: &[u8]) {
    for is_closed in [false, true] {
        let _ = black_box(crate::runtimes::http::Response::parse(&mut bytes.to_vec(), is_closed));
    }
}

/// Two class histograms of a JVM, with a NUL between them.
pub fn class_histograms(bytes: &[u8]) {
    use crate::runtimes::jvm::heap::Histogram;
    let text = String::from_utf8_lossy(bytes);
    let Some((first, last)) = text.split_once('\0') else { return };
    if let (Ok(first), Ok(last)) = (Histogram::parse(first), Histogram::parse(last)) {
        black_box(last.growth_since(&first));
    }
}

/// A line of text from a target: a command line, a name in a perf map, or the line at which a thread waits.
pub fn target_text(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    black_box(crate::runtimes::jvm::options::split(crate::runtimes::jvm::options::words(&text)));
    black_box(crate::runtimes::python::entry::program(&text.split(' ').map(Into::into).collect::<Vec<_>>()));
    black_box(crate::runtimes::python::locks::taken_at(&text, false));
    let generated =
        monitor_model::Frame { module: Some("[jit]".into()), ..monitor_model::Frame::named(&*text) };
    black_box(crate::runtimes::native::jit_names::split(&generated));
}

/// Damage to the image of a runtime's memory, which `scripts/fuzz` has recorded in the folder `MONITOR_IMAGES`.
pub fn damaged_memory(runtime: &str, damage: &[u8]) {
    static IMAGE: std::sync::OnceLock<crate::runtimes::reading::recorded::Recording> =
        std::sync::OnceLock::new();
    let read = || {
        let folder = std::path::PathBuf::from(std::env::var_os("MONITOR_IMAGES")?);
        serde_json::from_slice(&std::fs::read(folder.join(runtime)).ok()?).ok()
    };
    black_box(
        IMAGE.get_or_init(|| read().expect("run it through scripts/fuzz")).frames_after(runtime, damage),
    );
}

/// Damage to the objects on a Python heap.
pub fn python_heap(damage: &[u8]) {
    use crate::runtimes::python::damaged::Tasks;
    thread_local!(static TASKS: Tasks = Tasks::start("python3"));
    black_box(TASKS.with(|tasks| tasks.names_after(damage)));
}
