//! The lines that may keep what is allocated: those that add to a container, in the functions that allocate.

use std::collections::HashSet;

use monitor_model::{Frame, Profile, mask};

use super::Scripts;
use crate::runtimes::adding::added_to;

const MOST_STACKS: usize = 40;

pub(super) struct Keeper {
    /// It ends at the line.
    pub(super) stack: Vec<Frame>,
    /// As the line spells it.
    pub(super) container: String,
    /// Whether it is on the heaviest stack, and its container is neither a local nor a parameter.
    pub(super) is_lead: bool,
}

impl Keeper {
    pub(super) fn adds_to_any(&self, names: &[String]) -> bool {
        names.iter().any(|name| self.container.rsplit(['.', '#']).next() == name.rsplit('#').next())
    }

    /// The allocations, with those under its function charged to its line.
    fn charged(&self, allocations: &Profile) -> Option<Profile> {
        let line = self.stack.last()?;
        Some(allocations.map_stacks(|frames| {
            if let Some(at) =
                frames.iter().rposition(|it| (&it.file, it.declared_line) == (&line.file, line.declared_line))
            {
                frames.splice(at.., [line.clone()]);
            }
        }))
    }
}

/// With no snapshot: a sentence on the only line of the heaviest stack that adds to something that lasts, and the
/// allocations as charged to it.
pub(super) fn lead(keepers: &[Keeper], allocations: &Profile) -> Option<(String, Profile)> {
    let mut leads = keepers.iter().filter(|it| it.is_lead);
    let lead = leads.next().filter(|first| leads.all(|other| other.container == first.container))?;
    let Frame { function, line, .. } = lead.stack.last()?;
    let note = format!(
        "a lead, not proof: {function} allocates it, and its line {} adds to {}",
        (*line)?,
        lead.container
    );
    Some((mask(&note).into_owned(), lead.charged(allocations)?))
}

fn heaviest(allocations: &Profile) -> impl Iterator<Item = Vec<Frame>> {
    let mut stacks: Vec<_> = allocations.stacks().collect();
    stacks.sort_by(|a, b| b.1.total_cmp(&a.1));
    stacks.into_iter().take(MOST_STACKS).map(|(stack, _)| allocations.stack(stack))
}

/// `None` for a built-in.
fn is_library(frame: &Frame) -> Option<bool> {
    frame.file.as_ref().map(|file| file.contains("/node_modules/") || !file.starts_with('/'))
}

/// Where a library does the adding out of sight: the user's line that hands it the variable, or calls that.
pub(super) fn user_of(variable: &str, allocations: &Profile, scripts: &mut Scripts) -> Option<Keeper> {
    heaviest(allocations).find_map(|mut stack| {
        let calls_library = |at: &usize| {
            is_library(&stack[*at]) == Some(false) && stack.get(at + 1).and_then(is_library) == Some(true)
        };
        let names_it = |text: &str| {
            text.split(|it: char| !(it.is_alphanumeric() || "_$".contains(it))).any(|word| word == variable)
        };
        let (at, line) = (0..stack.len()).rev().filter(calls_library).find_map(|at| {
            Some((at, scripts.body_of(&stack[at])?.into_iter().find(|line| names_it(&line.text))?.line))
        })?;
        stack[at].line = Some(line);
        stack.truncate(at + 2);
        Some(Keeper { stack, container: variable.into(), is_lead: false })
    })
}

/// Those of the heaviest stacks first, and in a stack the innermost first.
pub(super) fn keepers(allocations: &Profile, scripts: &mut Scripts) -> Vec<Keeper> {
    let (mut found, mut searched) = (Vec::new(), HashSet::new());
    for (rank, mut callers) in heaviest(allocations).enumerate() {
        let (mut has_met_own, mut may_lead) = (false, rank == 0);
        while let Some(frame) = callers.pop() {
            // The framework that calls the user's code adds to much of its own.
            let is_library = is_library(&frame);
            may_lead &= !(has_met_own && is_library == Some(true));
            has_met_own |= is_library == Some(false);
            if !searched.insert((frame.file.clone(), frame.declared_line)) {
                continue;
            }
            let body = scripts.body_of(&frame).unwrap_or_default();
            for (line, container) in body.iter().filter_map(|it| Some((it.line, added_to(&it.text)?))) {
                if scripts.function_start(&frame, line) != frame.declared_line {
                    continue;
                }
                let root = container.split('.').next().unwrap_or_default();
                let declares = |text: &str| {
                    ["const", "let", "var"].iter().any(|word| text.contains(&format!("{word} {root} ")))
                };
                let parameters = body[0].text.split_once('(').map_or("", |(_, rest)| rest);
                let is_given = parameters.split(|it: char| !it.is_alphanumeric()).any(|word| word == root)
                    && line > body[0].line;
                let is_lead = may_lead && !is_given && !body.iter().any(|it| declares(&it.text));
                let stack = [&callers[..], &[Frame { line: Some(line), ..frame.clone() }]].concat();
                found.push(Keeper { stack, container: container.into(), is_lead });
            }
        }
    }
    found
}
