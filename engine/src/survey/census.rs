//! Every service of this machine, brought up to date at each reading. It only reads what the kernel shows.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use monitor_analysis::{ROUND_SECONDS, is_wrapper};
use monitor_host::{Process, ProcessSummary, descendants, host_load, list_processes, open_ports, rows_of};
use monitor_model::{
    Confidence, Overview, ProcessKey, ProcessRow, Service, ServiceProcess, Symptom, Window, percent,
};

use super::round::Rounds;
use super::usage::Usage;
use crate::Error;
use crate::forest::Forest;
use crate::names::Names;
use crate::operations::readable;

/// A younger process may still start another program under the same name.
const SETTLED_SECONDS: f64 = 2.0;
/// A service whose passing children use this much of a core is not called healthy in a hurry.
const BUSY_PERCENT: f64 = 25.0;

/// A service's processes, each with the way to it from the first.
type Members<'a> = Vec<(Vec<u32>, &'a ProcessSummary)>;

pub(crate) struct Census {
    clock: Window,
    usage: Usage,
    /// With the process as it was when they were read.
    names: HashMap<ProcessKey, (ProcessSummary, Names)>,
    rounds: HashMap<ProcessKey, Rounds>,
    /// When the listening ports were read, and each with its pid.
    ports: (f64, Vec<(u32, u16)>),
}

impl Census {
    pub(crate) fn new() -> Self {
        let (names, rounds) = (HashMap::new(), HashMap::new());
        Self {
            clock: Window::endless(),
            usage: Usage::default(),
            names,
            rounds,
            ports: (f64::MIN, Vec::new()),
        }
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.clock.elapsed().as_secs_f64()
    }

    pub(crate) fn read(&mut self) -> Result<Overview, Error> {
        let all = readable(list_processes())?;
        self.usage.add(self.seconds(), &all);
        let (me, forest) = (std::process::id(), Forest::of(&all));
        let ours = Vec::from_iter(descendants(me, &all).iter().map(|process| process.pid).chain([me]));
        let others = Vec::from_iter(all.iter().filter(|it| !it.is_kernel && !ours.contains(&it.pid)));
        self.learn_names(&others);
        self.learn_ports();
        let names: HashMap<u32, &Names> =
            self.names.iter().map(|(key, (_, names))| (key.pid, names)).collect();

        let mut families: HashMap<ProcessKey, Members<'_>> = HashMap::new();
        for process in others {
            let is_there = names.contains_key(&process.pid);
            let way = forest.way_to_head(if is_there { process.pid } else { process.parent }, |pid| {
                names.get(&pid).copied()
            });
            let Some(head) = way.last().map(|head| head.key()) else { continue };
            if is_there {
                families
                    .entry(head)
                    .or_default()
                    .push((way.iter().rev().map(|it| it.pid).collect(), process));
            } else if let Some(rounds) =
                self.rounds.get_mut(&head).filter(|_| process.age_seconds < SETTLED_SECONDS)
            {
                rounds.glimpse(process.name.clone());
            }
        }
        self.rounds.retain(|head, _| families.contains_key(head));
        for (head, members) in &mut families {
            members.sort_by(|a, b| a.0.cmp(&b.0));
            let named = Vec::from_iter(members.iter().map(|(_, process)| (*process, names[&process.pid])));
            self.rounds.entry(*head).or_default().read(self.clock.elapsed().as_secs_f64(), &named);
        }

        let loads =
            families.values().flatten().map(|(_, process)| (*process, self.usage.percent(process.key())));
        let mut rows = HashMap::from_iter(rows_of(loads).into_iter().map(|row| (row.pid, row)));
        let services = families.iter().filter_map(|(head, members)| self.service(*head, members, &mut rows));
        let mut services = Vec::from_iter(services);
        services.sort_by_key(|it| {
            let sickness = it.symptom.is_fault().then_some(it.confidence);
            (Reverse((sickness, it.cpu_percent.round() as u64, it.memory)), it.pid)
        });
        let host = host_load();
        Ok(Overview {
            hostname: host.hostname,
            taken: Timestamp::now(),
            seconds: (self.seconds() * 10.0).round() / 10.0,
            cores: host.cores,
            memory_total: host.memory_total_bytes,
            memory_used: host
                .memory_total_bytes
                .zip(host.memory_available_bytes)
                .map(|(all, free)| all.saturating_sub(free)),
            services,
        })
    }

