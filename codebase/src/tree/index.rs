//! The source files of a codebase, found by how their paths end.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use monitor_model::Window;

use super::Codebase;
use crate::{detached, walk};

const TIME_LIMIT: Duration = Duration::from_secs(5);
const FILE_LIMIT: usize = 500_000;

#[derive(Default)]
pub(super) struct Index {
    /// Sorted paths written backwards, `a.ts/cart/src/`, so that those that end alike are neighbours.
    backwards: Vec<String>,
    pub(super) complete: bool,
}

/// Files that end in the same `shared` parts as some path.
pub(super) struct Alike<'a> {
    pub(super) shared: usize,
    backwards: &'a [String],
}

impl Index {
    pub(super) fn build(codebase: &Codebase) -> Self {
        if !codebase.may_walk() {
            return Self::default();
        }
        let window = Window::of(TIME_LIMIT);
        let found = Arc::new(Mutex::new(Vec::new()));
        let (root, sink, deadline) = (codebase.root.clone(), Arc::clone(&found), window.clone());
        let walked = detached::confined_until(&codebase.files, &window, move |files, prefix| {
            walk::source_files(files, prefix, &root, &deadline, || {
                |relative: &str, _| {
                    let backwards = relative.rsplit('/').flat_map(|part| [part, "/"]).collect::<String>();
                    let mut sink = sink.lock().unwrap_or_else(PoisonError::into_inner);
                    sink.push(backwards);
                    sink.len() < FILE_LIMIT
                }
            })
        });
        let mut backwards = std::mem::take(&mut *found.lock().unwrap_or_else(PoisonError::into_inner));
        backwards.sort_unstable();
        Self { backwards, complete: matches!(walked, Ok(Some(true))) }
    }

    /// The files that share the longest ending with `parts`, if any shares its last.
    pub(super) fn most_alike(&self, parts: &[&str]) -> Option<Alike<'_>> {
        let mut ending = String::new();
        let mut alike = Alike { shared: 0, backwards: &self.backwards };
        for part in parts.iter().rev() {
            ending.extend([part, "/"]);
            let from = &alike.backwards[alike.backwards.partition_point(|path| *path < ending)..];
            let backwards = &from[..from.partition_point(|path| path.starts_with(&ending))];
            if backwards.is_empty() {
                break;
            }
            alike = Alike { shared: alike.shared + 1, backwards };
        }
        (alike.shared > 0).then_some(alike)
    }
}

impl Alike<'_> {
    pub(super) fn paths(&self) -> impl ExactSizeIterator<Item = String> {
        self.backwards.iter().map(|path| path.split_terminator('/').rev().collect::<Vec<_>>().join("/"))
    }
}
