//! The process table, filtered and sorted.

use monitor_model::{MetricState, ProcessRow, Window, clip};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GLANCE, Operation, passes};
use crate::names::label;
use crate::{Engine, Error};

const USUAL_LIMIT: usize = 50;
const MOST: usize = 1000;

/// The order of a process list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProcessOrder {
    /// Busiest first.
    #[default]
    Cpu,
    /// Largest first.
    Memory,
    /// By rising pid.
    Pid,
    /// By name.
    Name,
}

/// Asks for a [`ProcessList`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessesRequest {
    /// The order.
    pub sort: ProcessOrder,
    /// Part of the name, script, unit or container, in any case.
    pub filter: Option<String>,
    /// The most to list: 50 if it is 0, and at most 1,000.
    pub limit: usize,
    /// Whether to list root's processes. Root always sees them.
    pub include_system: bool,
    /// Whether to list kernel threads.
    pub include_kernel: bool,
}

/// Part of the process table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessList {
    /// How many processes there are.
    pub total: usize,
    /// How many pass the filters.
    pub matched: usize,
    /// How many are listed.
    pub returned: usize,
    /// The most that would be listed.
    pub limit: usize,
    /// The order.
    pub sort: ProcessOrder,
    /// The filter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// Whether root's processes are among them.
    pub includes_system: bool,
    /// Whether the limit left some out.
    pub truncated: bool,
    /// Whether the process table could be read.
    pub state: MetricState,
    /// The processes.
    pub processes: Vec<ProcessRow>,
}

/// monitor is a process itself, so an empty table is one that could not be read.
pub(crate) fn readable<T>(table: Vec<T>) -> Result<Vec<T>, Error> {
    use monitor_model::{Code, Limitation};
    if table.is_empty() {
        let message = "the process table cannot be read";
        return Err(Limitation::new(Code::PermissionDenied, message, "check that /proc is mounted").into());
    }
    Ok(table)
}

impl Operation for ProcessesRequest {
    const NAME: &str = "processes";
    type Output = ProcessList;

    fn run(&self, _: &Engine, run: &Window) -> Result<ProcessList, Error> {
        let mut rows = readable(monitor_host::process_rows(GLANCE, run))?;
        let is_root = rows.iter().any(|row| row.pid == std::process::id() && row.is_system);
        let (total, includes_system) = (rows.len(), self.include_system || is_root);
        let filter = self.filter.as_deref().map(str::trim).filter(|text| !text.is_empty());
        rows.retain(
            |row| if row.is_kernel { self.include_kernel } else { includes_system || !row.is_system },
        );
        let label_all = |rows: &mut [ProcessRow]| label(rows, |row| Some((row.pid, &mut row.deployment)));
        if filter.is_some() {
            label_all(&mut rows);
            rows.retain(|row| row.deployment.names().chain([&*row.name]).any(|name| passes(filter, name)));
        }
        match self.sort {
            ProcessOrder::Cpu => {}
            ProcessOrder::Memory => rows.sort_by_key(|row| std::cmp::Reverse(row.memory)),
            ProcessOrder::Pid => rows.sort_by_key(|row| row.pid),
            ProcessOrder::Name => rows.sort_by_cached_key(|row| (row.name.to_lowercase(), row.pid)),
        }
        let (matched, limit) = (rows.len(), if self.limit == 0 { USUAL_LIMIT } else { self.limit.min(MOST) });
        rows.truncate(limit);
        if filter.is_none() {
            label_all(&mut rows);
        }
        Ok(ProcessList {
            total,
            matched,
            returned: rows.len(),
            limit,
            sort: self.sort,
            filter: filter.map(|text| clip(text, 64).into()),
            includes_system,
            truncated: matched > limit,
            state: MetricState::OBSERVED,
            processes: rows,
        })
    }
}
