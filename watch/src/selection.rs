//! Which processes are watched.

use foldhash::{HashMap, HashSet};
use monitor_engine::watching::{ProcessSummary, answer_to, descendants};
use monitor_engine::{Engine, Error, Target};

use crate::Options;

/// A young process may still start another program under the same name.
const SETTLED_SECONDS: f64 = 5.0;

/// A pid and a start time, so that a reused pid is another process.
pub(crate) type Id = (u32, u64);

pub(crate) fn id_of(process: &ProcessSummary) -> Id {
    (process.pid, process.started)
}

/// Why a process is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Every process is.
    Bystander,
    /// It descends from one that was asked for. Workers and helpers come and go.
    Kin,
    /// It was asked for by name.
    Named,
    /// It was asked for by pid.
    Pinned,
}

pub(crate) struct Selection {
    pinned: Vec<Id>,
    names: Vec<String>,
    /// Whether each process has one of the names, and its own name when that was decided.
    verdicts: HashMap<Id, (String, bool)>,
}

impl Selection {
    /// Fails for a pid that does not exist, or that is to be investigated and never could be.
    pub(crate) fn new(engine: &Engine, options: &Options) -> Result<Self, Error> {
        let pin = |target: &Target| {
            let process = engine.process_to_watch(target)?;
            match process.protection().filter(|_| options.investigate || process.is_kernel) {
                Some(why) => Err(Error::Protected { pid: process.pid, name: process.name, why }),
                None => Ok(id_of(&process)),
            }
        };
        let pinned = options.pinned.iter().map(pin).collect::<Result<_, _>>()?;
        Ok(Self { pinned, names: options.names.clone(), verdicts: HashMap::default() })
    }

    /// Whether no process that starts later can be chosen for itself.
    pub(crate) fn is_closed(&self) -> bool {
        self.names.is_empty() && !self.pinned.is_empty()
    }

    /// The role of each of `all`, in order. Kernel threads, monitor and what it has started have none.
    pub(crate) fn roles(&mut self, all: &[ProcessSummary]) -> Vec<Option<Role>> {
        let me = std::process::id();
        let has_children = all.iter().any(|process| process.parent == me);
        let mut ours: HashSet<u32> = HashSet::from_iter([me]);
        if has_children {
            ours.extend(descendants(me, all).iter().map(|process| process.pid));
        }
        let is_eligible = |process: &ProcessSummary| {
            !process.is_kernel && !ours.contains(&process.pid) && !ours.contains(&process.parent)
        };
        if self.pinned.is_empty() && self.names.is_empty() {
            return all.iter().map(|process| is_eligible(process).then_some(Role::Bystander)).collect();
        }
        self.match_names(all.iter().filter(|process| is_eligible(process) && !process.is_zombie()));
        let is_pinned = |process: &ProcessSummary| self.pinned.contains(&id_of(process));
        let has_name =
            |process: &ProcessSummary| self.verdicts.get(&id_of(process)).is_some_and(|(_, has)| *has);
        let parents: HashMap<u32, u32> = all.iter().map(|process| (process.pid, process.parent)).collect();
        let chosen: HashSet<u32> =
            all.iter().filter(|it| is_pinned(it) || has_name(it)).map(|it| it.pid).collect();
        let role = |process: &ProcessSummary| {
            // The table is not read in an instant, so a chain of parents could loop.
            let mut ancestors = std::iter::successors(Some(process.parent), |pid| parents.get(pid).copied())
                .take(parents.len());
            match () {
                () if is_pinned(process) => Some(Role::Pinned),
                () if !is_eligible(process) => None,
                () if ancestors.any(|pid| chosen.contains(&pid)) => Some(Role::Kin),
                () => has_name(process).then_some(Role::Named),
            }
        };
        all.iter().map(role).collect()
    }

    fn match_names<'a>(&mut self, processes: impl Iterator<Item = &'a ProcessSummary>) {
        if self.names.is_empty() {
            return;
        }
        let mut earlier = std::mem::take(&mut self.verdicts);
        let mut undecided = Vec::new();
        for process in processes {
            let stands =
                |(name, _): &(String, bool)| *name == process.name && process.age_seconds > SETTLED_SECONDS;
            match earlier.remove(&id_of(process)).filter(stands) {
                Some(verdict) => drop(self.verdicts.insert(id_of(process), verdict)),
                None => undecided.push(process),
            }
        }
        let decided = undecided.iter().zip(answer_to(&undecided, &self.names));
        self.verdicts.extend(decided.map(|(process, has)| (id_of(process), (process.name.clone(), has))));
    }
}
