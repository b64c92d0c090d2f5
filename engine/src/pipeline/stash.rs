//! stash: the bundle, written, read back and verified.

use jiff::Timestamp;
use monitor_evidence::{Bundle, NewBundle, Trigger};
use monitor_model::{Code, Investigation, Limitation, Receipt, Stash, Window};

use super::assessed::Assessed;
use super::{Outcome, RunOptions};
use crate::storage::{Saved, Storage, vault};

pub(super) fn receipt(stash: &Stash) -> Receipt {
    Receipt {
        provider: if vault::holds(stash) { "fcheap" } else { "local-archive" }.into(),
        produced: format!("a verified bundle of {} files", stash.artifacts.len()),
        size_bytes: stash.size_bytes,
        sha256: stash.tree_hash.clone(),
    }
}

pub(super) fn stash(
    storage: &Storage,
    assessed: &Assessed,
    report: &Investigation,
    options: &RunOptions,
    run: &Window,
) -> Outcome<Saved> {
    let capture = &assessed.capture;
    let saved = match &capture.stored {
        _ if options.no_save => {
            return Outcome::skipped(Limitation::new(
                Code::Disabled,
                "no bundle was asked for",
                "leave out --no-save to keep one",
            ));
        }
        Some(bundle) => storage.keep(bundle),
        None => match earlier_bundle(storage, &capture.capture_id) {
            Some(bundle) => storage.keep(&bundle),
            None => storage.save(new_bundle(assessed, report, options), run),
        },
    };
    match saved {
        Ok(saved) => {
            let (mut receipt, limitation) = (receipt(&saved.stash), saved.limitation.clone());
            if saved.is_shared {
                receipt.provider = "s3".into();
            }
            Outcome::ok(saved, receipt, limitation)
        }
        Err(error) => Outcome::failed(Limitation::new(
            Code::StoreFailed,
            error.to_string(),
            "the finding stands; put that right and run it again",
        )),
    }
}

/// The bundle that an earlier replay of the same bytes left, if it still verifies.
fn earlier_bundle(storage: &Storage, capture_id: &str) -> Option<Bundle> {
    let cited = storage.recorded(capture_id).ok()??.occurrence.evidence;
    cited.iter().find_map(|evidence| storage.open_bundle(evidence.uri.as_ref()).ok())
}

pub(super) fn new_bundle(assessed: &Assessed, report: &Investigation, options: &RunOptions) -> NewBundle {
    let capture = &assessed.capture;
    let trigger = if options.alert.is_some() { Trigger::Alert } else { Trigger::Investigate };
    let process = assessed.process().cloned().unwrap_or_default();
    NewBundle {
        ttl: Some(options.ttl.unwrap_or_default()),
        tags: Vec::from_iter(report.pid.map(|pid| format!("pid:{pid}"))),
        context: capture.context.clone(),
        diagnosis: serde_json::to_value(&report.finding).ok(),
        alert: options.alert.clone(),
        profile_method: report.profile_method.clone(),
        codebase_root: process.codebase_root,
        runtime: Some(process.runtime).filter(|runtime| !runtime.is_empty()),
        main_script: process.main_script,
        files: super::bundle::files(assessed, report),
        ..NewBundle::new(trigger, &capture.capture_id, Timestamp::now())
    }
}
