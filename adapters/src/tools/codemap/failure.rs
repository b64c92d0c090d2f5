//! What each of codemap's failures means for the user.

use monitor_model::{Code, Limitation};

use super::wire::{Outcome, Staleness};
use crate::tools::excerpt;

const INDEX: &str = "run `codemap index` in the codebase";

pub(super) fn not_indexed() -> Limitation {
    Limitation::new(Code::IndexMissing, "codemap has no index of the codebase", INDEX)
}

pub(super) fn stale(staleness: Option<Staleness>) -> Limitation {
    let files = staleness.map_or_else(String::new, |Staleness { changed, new, deleted }| {
        format!(" (files: {changed} changed, {new} new, {deleted} deleted)")
    });
    Limitation::new(Code::IndexStale, format!("codemap's index is older than the code{files}"), INDEX)
}

pub(super) fn unchecked() -> Limitation {
    Limitation::new(Code::IndexStale, "codemap could not check that its index is fresh", INDEX)
}

/// The failure that codemap reported on stdout, if it did.
pub(super) fn reported(outcome: &Outcome) -> Option<Limitation> {
    let error = outcome.error.as_str().unwrap_or_default();
    // A newer database is also reported as corrupt, and only the text tells them apart. Rebuilding it
    // would throw away the index of every project.
    let newer = outcome.code == "schema_newer" || error.contains("is newer than this codemap");
    let (what, recovery) = match outcome.code.as_str() {
        "" => return None,
        _ if newer => ("codemap is older than its index", "upgrade codemap"),
        "not_indexed" | "index_missing" => return Some(not_indexed()),
        "index_corrupt" => ("codemap cannot open its index", "rebuild it with `codemap index --reindex`"),
        "not_a_repo" => ("codemap needs a git repository", "name a git checkout of the code with --codebase"),
        _ => ("codemap failed", "run `codemap status` in the codebase to see why"),
    };
    Some(Limitation::new(Code::CompanionFailed, format!("{what}: {}", excerpt(error)), recovery))
}
