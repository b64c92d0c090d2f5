//! All that a process goes by: its name, its executable, its script, its unit and its container.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use monitor_adapters::EntryPoint;
use monitor_host::{Blocking, Container, Placement, Process, ProcessSummary};
use monitor_model::{Deployment, ProcessIdentity, clip};

/// The kernel keeps this many bytes of a name.
const NAME_LENGTH: usize = 15;
const SHOWN_LENGTH: usize = 80;
/// A shorter start of a container's id is too easily a word.
const SHORTEST_ID: usize = 4;

/// A script is found in a process's memory and its folder, and either can be stuck on a dead mount.
static READS: Blocking<u32> = Blocking::within(Duration::from_secs(3));

/// Which of a process's names was given. Where one word names several processes, the earliest kind counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Match {
    /// The kernel's name for it, or its script or module.
    Program,
    Executable,
    Unit,
    Container,
}

/// A name that was asked for.
pub(crate) struct Wanted<'a> {
    word: &'a str,
    /// The file that it leads to from here, if it is a path.
    file: Option<PathBuf>,
}

impl<'a> Wanted<'a> {
    pub(crate) fn of(word: &'a str) -> Self {
        Self { word, file: word.contains('/').then(|| Path::new(word).canonicalize().ok()).flatten() }
    }

    fn is_path(&self, path: &Path) -> bool {
        // `./app.py` means no other folder's, if there is one here.
        let may_be_an_end = Path::new(self.word).file_name().is_some()
            && !(self.word.starts_with("./") && self.file.is_some());
        self.file.as_deref() == Some(path)
            || (may_be_an_end && path.ends_with(self.word.trim_start_matches("./")))
    }
}

/// The names of one process, apart from the kernel's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    executable: Option<PathBuf>,
    entry: EntryPoint,
    /// What the kernel's name was cut from.
    whole_name: Option<String>,
    pub(crate) placement: Placement,
    container_names: Vec<String>,
}

impl Names {
    /// Those of each process, in order. One that does not answer in time has none.
    pub(crate) fn of_each(pids: impl IntoIterator<Item = u32>) -> Vec<Self> {
        Self::read(pids, None)
    }

    /// The same, as far as they could be `word`.
    pub(crate) fn like(pids: impl IntoIterator<Item = u32>, word: &str) -> Vec<Self> {
        Self::read(pids, Some(Path::new(word).file_stem().unwrap_or_default().to_string_lossy().into_owned()))
    }

    fn read(pids: impl IntoIterator<Item = u32>, stem: Option<String>) -> Vec<Self> {
        let read = move |pid: &u32| {
            let process = Process::open(*pid).ok().filter(|process| !process.summary().is_kernel)?;
            // Finding the entry point is dear, and it is nearly always among the arguments.
            let has =
                |stem: &String| process.arguments().iter().any(|word| word.to_string_lossy().contains(stem));
            let entry =
                if stem.as_ref().is_none_or(has) { EntryPoint::of(&process) } else { EntryPoint::default() };
            Some(Self {
                whole_name: whole_name(&process),
                executable: process.executable(),
                entry,
                placement: Placement::of(*pid),
                ..Self::default()
            })
        };
        let mut known: HashMap<Container, Vec<String>> = HashMap::new();
        let complete = |names: Option<Option<Self>>| {
            let mut names = names.flatten().unwrap_or_default();
            if let Some(container) = &names.placement.container {
                names.container_names =
                    known.entry(container.clone()).or_insert_with(|| container.names()).clone();
            }
            names
        };
        READS.each(pids.into_iter().collect(), read).into_iter().map(complete).collect()
    }

    /// What listings show of them.
    pub(crate) fn deployment(&self) -> Deployment {
        let file = self.entry.script.as_deref().and_then(Path::file_name).map(OsStr::to_string_lossy);
        let shown = |name: &str| clip(name, SHOWN_LENGTH).into_owned();
        Deployment {
            script: self.entry.name.as_deref().or(file.as_deref()).map(shown),
            unit: self.placement.unit.as_deref().map(shown),
            container: self.container_names.first().map(|name| shown(name)),
        }
    }

    /// What they tell of who it is.
    pub(crate) fn identity(&self) -> ProcessIdentity {
        let text = |path: &Option<PathBuf>| path.as_ref().map(|path| path.to_string_lossy().into_owned());
        ProcessIdentity {
            exe: text(&self.executable),
            main_script: text(&self.entry.script),
            ..Default::default()
        }
    }

    pub(crate) fn is_same_program(&self, other: &Self) -> bool {
        self.executable.is_some() && (&self.executable, &self.entry) == (&other.executable, &other.entry)
    }

    pub(crate) fn matches(&self, process: &ProcessSummary, wanted: &Wanted<'_>) -> Option<Match> {
        let (word, is_path) = (wanted.word, |path: &PathBuf| wanted.is_path(path));
        // A title may go on after the name.
        let is_whole = |whole: &String| {
            whole.strip_prefix(word).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        let is_script = |path: &PathBuf| is_path(path) || path.file_stem() == Some(OsStr::new(word));
        let has_id = |it: &Container| {
            it.id.as_ref().is_some_and(|id| word.len() >= SHORTEST_ID && id.starts_with(word))
        };
        let unit = self.placement.unit.as_deref();
        if process.name == word
            || (process.name.len() == NAME_LENGTH
                && word.starts_with(&process.name)
                && self.whole_name.as_ref().is_none_or(is_whole))
            || self.entry.name.as_deref() == Some(word)
            || self.entry.script.as_ref().is_some_and(is_script)
        {
            Some(Match::Program)
        } else if self.executable.as_ref().is_some_and(is_path) {
            // Runtimes rename their main thread, and with it the process.
            Some(Match::Executable)
        } else if unit.is_some_and(|unit| unit == word || unit.strip_suffix(".service") == Some(word)) {
            Some(Match::Unit)
        } else {
            let is_named = self.container_names.iter().any(|name| name == word);
            (is_named || self.placement.container.as_ref().is_some_and(has_id)).then_some(Match::Container)
        }
    }
}

fn whole_name(process: &Process) -> Option<String> {
    let name = Some(process.name()).filter(|name| name.len() == NAME_LENGTH)?;
    let paths = process.arguments().into_iter().map(PathBuf::from).chain(process.executable());
    paths.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).find(|file| file.starts_with(name))
}

/// Fills in the script, unit and container of each row that has a process.
pub(crate) fn label<T>(rows: &mut [T], slot: impl Fn(&mut T) -> Option<(u32, &mut Deployment)>) {
    let slots = Vec::from_iter(rows.iter_mut().filter_map(slot));
    let names = Names::of_each(slots.iter().map(|(pid, _)| *pid));
    slots.into_iter().zip(names).for_each(|((_, deployment), names)| *deployment = names.deployment());
}

/// Whether each of `processes` goes by one of `words`.
pub fn answer_to(processes: &[&ProcessSummary], words: &[String]) -> Vec<bool> {
    let mut verdicts = vec![false; processes.len()];
    for word in words {
        let (names, wanted) =
            (Names::like(processes.iter().map(|process| process.pid), word), Wanted::of(word));
        for ((verdict, process), names) in verdicts.iter_mut().zip(processes).zip(names) {
            *verdict |= names.matches(process, &wanted).is_some();
        }
    }
    verdicts
}
