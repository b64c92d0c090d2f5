//! correlate: each hot spot's function, source and history, and codemap's call graph where there is one.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use monitor_adapters::codemap;
use monitor_analysis::HotSpot;
use monitor_codebase::{Codebase, LineHistory, SourceFile};
use monitor_model::{Code, Correlation, Limitation, Receipt, StepName, Window};

use super::assessed::Assessed;
use super::bundle::CORRELATIONS;
use super::json_bytes;
use super::step::{Outcome, joined};

/// How long the built-in, and then the companion, may take.
pub(super) const TURN: Duration = Duration::from_secs(8);
/// A hot spot below this share, in percent, is noise.
const NOTABLE: f64 = 1.0;
const LINES_AROUND_CULPRIT: u32 = 4;
const LINES_AROUND_OTHERS: u32 = 1;

pub(super) fn nothing_to_place() -> Limitation {
    Limitation::new(
        Code::NothingToDo,
        "no function was blamed, so there is no code to look at",
        "none is needed",
    )
}

pub(super) fn source_missing(why: String) -> Limitation {
    Limitation::new(Code::SourceUnavailable, why, "give the folder that holds its source with --codebase")
}

/// A companion runs as monitor does, so it can only be pointed at a codebase that monitor sees at that path.
pub(super) fn root_for_companions(assessed: &Assessed) -> Result<&Path, Limitation> {
    let codebase =
        assessed.capture.source.codebase.as_ref().filter(|_| !assessed.capture.source.is_contained);
    codebase.map(Codebase::root).ok_or_else(|| {
        let message = "companion tools cannot reach the codebase";
        Limitation::new(Code::CompanionMissing, message, "give a checkout on this machine with --codebase")
    })
}

pub(super) fn correlate(assessed: &Assessed, run: &Window) -> Outcome<Vec<Correlation>> {
    if let Some(recalled) = assessed.recalled(StepName::Correlate, CORRELATIONS) {
        return recalled;
    }
    let notable = assessed.assessment.hot_spots.iter().filter(|spot| spot.suspect.weight >= NOTABLE);
    let target_files = assessed.capture.source.target_files.clone();
    let target_root = target_files.and_then(|files| Codebase::at(files, Path::new("/")).ok());
    let mut reader = Reader { assessed, target_root, turn: Window::of(TURN), sources: HashMap::new() };
    let (mut spots, limitations): (Vec<_>, Vec<_>) =
        notable.enumerate().map(|(rank, spot)| reader.place(spot, rank == 0)).unzip();
    let Some(mut limitations) = limitations.into_iter().next() else {
        return Outcome::skipped(nothing_to_place());
    };
    let mut provider = "built-in";
    match root_for_companions(assessed)
        .and_then(|root| codemap::correlate(root, &spots, &run.dependant(TURN)))
    {
        Ok(enriched) => (provider, spots) = ("codemap", enriched),
        Err(why) => limitations.push(why),
    }
    spots.sort_by(|a, b| b.score.unwrap_or(0.0).total_cmp(&a.score.unwrap_or(0.0)));
    spots.extend(reader.quote_cause());
    let receipt =
        Receipt::of(provider, format!("{} hot spots placed in the code", spots.len()), &json_bytes(&spots));
    Outcome::ok(spots, receipt, joined(limitations))
}

/// The built-in. It reads and parses each file once, and stops parsing when its turn is over.
struct Reader<'a> {
    assessed: &'a Assessed,
    /// All that a live target can read. A file outside the codebase is quoted from here, without its history.
    target_root: Option<Codebase>,
    turn: Window,
    sources: HashMap<String, io::Result<SourceFile>>,
}