    /// Leaves names for those of `processes` that still run.
    fn learn_names(&mut self, processes: &[&ProcessSummary]) {
        let (mut earlier, mut unknown) = (std::mem::take(&mut self.names), Vec::new());
        for process in processes.iter().filter(|process| !process.is_zombie()) {
            let stands = |(then, _): &(ProcessSummary, Names)| {
                then.name == process.name && then.age_seconds >= SETTLED_SECONDS
            };
            match earlier.remove(&process.key()).filter(stands) {
                Some(known) => drop(self.names.insert(process.key(), known)),
                None => unknown.push(*process),
            }
        }
        let learnt = unknown.iter().zip(Names::of_each(unknown.iter().map(|process| process.pid)));
        let living =
            learnt.filter(|(it, _)| Process::open(it.pid).is_ok_and(|now| !now.summary().is_exiting));
        self.names.extend(living.map(|(process, names)| (process.key(), ((*process).clone(), names))));
    }

    fn learn_ports(&mut self) {
        if self.seconds() - self.ports.0 >= ROUND_SECONDS {
            let held = open_ports()
                .ports
                .into_iter()
                .filter_map(|it| it.pid?.parse().ok().zip(it.port.parse().ok()));
            self.ports = (self.seconds(), held.collect());
        }
    }

    fn service(
        &self,
        head: ProcessKey,
        members: &Members<'_>,
        rows: &mut HashMap<u32, ProcessRow>,
    ) -> Option<Service> {
        let verdict = self.rounds.get(&head).and_then(|rounds| rounds.verdict.as_ref());
        let describe = |(way, process): &(Vec<u32>, &ProcessSummary)| {
            let deployment = self.names.get(&process.key())?.1.deployment();
            let judged = verdict.and_then(|it| it.members.iter().find(|member| member.pid == process.pid));
            Some(ServiceProcess {
                row: ProcessRow { deployment, ..rows.remove(&process.pid)? },
                started: process.started,
                depth: way.len() - 1,
                symptom: judged.map_or(Symptom::Unknown, |member| member.symptom),
            })
        };
        let processes = Vec::from_iter(members.iter().filter_map(describe));
        let sick = verdict.filter(|it| it.finding.symptom.is_fault()).map(|it| it.subject);
        // A wrapper lends its name only if nothing that lasts works under it.
        let works = |(_, it): &&(Vec<u32>, &ProcessSummary)| {
            !is_wrapper(&it.name) && it.age_seconds >= SETTLED_SECONDS
        };
        let worker = members
            .iter()
            .filter(works)
            .min_by_key(|(way, it)| (Some(it.pid) != sick, way.len(), it.started));
        let named = worker.and_then(|(_, worker)| processes.iter().find(|it| it.row.pid == worker.pid));
        let named = &named.or(processes.first())?.row;
        let ports = self.ports.1.iter().filter(|(pid, _)| processes.iter().any(|it| it.row.pid == *pid));
        let cpu_percent = percent(processes.iter().filter_map(|it| it.row.cpu_percent).sum(), 100.0);
        let is_unexplained =
            cpu_percent >= BUSY_PERCENT && self.rounds.get(&head).is_some_and(Rounds::is_unsettled);
        let verdict = verdict.filter(|it| it.finding.symptom.is_fault() || !is_unexplained);
        let (symptom, confidence, summary) = verdict.map_or_else(
            || (Symptom::Unknown, Confidence::Low, "it has not been watched for long enough".into()),
            |it| (it.finding.symptom, it.finding.confidence, it.finding.summary.clone()),
        );
        Some(Service {
            pid: head.pid,
            started: head.started,
            name: named.name.clone(),
            deployment: named.deployment.clone(),
            ports: Vec::from_iter(BTreeSet::from_iter(ports.map(|(_, port)| *port))),
            cpu_percent,
            memory: processes.iter().filter_map(|it| it.row.memory).sum(),
            symptom,
            confidence,
            summary,
            processes,
        })
    }
}
