//! `.heapprofile`: a tree under `head`, whose nodes hold the sampled bytes that are still alive.

use serde::de::IgnoredAny;

use super::node::call_nodes;
use super::{CallTree, nested};
use crate::DecodeError;
use crate::json::Object;

pub(super) const NAME: &str = "heapprofile";

pub(super) fn recognises(object: &Object) -> bool {
    object.raw("head").is_some_and(|head| head.contains("\"selfSize\""))
}

pub(super) fn parse(object: &Object) -> Result<CallTree, DecodeError> {
    let nodes = call_nodes(nested::flatten(object, NAME)?);
    // Older files list no samples. Each node with bytes stands on one at least.
    let weighted = nodes.iter().filter(|node| node.weight > 0.0).count();
    if weighted == 0 {
        return Ok(CallTree::default());
    }
    let listed = object.get::<Vec<IgnoredAny>>("samples", NAME)?.len();
    Ok(CallTree { nodes, duration: None, samples: listed.max(weighted) as u64 })
}