impl Reader<'_> {
    fn place(&mut self, spot: &HotSpot, is_first: bool) -> (Correlation, Vec<Limitation>) {
        let suspect = &spot.suspect;
        let mut placed = Correlation {
            func: suspect.func.clone(),
            file: suspect.file.clone(),
            line: suspect.line,
            weight_pct: suspect.weight,
            sampled_callers: spot.callers.clone(),
            ..Correlation::default()
        };
        let limitations = self.quote(spot, is_first, &mut placed).unwrap_or_else(|why| vec![why]);
        placed.limitation = Limitation::join(limitations.clone()).map(|why| why.message);
        (placed, limitations)
    }

    /// The lines of the library in which the cost lies.
    fn quote_cause(&self) -> Option<Correlation> {
        let assessment = &self.assessed.assessment;
        let (cause, recorded) =
            assessment.finding.cause.as_ref().zip(assessment.cause_frame.as_ref()?.file.as_deref())?;
        let source = self.target_root.as_ref().filter(|_| recorded.starts_with('/'))?.read(recorded).ok()?;
        Some(Correlation {
            func: cause.func.clone(),
            file: cause.file.clone(),
            line: cause.line,
            weight_pct: cause.weight,
            source: source.lines_around(cause.line?, LINES_AROUND_OTHERS),
            ..Correlation::default()
        })
    }

    /// Fills in what the source says, and returns what it could not.
    fn quote(
        &mut self,
        spot: &HotSpot,
        is_first: bool,
        placed: &mut Correlation,
    ) -> Result<Vec<Limitation>, Limitation> {
        let assessed = self.assessed;
        let suspect = &spot.suspect;
        let Some((file, line)) = suspect.file.as_ref().zip(suspect.line) else {
            let message = format!("the profile has no file and line for {}", suspect.func);
            return Err(Limitation::new(
                Code::MissingSymbols,
                message,
                "profile a build that has debug information",
            ));
        };
        let inside = assessed.in_codebase(file).filter(|inside| Path::new(inside).is_relative());
        let own = assessed.capture.source.codebase.as_ref().filter(|_| inside.is_some());
        let file = inside.unwrap_or(file);
        let elsewhere = self.target_root.as_ref().filter(|_| Path::new(file).is_absolute());
        let not_found = || source_missing(format!("{file} was not found in a codebase"));
        let codebase = own.or(elsewhere).ok_or_else(not_found)?;
        let source = self.sources.entry(file.into()).or_insert_with(|| codebase.read(file));
        let source = source.as_ref().map_err(|error| match own {
            None if error.kind() == io::ErrorKind::NotFound => not_found(),
            _ => source_missing(format!("{file} cannot be read: {error}")),
        })?;
        if !source.may_have(&suspect.func, line) {
            let message = format!(
                "line {line} of {file} is not in {}, so the file is not the one that ran",
                suspect.func
            );
            return Err(Limitation::new(
                Code::SourceUnavailable,
                message,
                "give the source of the release that is running with --codebase",
            ));
        }
        placed.source =
            source.lines_around(line, if is_first { LINES_AROUND_CULPRIT } else { LINES_AROUND_OTHERS });
        for quoted in &mut placed.source {
            quoted.weight =
                spot.lines.iter().find(|(line, _)| *line == quoted.line).map(|(_, weight)| *weight);
        }
        let definition = self.turn.is_open().then(|| source.enclosing(line)).flatten();
        let resolution = definition
            .as_ref()
            .map_or("none", |found| if found.start_line == line { "exact" } else { "enclosing" });
        placed.resolution = Some(resolution.into());
        if let Some(definition) = definition {
            (placed.fqn, placed.kind) = (Some(definition.qualified_name), Some(definition.kind.into()));
            (placed.start_line, placed.end_line) = (Some(definition.start_line), Some(definition.end_line));
        }
        let mut limitations = Vec::from_iter(edited_since_start(assessed, codebase, file));
        match own.filter(|_| is_first).map(|own| own.last_commit(file, line, &self.turn)) {
            Some(Ok(LineHistory::Committed(commit))) => placed.last_commit = Some(commit),
            Some(Ok(LineHistory::Uncommitted)) => placed.uncommitted = true,
            Some(Err(error)) => limitations.push(Limitation::new(
                Code::SourceUnavailable,
                error.to_string(),
                "run `git blame` on that line",
            )),
            _ => {}
        }
        Ok(limitations)
    }
}

/// The running code is what the file held when the process started.
fn edited_since_start(assessed: &Assessed, codebase: &Codebase, file: &str) -> Option<Limitation> {
    let (capture, measured) = (&assessed.capture, &assessed.subject().measurements);
    let age =
        measured.age_seconds.filter(|_| capture.stored.is_none())? - measured.readings.first()?.at_seconds;
    let written = codebase.modified(file).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs_f64();
    // Start times are coarse, and a deploy writes just before it starts.
    (written > capture.started_at.as_second() as f64 - age + 2.0).then(|| {
        let message = format!("{file} was written after the process started, so its lines may have moved");
        Limitation::new(Code::SourceUnavailable, message, "compare it with the version that was deployed")
    })
}
