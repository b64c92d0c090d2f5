//! The calls to vecgrep, and what its failures mean. They have no codes, so their text has to be read.

use std::path::Path;

use monitor_model::{Code, Limitation};
use serde::Deserialize;

use super::hits::Hit;
use crate::tools::{Companion, Output, excerpt};

/// Hits asked of each call: enough to fill the list when the two calls overlap.
const HITS_PER_CALL: &str = "8";
const INDEX: &str = "run `vecgrep index` in the codebase";

// {"schema_version":1,"index":{"indexed":true,"fresh":true,"chunks":812},"hits":[…]}
#[derive(Debug, Deserialize)]
struct Envelope {
    schema_version: u32,
    index: Index,
    hits: Vec<Hit>,
}

#[derive(Debug, Deserialize)]
struct Index {
    indexed: bool,
    fresh: bool,
    chunks: u64,
}

// {"index_fresh":false,"freshness":{"state":"stale","reason":"<text>"}}
#[derive(Debug, Deserialize)]
struct Status {
    freshness: Freshness,
}

#[derive(Debug, Deserialize)]
struct Freshness {
    state: String,
    reason: String,
}

/// vecgrep with an index that was seen to be fresh. `similar` would not reveal a stale one.
#[derive(Debug)]
pub(super) struct Vecgrep<'a>(Companion<'a>);

impl<'a> Vecgrep<'a> {
    pub(super) fn ready(companion: Companion<'a>) -> Result<Self, Limitation> {
        let vecgrep = Self(companion);
        // Any word will do, and keyword mode needs no embedder.
        let output = vecgrep.ask("search", "main", &["-f", "json-envelope", "-n", "1", "-m", "keyword"])?;
        vecgrep.fresh_hits(&output)?;
        Ok(vecgrep)
    }

    /// `file` is absolute: vecgrep reads a relative path from its own project, which may lie above the codebase.
    pub(super) fn similar(&self, file: &Path, line: u32) -> Result<Vec<Hit>, Limitation> {
        let output =
            self.ask("similar", &format!("{}:{line}", file.display()), &["-f", "json", "-n", HITS_PER_CALL])?;
        // Go writes an empty list as `null`.
        Ok(self.0.parse::<Option<_>>("similar", &output)?.unwrap_or_default())
    }

    /// The hits, and a limitation when they are only keyword matches.
    pub(super) fn search(&self, words: &str) -> Result<(Vec<Hit>, Option<Limitation>), Limitation> {
        let flags = ["-f", "json-envelope", "-n", HITS_PER_CALL, "-m", "hybrid", "--min-score", "0.3"];
        let output = self.ask("search", words, &flags)?;
        let degraded = output.stderr.strip_prefix("Warning: ").map(|warning| {
            let warning = excerpt(warning);
            Limitation::new(
                Code::CompanionFailed,
                format!(
                    "vecgrep searched by keyword only, so its scores say nothing of relevance: {warning}"
                ),
                "start the embedder that vecgrep is configured with",
            )
        });
        Ok((self.fresh_hits(&output)?, degraded))
    }

    fn ask(&self, command: &str, subject: &str, flags: &[&str]) -> Result<Output, Limitation> {
        let args = if subject.starts_with('-') {
            [&[command], flags, &["--", subject]].concat()
        } else {
            [&[command, subject], flags].concat()
        };
        let output = self.0.run(command, &args)?;
        if output.status.success() {
            return Ok(output);
        }
        let says = |sign| output.stderr.contains(sign);
        Err(if says("no chunk found at") {
            let message = format!("vecgrep's index does not cover {}", excerpt(subject));
            Limitation::new(
                Code::IndexMissing,
                message,
                format!("see that vecgrep does not ignore it, and {INDEX}"),
            )
        } else if says("not in a vecgrep project") {
            let recovery = "run `vecgrep init`, then `vecgrep index` in the codebase";
            Limitation::new(Code::IndexMissing, "the codebase is not a vecgrep project", recovery)
        } else if says("embedding profile") {
            let recovery = "configure that model again, or run `vecgrep index --full` in the codebase";
            Limitation::new(
                Code::IndexStale,
                "vecgrep's index was built with another embedding model",
                recovery,
            )
        } else {
            self.0.failed(command, &output)
        })
    }

    fn fresh_hits(&self, output: &Output) -> Result<Vec<Hit>, Limitation> {
        let Envelope { schema_version, index, hits } = self.0.parse("search", output)?;
        if schema_version != 1 {
            Err(self.0.garbled("search", format!("its schema_version is {schema_version}, not 1")))
        } else if !index.indexed || index.chunks == 0 {
            Err(Limitation::new(Code::IndexMissing, "vecgrep has indexed nothing in the codebase", INDEX))
        } else if !index.fresh {
            Err(Limitation::new(Code::IndexStale, self.why_not_fresh(), INDEX))
        } else {
            Ok(hits)
        }
    }

    fn why_not_fresh(&self) -> String {
        let status =
            self.0.run("status", &["status", "-f", "json"]).and_then(|it| self.0.parse("status", &it));
        match status {
            Ok(Status { freshness: Freshness { state, reason } }) if state == "stale" => {
                format!("vecgrep's index is older than the code: {}", excerpt(&reason))
            }
            Ok(Status { freshness }) => {
                format!("vecgrep cannot prove that its index is fresh: {}", excerpt(&freshness.reason))
            }
            Err(_) => "vecgrep's index is not fresh".to_owned(),
        }
    }
}
