//! Which processes make one service.

use std::collections::{HashMap, HashSet};
use std::iter::successors;

use monitor_host::ProcessSummary;

use crate::names::Names;

/// The process table as trees.
pub(crate) struct Forest<'a> {
    processes: HashMap<u32, &'a ProcessSummary>,
    /// monitor and its ancestors. What they have started is no part of them.
    ours: HashSet<u32>,
}

impl<'a> Forest<'a> {
    pub(crate) fn of(all: &'a [ProcessSummary]) -> Self {
        let forest = Self { processes: all.iter().map(|it| (it.pid, it)).collect(), ours: HashSet::new() };
        let ours = forest.lineage(std::process::id()).map(|process| process.pid).collect();
        Self { ours, ..forest }
    }

    /// A process, and then its ancestors.
    pub(crate) fn lineage(&self, pid: u32) -> impl Iterator<Item = &'a ProcessSummary> {
        let get = |pid| self.processes.get(&pid).copied();
        // The table is not read in an instant, so a chain of parents could loop.
        successors(get(pid), move |process| get(process.parent)).take(self.processes.len())
    }

    /// The same up to the first process of its service.
    ///
    /// Workers and helpers stay in their parent's process group, or run its program. Shells, supervisors and init
    /// systems give each job a group of its own.
    pub(crate) fn way_to_head<'n>(
        &self,
        pid: u32,
        names: impl Fn(u32) -> Option<&'n Names>,
    ) -> Vec<&'a ProcessSummary> {
        let mut way: Vec<&ProcessSummary> = Vec::new();
        for parent in self.lineage(pid) {
            let belongs = |child: &&ProcessSummary| {
                let is_kin = |(one, other): (&Names, &Names)| {
                    one.placement == other.placement
                        && (child.group == parent.group || one.is_same_program(other))
                };
                parent.protection().is_none()
                    && !self.ours.contains(&parent.pid)
                    && names(child.pid).zip(names(parent.pid)).is_some_and(is_kin)
            };
            if !way.last().is_none_or(belongs) {
                break;
            }
            way.push(parent);
        }
        way
    }
}
