//! stash: the bundle, written, read back and verified, and its copy in file.cheap.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use monitor_adapters::fcheap;
use monitor_evidence::{Archive, Bundle, CopyState, NewBundle, Trigger};
use monitor_model::{Code, Investigation, Limitation, Receipt, Stash, Window};

use super::diagnose::Diagnosed;
use super::{Outcome, RunOptions};
use crate::storage::{Saved, Storage};

const VAULT_TIME: Duration = Duration::from_secs(30);

pub(super) fn receipt(stash: &Stash) -> Receipt {
    Receipt {
        provider: if stash.stash_id == stash.registry_id { "local-archive" } else { "fcheap" }.into(),
        produced: format!("a verified bundle of {} files", stash.artifacts.len()),
        size_bytes: stash.size_bytes,
        sha256: stash.tree_hash.clone(),
    }
}

pub(super) fn stash(
    storage: &Storage,
    diagnosed: &Diagnosed,
    report: &Investigation,
    options: &RunOptions,
    run: &Window,
) -> Outcome<Saved> {
    let captured = &diagnosed.captured;
    let saved = match &captured.stored {
        _ if options.no_save => {
            return Outcome::skipped(Limitation::new(
                Code::Disabled,
                "no bundle was asked for",
                "leave out --no-save to keep one",
            ));
        }
        Some(bundle) => storage.keep(bundle),
        None => match earlier_bundle(storage, &captured.case.capture_id) {
            Some(bundle) => storage.keep(&bundle),
            None => storage.save(new_bundle(diagnosed, report, options), run),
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
    cited.iter().find_map(|evidence| storage.open_bundle(&evidence.uri).ok())
}

pub(super) fn new_bundle(diagnosed: &Diagnosed, report: &Investigation, options: &RunOptions) -> NewBundle {
    let case = &diagnosed.captured.case;
    let trigger = if options.alert.is_some() { Trigger::Alert } else { Trigger::Investigate };
    let process = case.process.clone().unwrap_or_default();
    NewBundle {
        ttl: Some(options.ttl.unwrap_or_default()),
        tags: Vec::from_iter(report.pid.map(|pid| format!("pid:{pid}"))),
        context: case.context.clone(),
        diagnosis: serde_json::to_value(&report.finding).ok(),
        alert: options.alert.clone(),
        profile_method: report.profile_method.clone(),
        codebase_root: process.codebase_root,
        runtime: Some(process.runtime).filter(|runtime| !runtime.is_empty()),
        main_script: process.main_script,
        files: diagnosed.captured.files(report, diagnosed.shown),
        ..NewBundle::new(trigger, &case.capture_id, Timestamp::now())
    }
}

/// Copies a bundle to file.cheap, unless it is there. It is marked pending first, so that a crash leaves it so.
pub(crate) fn copy_to_vault(archive: &Archive, stash: Stash, run: &Window) -> (Stash, Option<Limitation>) {
    if !fcheap::is_installed() {
        let why = Limitation::new(
            Code::CompanionMissing,
            "fcheap is not on PATH, so the bundle has no copy",
            "install file.cheap to keep one",
        );
        return (stash, Some(why));
    }
    let id = stash.registry_id.clone();
    let copy = || {
        let entry = archive.mark_copy_pending(&id)?;
        if entry.copy == CopyState::Saved {
            return Ok(None);
        }
        let ttl = entry.ttl.and_then(|ttl| ttl.for_fcheap(Timestamp::now()));
        let (dir, name, tags, tree_hash) =
            (Path::new(&entry.bundle_path), &entry.name, &entry.tags, &entry.tree_hash);
        match fcheap::save(
            &fcheap::SaveRequest { dir, name, tags, ttl: ttl.as_deref(), tree_hash },
            &run.dependant(VAULT_TIME),
        ) {
            Ok(saved) => {
                archive.mark_copied(&id, &saved.stash_id, saved.artifact_ref).map(|_| saved.limitation)
            }
            Err(mut why) => {
                why.recovery = format!("{}, then run `monitor incidents resume-stash {id}`", why.recovery);
                archive.mark_copy_failed(&id, &why.message).map(|_| Some(why))
            }
        }
    };
    let limitation = copy().unwrap_or_else(|error: monitor_evidence::Error| {
        Some(Limitation::new(
            Code::StoreFailed,
            error.to_string(),
            format!("run `monitor incidents resume-stash {id}`"),
        ))
    });
    (archive.open(&id).map_or(stash, |bundle| bundle.stash()), limitation)
}
