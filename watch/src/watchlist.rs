//! The watched processes, brought up to date at each tick.

use foldhash::HashMap;
use monitor_analysis::alerts::{self, Alert, Who};
use monitor_engine::watching::{OomCounters, ProcessSummary};

use crate::selection::{Id, Role, Selection, id_of};
use crate::watched::{Moment, Watched};

pub(crate) struct Watchlist {
    selection: Selection,
    /// With the number of the tick that last saw each alive.
    watched: HashMap<Id, (u64, Watched)>,
    /// Whether an alert has gone out for each.
    zombies: HashMap<Id, bool>,
    ticks: u64,
    oom_kills: Option<u64>,
}

/// What one tick found.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) alerts: Vec<Alert>,
    /// The processes whose end is worth recording.
    pub(crate) endings: Vec<(Alert, Watched)>,
}

impl Watchlist {
    pub(crate) fn new(selection: Selection) -> Self {
        Self {
            selection,
            watched: HashMap::default(),
            zombies: HashMap::default(),
            ticks: 0,
            oom_kills: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.watched.len()
    }

    /// Whether all the pids that were asked for are gone, and nothing else was asked for.
    pub(crate) fn is_over(&self) -> bool {
        self.selection.is_closed() && self.watched.values().all(|(_, watched)| watched.role != Role::Pinned)
    }

    pub(crate) fn get_mut(&mut self, id: &Id) -> Option<&mut Watched> {
        self.watched.get_mut(id).map(|(_, watched)| watched)
    }

    pub(crate) fn by_pid(&self, pid: u32) -> Option<&Watched> {
        self.watched.values().map(|(_, watched)| watched).find(|watched| watched.process.pid == pid)
    }

    pub(crate) fn sick(&mut self) -> impl Iterator<Item = &mut Watched> {
        self.watched.values_mut().map(|(_, watched)| watched).filter(|watched| watched.sickness.is_some())
    }

    /// `all` is the process table now. `most_zombies` are announced at once; the rest wait for later ticks.
    pub(crate) fn tick(
        &mut self,
        all: Vec<ProcessSummary>,
        moment: &Moment<'_>,
        most_zombies: usize,
    ) -> Findings {
        let mut findings = Findings::default();
        // A table that could not be read must not pass for the end of every process.
        if all.is_empty() {
            return findings;
        }
        self.ticks += 1;
        let (roles, earlier_zombies) = (self.selection.roles(&all), std::mem::take(&mut self.zombies));
        let mut new_zombies = Vec::new();
        for (process, role) in all.into_iter().zip(roles) {
            let id = id_of(&process);
            if process.is_zombie() {
                let was_announced = earlier_zombies.get(&id).copied();
                let is_due = was_announced == Some(false) && new_zombies.len() < most_zombies;
                let who = Who { pid: process.pid, name: &process.name };
                new_zombies.extend(is_due.then(|| alerts::zombie(who, process.parent)));
                self.zombies.extend(role.map(|_| (id, is_due || was_announced == Some(true))));
            } else if let Some((seen, watched)) = self.watched.get_mut(&id) {
                // An orphan is still the service's, and so is a process that has changed its name.
                (*seen, watched.role) = (self.ticks, role.unwrap_or(watched.role));
                watched.follow(process);
                watched.examine(moment, &mut findings.alerts);
            } else if let Some(role) = role {
                let mut watched = Watched::new(process, role, moment.now);
                watched.examine(moment, &mut findings.alerts);
                self.watched.insert(id, (self.ticks, watched));
            }
        }
        findings.alerts.splice(..0, new_zombies);
        // After the table, because a kill is counted before its victim is gone.
        self.poll_oom_kills(moment);
        let gone = self.watched.extract_if(|_, (seen, _)| *seen != self.ticks);
        findings.endings = gone.filter_map(|(_, (_, watched))| Some((watched.ending()?, watched))).collect();
        findings
    }

    fn poll_oom_kills(&mut self, moment: &Moment<'_>) {
        let before = std::mem::replace(&mut self.oom_kills, OomCounters::of_machine(moment.root));
        if before.is_none() || before != self.oom_kills {
            self.watched.values_mut().for_each(|(_, watched)| watched.poll_oom_kills(moment.now));
        }
    }
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use std::fs;
    use std::path::Path;
    use std::process::{Command, Stdio};

    use monitor_analysis::alerts::Rule;
    use monitor_engine::{Engine, RunOptions, Target};
    use monitor_model::Confidence;

    use super::*;
    use crate::Options;

    const SLICE: &str = "sys/fs/cgroup/system.slice";
    const SERVICE: &str = "sys/fs/cgroup/system.slice/shop.service";

    fn write(root: &Path, name: &str, text: &str) {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), text).unwrap();
    }

    fn count_kills(root: &Path, group: &str, kills: u32) {
        write(
            root,
            &format!("{group}/memory.events"),
            &format!("low 0\nhigh 0\nmax 9\noom 2\noom_kill {kills}\n"),
        );
    }

    /// Watches a real process whose control groups are a recorded tree, and ends it once `meanwhile` has run.
    fn ending(meanwhile: impl FnOnce(&Path)) -> (Rule, Confidence) {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let (tree, engine) = (tempfile::tempdir().unwrap(), Engine::open(None, None));
        let root = tree.path();
        write(root, &format!("proc/{}/cgroup", child.id()), "0::/system.slice/shop.service\n");
        write(root, "proc/self/mountinfo", "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw\n");
        write(root, "proc/vmstat", "pgfault 11\noom_kill 5\n");
        count_kills(root, SLICE, 5);
        count_kills(root, SERVICE, 1);
        let options = Options { pinned: vec![Target::Pid(child.id())], ..Options::default() };
        let mut watchlist = Watchlist::new(Selection::new(&engine, &options).unwrap());
        let labels = RunOptions::default();
        let at =
            |now| Moment { now, sick_for: 10.0, kept_seconds: 60.0, root, engine: &engine, labels: &labels };
        let table = |pid| vec![engine.process_to_watch(&Target::Pid(pid)).unwrap()];
        while table(child.id())[0].state != 'S' {
            std::thread::yield_now();
        }
        assert!(watchlist.tick(table(child.id()), &at(0.0), 1).endings.is_empty());

        meanwhile(root);
        write(root, "proc/vmstat", "pgfault 12\noom_kill 6\n");
        fs::remove_dir_all(root.join(format!("proc/{}", child.id()))).unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();
        let (alert, _) = watchlist.tick(table(std::process::id()), &at(1.0), 1).endings.remove(0);
        assert!(watchlist.is_over());
        (alert.rule, alert.finding().confidence)
    }

    #[test]
    fn a_kill_that_its_group_counts_is_the_cause() {
        assert_eq!(ending(|root| count_kills(root, SERVICE, 2)), (Rule::OomKill, Confidence::High));
    }

    #[test]
    fn a_group_that_is_gone_or_made_anew_leaves_the_count_of_the_one_above() {
        for is_restarted in [false, true] {
            let restart = |root: &Path| {
                fs::rename(root.join(SERVICE), root.join("removed")).unwrap();
                count_kills(root, SLICE, 6);
                if is_restarted {
                    count_kills(root, SERVICE, 0);
                }
            };
            assert_eq!(ending(restart), (Rule::OomKill, Confidence::Medium));
        }
    }

    #[test]
    fn a_kill_in_another_group_is_not() {
        assert_eq!(ending(|root| count_kills(root, SLICE, 6)).0, Rule::ProcessVanished);
    }
}
