//! The readers of Python's heap, on the damaged memory of a real program.

use std::collections::BTreeSet;

use monitor_host::Process;
use monitor_model::Window;
use monitor_test_support::Frozen;

use super::callers::callers_of;
use super::census::Classes;
use super::code::Codes;
use super::layout::Layout;
use super::suspended::Heap;

pub(crate) struct Tasks {
    frozen: Frozen,
    process: Process,
    heap: Heap,
    classes: Vec<u64>,
    coroutines: Vec<u64>,
    frame_objects: Vec<u64>,
    codes: Vec<u64>,
}

impl Tasks {
    pub(crate) fn start(python: &str) -> Self {
        let mut frozen = Frozen::start(&format!("exec {python} tasks.py"));
        let numbers = |group: &str| Vec::from_iter(group.split(',').filter_map(|it| it.parse::<u64>().ok()));
        let groups = Vec::from_iter(frozen.line.split_whitespace().map(numbers));
        let [minor, classes, coroutines, frame_objects, codes, others] =
            groups.try_into().expect("six groups");
        let process = Process::open(frozen.pid()).expect("it is stopped");
        let heap = Heap {
            memory: process.memory(),
            layout: Layout::of(minor[0]).expect("a known version"),
            frame_type: classes[2],
            coroutine_type: classes[3],
            generator_types: [classes[4]; 2],
            wrapper_types: [0; 2],
        };
        frozen.objects = [&classes[..], &coroutines, &frame_objects, &codes, &others].concat();
        let mut tasks = Self { frozen, process, heap, classes, coroutines, frame_objects, codes };
        tasks.frozen.objects.extend(tasks.frames(&tasks.code_reader()));
        tasks
    }

    fn code_reader(&self) -> Codes<'_> {
        Codes::of(&self.process, self.heap.layout, self.classes[1])
    }

    /// With no deadline, so that a reader that does not end by itself shows.
    fn frames(&self, codes: &Codes<'_>) -> Vec<u64> {
        let chains = self.heap.chains(&self.coroutines, &Window::endless());
        let calls = self.heap.greenlets(&self.frame_objects, codes, &Window::endless());
        chains.into_iter().chain(calls).flat_map(|stack| stack.frames).collect()
    }

    /// The names of the functions, classes and strings that are found.
    pub(crate) fn names_after(&self, damage: &[u8]) -> BTreeSet<String> {
        self.frozen.with_damage(damage, || {
            let (mut codes, mut classes) = (self.code_reader(), Classes::of(&self.process, self.classes[0]));
            let (Heap { memory, layout, .. }, bytecodes) = (self.heap, codes.bytecodes(&self.codes));
            let mut names = BTreeSet::new();
            for frame in self.frames(&codes) {
                for (code, offset) in self.heap.places(&[frame]) {
                    let copied = layout.inline.and_then(|it| callers_of(frame, code, memory, it, &mut codes));
                    let frames = copied.into_iter().flat_map(|(callers, _)| callers);
                    names.extend(frames.chain(codes.frame(code, offset)).map(|it| it.function.to_string()));
                }
            }
            for object in &self.frozen.objects {
                names.extend(classes.get(*object).map(|class| format!("class {}", class.name)));
                names.extend(codes.name(*object).map(|name| format!("str {name}")));
                let places =
                    memory.run_of_words(*object, 8).into_iter().filter_map(|it| bytecodes.place_of(it));
                let frames = places.filter_map(|(code, offset)| codes.frame(code, offset));
                names.extend(frames.map(|it| format!("in {}", it.function)));
            }
            names
        })
    }
}

#[cfg(test)]
mod tests {
    use monitor_test_support::{damages, installed};

    use super::*;

    #[test]
    fn pythons_heap_readers_end_on_damaged_memory() {
        if !installed(&["python3"]) {
            return;
        }
        let folders = std::env::var("MONITOR_TEST_VERSIONS").unwrap_or_default();
        let is_known = |folder: &&str| {
            folder.rsplit_once("/python-3.").and_then(|(_, minor)| Layout::of(minor.parse().ok()?)).is_some()
        };
        let others = folders.lines().filter(is_known).map(|folder| format!("{folder}/bin/python"));
        for python in others.chain(["python3".into()]) {
            let tasks = Tasks::start(&python);
            let whole = tasks.names_after(&[]);
            let spoilt = Vec::from_iter(damages().map(|damage| tasks.names_after(&damage)));
            for name in ["handle", "fetch", "serve", "class Backlog", "str fetch"] {
                assert!(whole.contains(name), "{python}: no {name} in {whole:?}");
                assert!(spoilt.iter().any(|it| !it.contains(name)), "{python}: no damage reached {name}");
            }
            assert_eq!(tasks.names_after(&[]), whole);
        }
    }
}
