//! A bundle's copy in file.cheap.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use monitor_adapters::fcheap;
use monitor_evidence::{Archive, CopyState, Entry};
use monitor_model::{Code, Limitation, Stash, Window};

const DEADLINE: Duration = Duration::from_secs(30);

/// Whether file.cheap has a copy.
pub(crate) fn holds(stash: &Stash) -> bool {
    stash.stash_id != stash.registry_id
}

/// Copies a bundle there, unless it is there. Returns the reference with its copy, and what is to be said.
pub(crate) fn copy(archive: &Archive, mut stash: Stash, run: &Window) -> (Stash, Option<Limitation>) {
    if !fcheap::is_installed() {
        let message = "fcheap is not on PATH, so the bundle has no copy";
        let why = Limitation::new(Code::CompanionMissing, message, "install file.cheap to keep one");
        return (stash, Some(why));
    }
    let resume = format!("run `monitor incidents resume-stash {}`", stash.registry_id);
    match save(archive, &stash.registry_id, &resume, run) {
        Ok((entry, limitation)) => {
            if let Some((uri, id)) = entry.copy_uri().zip(entry.stash_id) {
                (stash.path, stash.stash_id, stash.artifact_ref) = (uri, id, entry.artifact_ref);
            }
            (stash, limitation)
        }
        Err(error) => (stash, Some(Limitation::new(Code::StoreFailed, error.to_string(), resume))),
    }
}

/// The copy is marked pending first, so that a crash leaves it so.
fn save(
    archive: &Archive,
    id: &str,
    resume: &str,
    run: &Window,
) -> Result<(Entry, Option<Limitation>), monitor_evidence::Error> {
    let entry = archive.mark_copy_pending(id)?;
    if entry.copy == CopyState::Saved {
        return Ok((entry, None));
    }
    let ttl = entry.ttl.map(|ttl| ttl.for_fcheap(Timestamp::now())).unwrap_or_default();
    let request = fcheap::SaveRequest {
        dir: Path::new(&entry.bundle_path),
        name: &entry.name,
        tags: &entry.tags,
        ttl: &ttl,
        tree_hash: &entry.tree_hash,
    };
    Ok(match fcheap::save(&request, &run.dependant(DEADLINE)) {
        Ok(saved) => (archive.mark_copied(id, &saved.stash_id, saved.artifact_ref)?, saved.limitation),
        Err(mut why) => {
            why.recovery = format!("{}, then {resume}", why.recovery);
            (archive.mark_copy_failed(id, &why.message)?, Some(why))
        }
    })
}
