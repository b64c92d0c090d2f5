//! semantic: where the culprit is called, and the code that resembles it.

use monitor_adapters::vecgrep;
use monitor_model::{Code, Limitation, Receipt, SemanticHit, StepName, Window};

use super::assessed::Assessed;
use super::bundle::SEMANTIC;
use super::correlate::{TURN, nothing_to_place, root_for_companions};
use super::json_bytes;
use super::step::{Outcome, joined};

pub(super) fn search(assessed: &Assessed, run: &Window) -> Outcome<Vec<SemanticHit>> {
    if let Some(recalled) = assessed.recalled(StepName::Semantic, SEMANTIC) {
        return recalled;
    }
    let Some(culprit) = &assessed.assessment.finding.culprit else {
        return Outcome::skipped(nothing_to_place());
    };
    let file = culprit.file.as_deref().and_then(|file| assessed.in_codebase(file));
    let Some(codebase) =
        assessed.capture.source.codebase.as_ref().filter(|codebase| file.is_some() || codebase.has_marker())
    else {
        // The correlate step has said why, and what to do.
        return Outcome::skipped(Limitation::new(
            Code::NothingToDo,
            "there is no codebase to search",
            "give one with --codebase",
        ));
    };
    let query = vecgrep::Query { function: &culprit.func, file, line: culprit.line };
    let (provider, hits, limitations) = match root_for_companions(assessed)
        .and_then(|root| vecgrep::search(root, &query, &run.dependant(TURN)))
    {
        Ok(found) => ("vecgrep", found.hits, Vec::from_iter(found.limitation)),
        Err(why) => {
            let query = monitor_codebase::Query {
                function: &culprit.func,
                file: file.unwrap_or_default(),
                line: culprit.line.unwrap_or(0),
            };
            let found = codebase.search(&query, &run.dependant(TURN));
            let partial = (!found.complete).then(|| {
                Limitation::new(
                    Code::Timeout,
                    "only part of the codebase was searched",
                    "give the project's own folder with --codebase",
                )
            });
            ("keyword", found.hits, [why].into_iter().chain(partial).collect())
        }
    };
    let receipt =
        Receipt::of(provider, format!("{} call sites and similar places", hits.len()), &json_bytes(&hits));
    Outcome::ok(hits, receipt, joined(limitations))
}
