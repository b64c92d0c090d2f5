//! Processes with their executables and folders: by pattern, or by pid.

use std::str::FromStr;

use monitor_model::{ProcessDetails, Window, clip};
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::processes::readable;
use super::{GLANCE, Operation, ProcessOrder};
use crate::names::label;
use crate::{Engine, Error};

const LONGEST_PATTERN: usize = 1000;
const COMPILED_BYTES: usize = 1 << 20;
const MOST: usize = 1000;

/// A field that a pattern is tried on. Arguments are none: a search would give their secrets away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "they are the fields of `ProcessDetails`")]
pub enum SearchField {
    Name,
    Cmd,
    User,
    State,
    Exe,
    Cwd,
    Script,
    Unit,
    Container,
}

impl FromStr for SearchField {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        serde_json::from_value(text.trim().to_lowercase().into()).map_err(|_| {
            let text = clip(text, 40);
            Error::InvalidArgument(format!(
                "{text:?} is no field; choose from name, cmd, user, state, exe, cwd, script, unit, container"
            ))
        })
    }
}

impl SearchField {
    fn of(self, process: &ProcessDetails) -> Option<&str> {
        Some(match self {
            Self::Name => &process.name,
            Self::Cmd => &process.cmd,
            Self::User => &process.user,
            Self::State => &process.state,
            Self::Exe => &process.exe,
            Self::Cwd => &process.cwd,
            Self::Script => process.deployment.script.as_ref()?,
            Self::Unit => process.deployment.unit.as_ref()?,
            Self::Container => process.deployment.container.as_ref()?,
        })
    }
}

/// Asks for [`ProcessMatches`], among every user's processes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SearchRequest {
    /// A regular expression. Without one, every process matches.
    pub pattern: Option<String>,
    /// Where it may match; the name, if there is none.
    pub fields: Vec<SearchField>,
    /// The order.
    pub sort: ProcessOrder,
    /// The most to list, from 1 to 1,000.
    pub limit: usize,
    /// Whether to leave out kernel threads.
    pub without_kernel: bool,
}

/// The processes that a pattern found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessMatches {
    /// The processes.
    pub processes: Vec<ProcessDetails>,
    /// How many match.
    pub total: usize,
    /// Whether some were left out.
    pub truncated: bool,
}

fn compile(pattern: &str) -> Result<Regex, Error> {
    if pattern.is_empty() || pattern.len() > LONGEST_PATTERN {
        return Err(Error::InvalidArgument("give a regular expression of 1 to 1,000 bytes".into()));
    }
    RegexBuilder::new(pattern).size_limit(COMPILED_BYTES).build().map_err(|error| {
        // The lines before the last repeat the pattern.
        let said = error.to_string();
        let why = said.lines().last().unwrap_or_default().trim_start_matches("error: ").trim_end_matches('.');
        let pattern = clip(pattern, 80);
        Error::InvalidArgument(format!(
            "{pattern:?} is not a regular expression: {why}; put \\ before a character that is meant as it is"
        ))
    })
}

impl Operation for SearchRequest {
    const NAME: &str = "search";
    type Output = ProcessMatches;

    fn run(&self, _: &Engine, run: &Window) -> Result<ProcessMatches, Error> {
        if self.limit == 0 {
            return Err(Error::InvalidArgument("ask for at least one process".into()));
        }
        let pattern = self.pattern.as_deref().map(compile).transpose()?;
        let fields = if self.fields.is_empty() { &[SearchField::Name] } else { self.fields.as_slice() };
        let mut processes = readable(monitor_host::process_details(GLANCE, run))?;
        processes.retain(|process| !(self.without_kernel && process.is_kernel));
        label(&mut processes, |process| Some((process.pid, &mut process.deployment)));
        if let Some(pattern) = pattern {
            processes.retain(|it| {
                fields.iter().filter_map(|field| field.of(it)).any(|text| pattern.is_match(text))
            });
        }
        match self.sort {
            ProcessOrder::Cpu => {}
            ProcessOrder::Memory => processes.sort_by_key(|process| std::cmp::Reverse(process.mem_bytes)),
            ProcessOrder::Pid => processes.sort_by_key(|process| process.pid),
            ProcessOrder::Name => processes.sort_by_cached_key(|one| (one.name.to_lowercase(), one.pid)),
        }
        let total = processes.len();
        processes.truncate(self.limit.min(MOST));
        Ok(ProcessMatches { truncated: processes.len() < total, processes, total })
    }
}

/// Asks for one process's details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessInfoRequest {
    /// The process.
    pub pid: u32,
}

impl Operation for ProcessInfoRequest {
    const NAME: &str = "process_info";
    type Output = ProcessDetails;

    fn run(&self, _: &Engine, run: &Window) -> Result<ProcessDetails, Error> {
        let mut details = monitor_host::process_details_of(self.pid, GLANCE, run)?;
        label(std::slice::from_mut(&mut details), |process| Some((process.pid, &mut process.deployment)));
        Ok(details)
    }
}
