//! Ways in to the private parsers, for the targets in `fuzz/`. Each returns if nothing panics.

use std::hint::black_box;

pub use crate::inspector::fuzzing::{inspector_messages, live_stacks};

/// A reply to an HTTP request.
pub fn http_reply(bytes: &[u8]) {
    for is_closed in [false, true] {
        let _ = black_box(crate::http::Response::parse(&mut bytes.to_vec(), is_closed));
    }
}

/// Two class histograms of a JVM, with a NUL between them.
pub fn class_histograms(bytes: &[u8]) {
    use crate::jvm::heap::Histogram;
    let text = String::from_utf8_lossy(bytes);
    let Some((first, last)) = text.split_once('\0') else { return };
    if let (Ok(first), Ok(last)) = (Histogram::parse(first), Histogram::parse(last)) {
        black_box(last.growth_since(&first));
    }
}

/// A line of text from a target: a command line, a name in a perf map, or the line at which a thread waits.
pub fn target_text(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    black_box(crate::jvm::options::split(crate::jvm::options::words(&text)));
    black_box(crate::python::entry::program(&text.split(' ').map(Into::into).collect::<Vec<_>>()));
    black_box(crate::python::waits::at_line(&text, false));
    let generated =
        monitor_model::Frame { module: Some("[jit]".into()), ..monitor_model::Frame::named(&*text) };
    black_box(crate::native::jit_names::split(&generated));
}
