//! The part of a call tree that fits a page: the heaviest boxes, and the two ends of deep stacks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use monitor_model::Profile;

use super::Label;

const MOST_BOXES: usize = 4_000;
/// Bounds the page when names are long. Escaping can make them six times longer.
const MOST_LABEL_BYTES: usize = 250_000;
/// A deep stack keeps this many outer frames, and this many inner ones.
const OUTER: u32 = 40;
const INNER: u32 = 80;

pub(super) struct Branch {
    pub(super) parent: Option<usize>,
    pub(super) label: Label,
    /// Its own weight and its callees', drawn or not.
    pub(super) weight: f64,
}

pub(super) struct Tree {
    /// The root first. Callers come before callees, and heavier callees before lighter ones.
    pub(super) branches: Vec<Branch>,
    /// Whether narrow boxes were left out.
    pub(super) is_thinned: bool,
    /// The depth of the deepest stack, if middles were left out.
    pub(super) shortened_from: Option<u32>,
}

/// The profile's nodes with links downward. The root is one more node, after the others.
struct Links {
    weights: Vec<f64>,
    first_child: Vec<Option<u32>>,
    next_sibling: Vec<Option<u32>>,
    is_middle: Vec<bool>,
    deepest: u32,
}

impl Links {
    fn of(profile: &Profile) -> Self {
        let (nodes, root) = (profile.nodes(), profile.nodes().len());
        let mut weights: Vec<f64> = nodes.iter().map(|node| node.weight).chain([0.0]).collect();
        let (mut first_child, mut next_sibling) = (vec![None; root + 1], vec![None; root]);
        let (mut heights, mut depths) = (vec![0_u32; root + 1], vec![0_u32; root + 1]);
        for (index, node) in nodes.iter().enumerate().rev() {
            if weights[index] > 0.0 {
                let parent = node.parent.index().unwrap_or(root);
                weights[parent] += weights[index];
                heights[parent] = heights[parent].max(heights[index] + 1);
                next_sibling[index] = first_child[parent].replace(index as u32);
            }
        }
        for (index, node) in nodes.iter().enumerate() {
            depths[index] = depths[node.parent.index().unwrap_or(root)] + 1;
        }
        let is_middle = (0..root).map(|index| depths[index] > OUTER && heights[index] >= INNER).collect();
        Self { weights, first_child, next_sibling, is_middle, deepest: heights[root] }
    }

    fn children(&self, node: u32) -> impl Iterator<Item = u32> + '_ {
        std::iter::successors(self.first_child[node as usize], |child| self.next_sibling[*child as usize])
    }
}

/// A box that waits for its turn. Weights are positive, so their bits order as they do.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    weight_bits: u64,
    parent: Reverse<Option<usize>>,
    label: Reverse<usize>,
    nodes: Vec<u32>,
}

impl Tree {
    /// `labels` has one for each of the profile's frames.
    pub(super) fn of(profile: &Profile, mut labels: Vec<Label>) -> Self {
        let (all, middle) = (labels.len(), labels.len() + 1);
        labels.extend([Label::filler("all"), Label::filler("… deeper frames left out …")]);
        let mut first = HashMap::default();
        let same: Vec<usize> =
            labels.iter().enumerate().map(|(at, it)| *first.entry(it).or_insert(at)).collect();
        let links = Links::of(profile);
        let candidate = |parent, label, nodes: Vec<u32>| {
            let weight: f64 = nodes.iter().map(|node| links.weights[*node as usize]).sum();
            Candidate { weight_bits: weight.to_bits(), parent: Reverse(parent), label: Reverse(label), nodes }
        };
        let mut waiting = BinaryHeap::from([candidate(None, all, vec![profile.nodes().len() as u32])]);
        let (mut branches, mut bytes, mut is_shortened) = (Vec::new(), 0, false);
        while branches.len() < MOST_BOXES
            && bytes < MOST_LABEL_BYTES
            && let Some(Candidate { weight_bits, parent, label: Reverse(label), mut nodes }) = waiting.pop()
        {
            let mut callees: HashMap<usize, Vec<u32>> = HashMap::default();
            while let Some(node) = nodes.pop() {
                for child in links.children(node) {
                    let function = same[profile.nodes()[child as usize].frame.index()];
                    match links.is_middle[child as usize] {
                        true if label == middle => nodes.push(child),
                        true => callees.entry(middle).or_default().push(child),
                        false => callees.entry(function).or_default().push(child),
                    }
                }
            }
            waiting.extend(
                callees.into_iter().map(|(label, nodes)| candidate(Some(branches.len()), label, nodes)),
            );
            is_shortened |= label == middle;
            let label = labels[label].clone();
            bytes += label.name.len() + label.file.len();
            branches.push(Branch { parent: parent.0, label, weight: f64::from_bits(weight_bits) });
        }
        Self {
            branches,
            is_thinned: !waiting.is_empty(),
            shortened_from: is_shortened.then_some(links.deepest),
        }
    }
}
