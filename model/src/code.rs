//! What the source says about a profile's hot spots.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One line of source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceLine {
    /// Its number, from 1.
    pub line: u32,
    /// Its text.
    pub text: String,
    /// Its share of the cost, in percent, where it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
}

/// The last commit to touch a line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    /// The full hash.
    pub sha: String,
    /// The author's name.
    pub author: String,
    /// When it was authored.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The first line of its message.
    pub subject: String,
}

/// A hot spot, placed in the code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Correlation {
    /// The function, as the profile names it.
    pub func: String,
    /// Its file, relative to the codebase where it lies inside it.
    pub file: Option<String>,
    /// Its heaviest line.
    pub line: Option<u32>,
    /// Its share of the cost, in percent.
    pub weight_pct: f64,
    /// `exact` on the definition's first line, `enclosing` inside it, `none` when it was not found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resolution: Option<String>,
    /// Whether codemap has the project in its index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indexed: Option<bool>,
    /// What could not be found out about this hot spot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limitation: Option<String>,
    /// The enclosing definition's qualified name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fqn: Option<String>,
    /// The kind of definition, such as `function` or `method`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The definition's first line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_line: Option<u32>,
    /// The definition's last line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_line: Option<u32>,
    /// How good codemap's call graph is: `resolved`, `name`, `unresolved` or `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call_graph: Option<String>,
    /// codemap's sentence on how it resolved the impact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impact_resolution: Option<String>,
    /// codemap's note on the impact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impact_note: Option<String>,
    /// Direct callers in a usable call graph.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub callers: Option<usize>,
    /// Symbols that a change here could affect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blast: Option<usize>,
    /// Tests that reach it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<usize>,
    /// Whether no test reaches it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untested: Option<bool>,
    /// Weight times blast.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// Its callers in the sampled stacks, heaviest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sampled_callers: Vec<String>,
    /// The source around the line.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub source: Vec<SourceLine>,
    /// The last commit to touch the line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_commit: Option<Commit>,
    /// True when the line differs from every commit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub uncommitted: bool,
}

/// Code that calls, or resembles, the culprit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SemanticHit {
    /// What found it: `keyword` for the built-in; `similar:<file>`, `main_script` or `search` for vecgrep.
    pub source: String,
    /// The file, relative to the codebase.
    pub file: String,
    /// The first line.
    pub start_line: u32,
    /// The last line.
    pub end_line: u32,
    /// From 0 to 1; higher is closer.
    pub score: f64,
    /// The function that it lies in, or empty.
    pub symbol: String,
    /// What it is: vecgrep's kind of chunk, or `call_site` or `similar` for the built-in.
    pub chunk_type: String,
    /// The language.
    pub language: String,
    /// The start of the code.
    pub snippet: String,
}
