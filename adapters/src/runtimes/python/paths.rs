//! Where the files of a Python program's frames are. Python keeps each path as it was given, links and all.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use monitor_codebase::SourceFile;
use monitor_host::Process;
use monitor_model::{Frame, decode_text};

use crate::runtimes::releases::earlier_paths;

const MOST_PATHS: usize = 10_000;
const LARGEST_SOURCE: u64 = 4 << 20;

pub(super) struct Paths<'a> {
    process: &'a Process,
    known: HashMap<Arc<str>, Arc<str>>,
}

impl<'a> Paths<'a> {
    pub(super) fn of(process: &'a Process) -> Self {
        Self { process, known: HashMap::new() }
    }

    /// Gives a frame the file that it was loaded from. A relative path stays so if the process has left its folder.
    pub(super) fn place(&mut self, frame: &mut Frame) {
        let Some(given) = frame.file.clone().filter(|file| !file.starts_with('<')) else { return };
        let path = self.known.get(&given).cloned().unwrap_or_else(|| {
            self.find(&given, frame).map_or(Arc::clone(&given), |path| path.to_string_lossy().into())
        });
        if self.known.len() < MOST_PATHS {
            self.known.insert(given, Arc::clone(&path));
        }
        frame.file = Some(path);
    }

    fn find(&self, given: &str, frame: &Frame) -> Option<PathBuf> {
        let (files, is_absolute) = (self.process.files(), Path::new(given).is_absolute());
        let path: PathBuf = if is_absolute {
            given.into()
        } else {
            self.process.working_folder()?.join(given).components().collect()
        };
        let ran = |path: &PathBuf| {
            let text = decode_text(&files.read(path, LARGEST_SOURCE).unwrap_or_default()).into_owned();
            frame.line.is_some_and(|line| SourceFile::parse(given, text).may_have(&frame.function, line))
        };
        earlier_paths(self.process, &path)
            .into_iter()
            .find(ran)
            .or_else(|| (!is_absolute && files.exists(&path)).then_some(path))
    }
}
