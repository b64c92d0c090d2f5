//! The calls to codemap: readiness, then one batch or, on an older build, two calls a position.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use monitor_model::Limitation;
use serde::de::DeserializeOwned;

use super::failure;
use super::wire::{Batch, Definition, Impact, Outcome, Staleness, Status, SymbolAt};
use crate::tools::{Companion, Output};

/// A line of a file that is relative to the codebase.
#[derive(Debug)]
pub(super) struct Position {
    pub(super) file: PathBuf,
    pub(super) line: u32,
}

/// What codemap knows about a position.
#[derive(Debug)]
pub(super) enum Answer {
    Found { resolution: Option<String>, definition: Definition, impact: Option<Box<Impact>> },
    NoSymbol,
    LeftOut,
}

/// codemap with an index that was seen to be fresh. Calls on one position would not reveal a stale one.
#[derive(Debug)]
pub(super) struct Codemap<'a> {
    companion: Companion<'a>,
    root: PathBuf,
    /// Where the codebase lies in codemap's project, which in a monorepo starts above it.
    within_project: PathBuf,
}

impl<'a> Codemap<'a> {
    pub(super) fn ready(companion: Companion<'a>, root: PathBuf) -> Result<Self, Limitation> {
        let mut codemap = Self { companion, root, within_project: PathBuf::new() };
        let status: Status = codemap.ask("status", [])?.ok_or_else(failure::not_indexed)?;
        if !status.registered || status.nodes.unwrap_or(0) == 0 {
            return Err(failure::not_indexed());
        }
        if status.stale.is_some_and(|counts| counts != Staleness::default()) {
            return Err(failure::stale(status.stale));
        }
        if let Some(project) = status.root.and_then(|project| Path::new(&project).canonicalize().ok())
            && let Ok(within) = codemap.root.strip_prefix(project)
        {
            codemap.within_project = within.to_owned();
        }
        Ok(codemap)
    }

    /// An answer for each position, in order.
    pub(super) fn look_up(&self, positions: &[Position]) -> Result<Vec<Answer>, Limitation> {
        let each = positions.iter().flat_map(|position| ["--at".into(), self.argument(position)]);
        let output = self.run("impact", std::iter::once("--batch".into()).chain(each))?;
        // An unknown flag has no code of its own. Any other cause will show again in the single calls.
        if output.status.code() == Some(1) {
            return positions.iter().map(|position| self.look_up_one(position)).collect();
        }
        let batch: Batch =
            self.read("impact", &output)?.ok_or_else(|| self.companion.failed("impact", &output))?;
        match batch.freshness {
            Some(freshness) if freshness.stale => return Err(failure::stale(freshness.staleness)),
            Some(freshness) if !freshness.checked => return Err(failure::unchecked()),
            _ => {}
        }
        let (given, asked) = (batch.results.len(), positions.len());
        if given > asked || (given < asked && batch.truncated == 0) {
            return Err(self.companion.garbled("impact", format!("{given} results for {asked} positions")));
        }
        let mut results = batch.results.into_iter();
        let answer =
            |position| results.next().map_or(Answer::LeftOut, |impact| self.batched(position, impact));
        Ok(positions.iter().map(answer).collect())
    }

    fn batched(&self, position: &Position, mut impact: Impact) -> Answer {
        let resolution = impact.position_resolution.take();
        if !impact.found || resolution.as_deref() == Some("none") {
            return Answer::NoSymbol;
        }
        // `locations` may list other definitions of the same name.
        let file = self.within_project.join(&position.file);
        let definition = (impact.locations.take().into_iter().flatten())
            .filter(|found| Path::new(&found.file) == file && found.start_line <= Some(position.line))
            .max_by_key(|found| found.start_line)
            .unwrap_or_default();
        Answer::Found { resolution, definition, impact: Some(Box::new(impact)) }
    }

    fn look_up_one(&self, position: &Position) -> Result<Answer, Limitation> {
        let symbol: Option<SymbolAt> = self.ask("symbol-at", [self.argument(position)])?;
        let Some(SymbolAt { resolution, definition }) = symbol.filter(|symbol| symbol.resolution != "none")
        else {
            return Ok(Answer::NoSymbol);
        };
        let impact: Option<Box<Impact>> = self.ask("impact", ["--at".into(), self.argument(position)])?;
        Ok(Answer::Found { resolution: Some(resolution), definition, impact: impact.filter(|it| it.found) })
    }

    fn argument(&self, position: &Position) -> OsString {
        let mut argument = self.within_project.join(&position.file).into_os_string();
        if argument.as_encoded_bytes().starts_with(b"-") {
            argument = self.root.join(&position.file).into_os_string();
        }
        argument.push(format!(":{}", position.line));
        argument
    }

    fn ask<T: DeserializeOwned>(
        &self,
        command: &str,
        args: impl IntoIterator<Item = OsString>,
    ) -> Result<Option<T>, Limitation> {
        self.read(command, &self.run(command, args)?)
    }

    fn run(&self, command: &str, args: impl IntoIterator<Item = OsString>) -> Result<Output, Limitation> {
        let head = ["-C".into(), self.root.clone().into_os_string(), command.into()];
        let argv: Vec<OsString> = head.into_iter().chain(args).chain(["--json".into()]).collect();
        self.companion.run(command, &argv)
    }

    /// The answer, or `None` when there is no symbol at the position.
    fn read<T: DeserializeOwned>(&self, command: &str, output: &Output) -> Result<Option<T>, Limitation> {
        let outcome: Outcome = serde_json::from_slice(&output.stdout).unwrap_or_default();
        if outcome.indexed == Some(false) {
            Err(failure::not_indexed())
        } else if output.status.success() && outcome.ok != Some(false) {
            self.companion.parse(command, output).map(Some)
        } else if outcome.code == "not_found" {
            Ok(None)
        } else {
            Err(failure::reported(&outcome).unwrap_or_else(|| self.companion.failed(command, output)))
        }
    }
}
