//! The CPU that each process has used lately, with that of the children that it has collected.

use std::collections::{HashMap, VecDeque};

use monitor_host::ProcessSummary;
use monitor_model::ProcessKey;

use crate::forest::Forest;

/// A shorter stretch holds too few of the kernel's ticks.
const STRETCH_SECONDS: f64 = 1.9;

#[derive(Default)]
pub(super) struct Usage {
    before: Option<(f64, Vec<ProcessSummary>)>,
    /// The length of each recent step, and the CPU seconds of each process in it.
    steps: VecDeque<(f64, HashMap<ProcessKey, f64>)>,
}

impl Usage {
    pub(super) fn add(&mut self, now: f64, all: &[ProcessSummary]) {
        if let Some((then, before)) = self.before.replace((now, all.to_vec())) {
            let mut step = used_between(&before, all);
            // What a child used in the earlier steps still counts for its service.
            for (gone, heir) in heirs(&before, &step) {
                for (_, used) in &mut self.steps {
                    *used.entry(heir).or_default() += used.remove(&gone.key()).unwrap_or(0.0);
                }
            }
            step.retain(|_, seconds| *seconds > 0.0);
            self.steps.push_back((now - then, step));
        }
        while self.steps.iter().skip(1).map(|(seconds, _)| seconds).sum::<f64>() >= STRETCH_SECONDS {
            self.steps.pop_front();
        }
    }

    /// 100 is one core.
    pub(super) fn percent(&self, key: ProcessKey) -> f64 {
        let seconds: f64 = self.steps.iter().map(|(seconds, _)| seconds).sum();
        let used: f64 = self.steps.iter().filter_map(|(_, used)| used.get(&key)).sum();
        if used > 0.0 { 100.0 * used / seconds } else { 0.0 }
    }
}

/// Each process that is gone, with its nearest ancestor among those that are `left`.
fn heirs<'a, T>(
    before: &'a [ProcessSummary],
    left: &HashMap<ProcessKey, T>,
) -> Vec<(&'a ProcessSummary, ProcessKey)> {
    let (forest, gone) = (Forest::of(before), before.iter().filter(|it| !left.contains_key(&it.key())));
    let heir = |it: &ProcessSummary| {
        forest.lineage(it.parent).map(ProcessSummary::key).find(|key| left.contains_key(key))
    };
    gone.filter_map(|process| Some((process, heir(process)?))).collect()
}

fn used_between(before: &[ProcessSummary], after: &[ProcessSummary]) -> HashMap<ProcessKey, f64> {
    let mut used: HashMap<_, _> =
        after.iter().map(|it| (it.key(), [it.cpu_seconds, it.children_cpu_seconds])).collect();
    for process in before {
        if let Some([own, children]) = used.get_mut(&process.key()) {
            (*own, *children) = (*own - process.cpu_seconds, *children - process.children_cpu_seconds);
        }
    }
    // Whoever collected a child has gained the time of its whole life, and most of that is counted already.
    for (gone, heir) in heirs(before, &used) {
        used.entry(heir)
            .and_modify(|[_, children]| *children -= gone.cpu_seconds + gone.children_cpu_seconds);
    }
    used.into_iter().map(|(key, [own, children])| (key, own.max(0.0) + children.max(0.0))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_that_has_exited_counts_once() {
        let me = monitor_host::Process::open(std::process::id()).unwrap().summary().clone();
        let process = |pid, parent, cpu_seconds, children_cpu_seconds| ProcessSummary {
            pid,
            parent,
            cpu_seconds,
            children_cpu_seconds,
            ..me.clone()
        };
        let mut usage = Usage::default();
        usage.add(0.0, &[process(2, 1, 3.0, 100.0), process(3, 2, 39.5, 0.0), process(4, 3, 5.0, 0.0)]);
        usage.add(1.0, &[process(2, 1, 3.0, 100.0), process(3, 2, 40.0, 0.0), process(4, 3, 5.0, 0.0)]);
        // The job and its helper had used 45 s. They, and children that were never seen, used 1.5 s more.
        usage.add(2.0, &[process(2, 1, 3.25, 146.5), process(5, 2, 0.125, 0.0)]);
        assert_eq!([2, 5].map(|pid| usage.percent(ProcessKey { pid, ..me.key() })), [112.5, 6.25]);
    }
}
