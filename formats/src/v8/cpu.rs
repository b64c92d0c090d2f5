//! `.cpuprofile`: a list of nodes linked by id or, in the old layout, a tree under `head`.
//!
//! ```text
//! {"nodes":[{"id":1,"callFrame":{…},"hitCount":0,"children":[2]},…],"startTime":…,"endTime":…,"samples":[2,…]}
//! ```

use std::time::Duration;

use foldhash::HashMap;

use super::node::{Linked, RawNode, call_nodes};
use super::{CallTree, nested};
use crate::DecodeError;
use crate::json::Object;

pub(super) const NAME: &str = "cpuprofile";

/// A heap snapshot has `nodes` too.
pub(super) fn recognises(object: &Object) -> bool {
    let mentions = |key, word| object.raw(key).is_some_and(|value| value.contains(word));
    !object.has("snapshot") && mentions("nodes", "\"callFrame\"") || mentions("head", "\"functionName\"")
}

pub(super) fn parse(object: &Object) -> Result<CallTree, DecodeError> {
    let seconds = object.get::<f64>("endTime", NAME)? - object.get::<f64>("startTime", NAME)?;
    let (mut linked, seconds) = if object.has("nodes") {
        (link(object.get("nodes", NAME)?)?, seconds / 1e6)
    } else {
        // The old layout's start and end are in seconds, often whole ones.
        let stamps: Vec<f64> = object.get("timestamps", NAME)?;
        let span = stamps.first().zip(stamps.last()).map(|(first, last)| (last - first) / 1e6);
        (old_layout(object)?, span.unwrap_or(seconds))
    };
    count_samples(&mut linked, &object.get::<Vec<i64>>("samples", NAME)?)?;
    let mut nodes = call_nodes(linked);
    if nodes.iter().all(|node| node.weight == 0.0) {
        nodes.clear();
    }
    let samples = nodes.iter().map(|node| node.weight).sum::<f64>() as u64;
    let duration = Duration::try_from_secs_f64(seconds).ok().filter(|duration| !duration.is_zero());
    Ok(CallTree { nodes, duration, samples })
}

/// The tree of nodes whose weights are set.
pub(super) fn tree_of(nodes: Vec<RawNode>) -> Result<CallTree, DecodeError> {
    let nodes = call_nodes(link(nodes)?);
    Ok(CallTree { samples: nodes.iter().map(|node| node.weight).sum::<f64>() as u64, nodes, duration: None })
}

/// Some writers of the old layout count positions from 1. Their root is at line 0, not -1.
fn old_layout(object: &Object) -> Result<Vec<Linked>, DecodeError> {
    let mut linked = nested::flatten(object, NAME)?;
    if linked.first().is_some_and(|(_, root)| root.is_bookkeeping() && root.call_frame.line_number == Some(0))
    {
        for (_, RawNode { call_frame, .. }) in &mut linked {
            call_frame.line_number = call_frame.line_number.map(|line| line.saturating_sub(1));
            call_frame.column_number = call_frame.column_number.map(|column| column.saturating_sub(1));
        }
    }
    Ok(linked)
}

/// Puts parents first. Links that do not form a tree are refused.
fn link(mut nodes: Vec<RawNode>) -> Result<Vec<Linked>, DecodeError> {
    let indexes = indexes_by_id(nodes.iter())?;
    let mut parents = vec![None; nodes.len()];
    let mut children = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        let downwards = node.children.iter().flatten().map(|id| Ok((index, find(&indexes, *id)?)));
        let upwards = node.parent.and_then(|id| indexes.get(&id)).map(|parent| Ok((*parent, index)));
        for link in downwards.chain(upwards) {
            let (parent, child) = link?;
            match parents[child].replace(parent) {
                None => children[parent].push(child),
                Some(known) if known == parent => {}
                Some(_) => return Err(DecodeError::damaged(NAME, "a node has two parents")),
            }
        }
    }
    let roots = (0..nodes.len()).rev().filter(|index| parents[*index].is_none());
    let mut pending: Vec<(Option<usize>, usize)> = roots.map(|root| (None, root)).collect();
    let mut linked = Vec::with_capacity(nodes.len());
    while let Some((parent, index)) = pending.pop() {
        pending.extend(children[index].iter().rev().map(|child| (Some(linked.len()), *child)));
        linked.push((parent, std::mem::take(&mut nodes[index])));
    }
    if linked.len() < nodes.len() {
        return Err(DecodeError::damaged(NAME, "its nodes form a cycle"));
    }
    Ok(linked)
}

/// `samples` is the record itself; `hitCount` can disagree with it, and serves only without it.
fn count_samples(linked: &mut [Linked], samples: &[i64]) -> Result<(), DecodeError> {
    let indexes = indexes_by_id(linked.iter().map(|(_, node)| node))?;
    if samples.is_empty() || indexes.is_empty() {
        return Ok(());
    }
    linked.iter_mut().for_each(|(_, node)| node.weight = 0.0);
    for id in samples {
        linked[find(&indexes, *id)?].1.weight += 1.0;
    }
    Ok(())
}

fn indexes_by_id<'a>(nodes: impl Iterator<Item = &'a RawNode>) -> Result<HashMap<i64, usize>, DecodeError> {
    let mut indexes = HashMap::default();
    for (index, node) in nodes.enumerate() {
        if let Some(id) = node.id
            && indexes.insert(id, index).is_some()
        {
            return Err(DecodeError::damaged(NAME, format_args!("two nodes have the id {id}")));
        }
    }
    Ok(indexes)
}

fn find(indexes: &HashMap<i64, usize>, id: i64) -> Result<usize, DecodeError> {
    indexes.get(&id).copied().ok_or_else(|| DecodeError::damaged(NAME, format_args!("node {id} is missing")))
}
