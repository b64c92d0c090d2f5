//! An inspector's messages, and the profiles that are made from them.

use std::hint::black_box;
use std::sync::Arc;

use monitor_formats::v8::parse_cpu;
use monitor_model::LocalFiles;
use serde_json::Value;

use super::mailbox::Mailbox;
use super::refine::cpu_profile;
use super::{Dialect, InspectOption, Scripts};

/// One message on each line.
pub fn inspector_messages(bytes: &[u8]) {
    let mut mailbox = Mailbox::default();
    for line in String::from_utf8_lossy(bytes).lines() {
        mailbox.file(line);
        black_box((mailbox.reply::<Value>(1), mailbox.events::<Value>("Debugger.scriptParsed")));
        black_box(InspectOption::parse(line));
    }
}

/// A V8 CPU profile on the first line, and live stacks on the second.
pub fn live_stacks(bytes: &[u8]) {
    // No path, so that no file of this machine is read.
    let text = String::from_utf8_lossy(bytes).replace(['/', '\\', '%'], "_");
    let Some((profile, stacks)) = text.split_once('\n') else { return };
    let Ok(tree) = parse_cpu(profile.as_bytes()) else { return };
    let stacks: Vec<_> = serde_json::from_str(stacks).unwrap_or_default();
    let total: f64 = tree.nodes.iter().map(|node| node.weight).sum();
    let trees = [tree];
    for is_deno in [false, true] {
        let dialect = Dialect { is_node: false, loses_positions: is_deno, maps_stacks: is_deno };
        let mut scripts = Scripts::new(Arc::new(LocalFiles));
        let refined = cpu_profile(&trees, &stacks, &mut scripts, dialect, 1.0).total_weight();
        assert!(refined <= total * 1.000_001, "refining made {refined} of {total}");
    }
}
