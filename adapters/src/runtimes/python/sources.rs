//! The text of the files that a Python program's frames name.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use monitor_host::Process;
use monitor_model::{Files, Frame, decode_text};

const LARGEST_SOURCE: u64 = 4 << 20;
const MOST_SOURCES: usize = 128;

pub(super) fn is_library(frame: &Frame) -> bool {
    frame.file.as_deref().is_none_or(|file| {
        !file.starts_with('/') || ["/lib/python", "-packages/"].iter().any(|it| file.contains(it))
    })
}

pub(super) struct Sources {
    files: Arc<dyn Files>,
    texts: HashMap<Arc<str>, String>,
}

impl Sources {
    pub(super) fn of(process: &Process) -> Self {
        Self { files: process.files(), texts: HashMap::new() }
    }

    /// The lines of a frame's file.
    pub(super) fn lines(&mut self, frame: &Frame) -> std::str::Lines<'_> {
        let Some(file) = &frame.file else { return "".lines() };
        if !self.texts.contains_key(file) && self.texts.len() < MOST_SOURCES {
            let bytes = self.files.read(Path::new(&**file), LARGEST_SOURCE).unwrap_or_default();
            self.texts.insert(Arc::clone(file), decode_text(&bytes).into_owned());
        }
        self.texts.get(file).map_or("", String::as_str).lines()
    }

    /// Whether the innermost of the user's lines among some callers names what it calls.
    pub(super) fn leads_to(&mut self, callers: &[Frame], callee: &Frame) -> bool {
        let own = callers.iter().rposition(|frame| !is_library(frame));
        own.is_some_and(|own| self.calls(&callers[own], callers.get(own + 1).unwrap_or(callee)))
    }

    /// Whether the caller's line names the callee, or the class that it constructs.
    pub(super) fn calls(&mut self, caller: &Frame, callee: &Frame) -> bool {
        let is_in_name = |it: char| it.is_alphanumeric() || it == '_';
        let name = match callee.function.rsplit('.').next() {
            Some("__init__" | "__new__") => {
                let class =
                    self.lines_to(callee).into_iter().rev().find_map(|line| line.strip_prefix("class "));
                class.and_then(|rest| rest.split(|it| !is_in_name(it)).next()).map(String::from)
            }
            Some("__enter__") => Some("with".into()),
            name => name.map(String::from),
        };
        let line = self.lines_to(caller).pop().unwrap_or_default();
        !line.trim_start().starts_with("def ")
            && line.split(|it| !is_in_name(it)).any(|word| Some(word) == name.as_deref())
    }

    /// The lines of its file, up to its own.
    pub(super) fn lines_to(&mut self, frame: &Frame) -> Vec<&str> {
        let count = frame.line.unwrap_or(0) as usize;
        Some(self.lines(frame).take(count).collect::<Vec<_>>())
            .filter(|lines| lines.len() == count)
            .unwrap_or_default()
    }
}
