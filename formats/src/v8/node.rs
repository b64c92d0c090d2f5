//! A node as V8 writes it, and the step from such nodes to a call tree.

use monitor_model::Frame;
use serde::Deserialize;
use serde_json::Value;

use super::{CallFrame, CallNode};
use crate::names;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RawNode {
    pub(super) id: Option<i64>,
    pub(super) call_frame: RawFrame,
    /// `hitCount` or `selfSize`.
    #[serde(rename = "hitCount")]
    pub(super) weight: f64,
    pub(super) position_ticks: Option<Vec<RawTicks>>,
    pub(super) children: Option<Vec<i64>>,
    /// Profiles taken out of a trace link upwards.
    pub(super) parent: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RawFrame {
    pub(super) function_name: Option<String>,
    pub(super) url: Option<String>,
    /// Text, or a number in older files.
    pub(super) script_id: Value,
    /// From 0, and -1 when unknown. So is the column.
    pub(super) line_number: Option<i64>,
    pub(super) column_number: Option<i64>,
}

#[derive(Deserialize)]
pub(super) struct RawTicks {
    pub(super) line: i64,
    #[serde(alias = "hitCount")]
    pub(super) ticks: u32,
}

/// A node and its parent's index, which is lower than its own.
pub(super) type Linked = (Option<usize>, RawNode);

/// Drops the frames that stand for no work. Their callees, if any, go to their callers.
pub(super) fn call_nodes(linked: Vec<Linked>) -> Vec<CallNode> {
    let mut nodes = Vec::with_capacity(linked.len());
    let mut places: Vec<Option<usize>> = Vec::with_capacity(linked.len());
    for (parent, raw) in linked {
        let parent = parent.and_then(|parent| places.get(parent).copied().flatten());
        if raw.is_bookkeeping() {
            places.push(parent);
            continue;
        }
        places.push(Some(nodes.len()));
        let ticks = raw.position_ticks.into_iter().flatten().filter(|entry| entry.ticks > 0);
        let line_ticks = ticks.filter_map(|entry| Some((names::line(entry.line)?, entry.ticks))).collect();
        nodes.push(CallNode {
            parent,
            frame: raw.call_frame.into(),
            weight: raw.weight.max(0.0),
            line_ticks,
        });
    }
    nodes
}

impl RawNode {
    pub(super) fn is_bookkeeping(&self) -> bool {
        matches!(self.call_frame.function_name.as_deref(), Some("(root)" | "(idle)" | "(program)"))
    }
}

impl From<RawFrame> for CallFrame {
    fn from(raw: RawFrame) -> Self {
        let name = raw.function_name.filter(|name| !name.is_empty());
        Self {
            function: name.unwrap_or_else(|| Frame::ANONYMOUS.to_owned()),
            url: raw.url.unwrap_or_default(),
            script_id: match raw.script_id {
                Value::String(id) => id,
                Value::Number(id) => id.to_string(),
                _ => String::new(),
            },
            line: raw.line_number.and_then(|line| names::line(line.saturating_add(1))),
            column: raw.column_number.and_then(|column| column.try_into().ok()),
        }
    }
}
