//! Profiles in a form that is easy to compare.

use std::collections::BTreeMap;

use monitor_formats::decode;
use monitor_model::{Frame, NodeId, Profile};

pub(crate) fn read(bytes: impl AsRef<[u8]>) -> Profile {
    decode(bytes.as_ref()).unwrap().profile
}

/// `outer;inner@file:line`
pub(crate) fn path(profile: &Profile, stack: NodeId) -> String {
    let label = |frame: &Frame| {
        let file = frame.file.as_ref().map(|file| format!("@{file}")).unwrap_or_default();
        let line = frame.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("{}{file}{line}", frame.function)
    };
    let mut labels: Vec<String> = profile.frames_of(stack).map(|id| label(profile.frame(id))).collect();
    labels.reverse();
    labels.join(";")
}

/// Each weighted stack as `path weight`, sorted.
pub(crate) fn listed(profile: &Profile) -> Vec<String> {
    let mut weights: BTreeMap<String, f64> = BTreeMap::new();
    for (stack, weight) in profile.stacks() {
        *weights.entry(path(profile, stack)).or_default() += weight;
    }
    weights.iter().map(|(path, weight)| format!("{path} {weight}")).collect()
}

pub(crate) fn frame<'a>(profile: &'a Profile, function: &str) -> &'a Frame {
    profile.frames().iter().find(|frame| &*frame.function == function).unwrap()
}
