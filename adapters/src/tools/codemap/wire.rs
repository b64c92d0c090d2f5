//! codemap's JSON, as far as monitor reads it.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

/// What any answer may say in place of what was asked.
// {"ok":false,"error":"<text>","code":"not_indexed","hint":"run: codemap index"}
// {"project":"shop","indexed":false,"note":"<text>"}
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Outcome {
    pub(super) ok: Option<bool>,
    pub(super) code: String,
    pub(super) error: serde_json::Value,
    pub(super) indexed: Option<bool>,
}

// {"project":"shop","root":"/app","registered":true,"nodes":812,"stale":{"changed":1,"new":0,"deleted":0}}
#[derive(Debug, Deserialize)]
pub(super) struct Status {
    pub(super) root: Option<String>,
    pub(super) registered: bool,
    pub(super) nodes: Option<u64>,
    pub(super) stale: Option<Staleness>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Staleness {
    pub(super) changed: u64,
    pub(super) new: u64,
    pub(super) deleted: u64,
}

// {"file":"src/cart.js","fqn":"cart.total","kind":"function","start_line":30,"end_line":55}
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Definition {
    pub(super) file: String,
    pub(super) fqn: Option<String>,
    pub(super) kind: Option<String>,
    pub(super) start_line: Option<u32>,
    pub(super) end_line: Option<u32>,
}

#[derive(Debug, Deserialize)]
pub(super) struct SymbolAt {
    pub(super) resolution: String,
    #[serde(flatten)]
    pub(super) definition: Definition,
}

// {"found":true,"call_graph":"resolved","direct_callers":[…],"blast_radius":[…],"tests":[],"untested":true}
#[derive(Debug, Deserialize)]
pub(super) struct Impact {
    pub(super) found: bool,
    pub(super) untested: Option<bool>,
    pub(super) call_graph: Option<String>,
    #[serde(default, deserialize_with = "length")]
    pub(super) direct_callers: Option<usize>,
    #[serde(default, deserialize_with = "length")]
    pub(super) blast_radius: Option<usize>,
    #[serde(default, deserialize_with = "length")]
    pub(super) tests: Option<usize>,
    pub(super) locations: Option<Vec<Definition>>,
    /// A sentence, unlike `position_resolution`.
    pub(super) resolution: Option<String>,
    pub(super) note: Option<String>,
    pub(super) position_resolution: Option<String>,
}

// {"requested":2,"processed":2,"results":[…],"freshness":{"checked":true,"stale":false}}
#[derive(Debug, Deserialize)]
pub(super) struct Batch {
    pub(super) results: Vec<Impact>,
    /// How many positions were left out.
    #[serde(default)]
    pub(super) truncated: u64,
    pub(super) freshness: Option<Freshness>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Freshness {
    pub(super) checked: bool,
    pub(super) stale: bool,
    pub(super) staleness: Option<Staleness>,
}

/// Go writes an empty list as `null`.
fn length<'de, D: Deserializer<'de>>(list: D) -> Result<Option<usize>, D::Error> {
    Ok(Some(Option::<Vec<IgnoredAny>>::deserialize(list)?.map_or(0, |list| list.len())))
}
