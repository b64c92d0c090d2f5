//! The JVM's own threads, which have no Java frames.

pub(super) const COLLECTOR: &str = "(garbage collector)";
pub(super) const COMPILER: &str = "(compiler)";

/// How the kernel's names of the collectors' threads start. The serial one runs on the VM thread.
const COLLECTORS: &[&str] = &[
    "VM Thread",
    "GC Thread",
    "GC task",
    "G1 ",
    "ParGC",
    "ZWorker",
    "ZDriver",
    "XWorker",
    "XDriver",
    "Shenandoah",
    "CMS ",
];

/// What stands for the work of a thread of this name.
pub(super) fn label(thread: &str) -> Option<&'static str> {
    let collects = COLLECTORS.iter().any(|start| thread.starts_with(start));
    collects.then_some(COLLECTOR).or(thread.contains(" CompilerThre").then_some(COMPILER))
}
