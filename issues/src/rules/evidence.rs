//! Which evidence an occurrence cites, and which must outlive its time to live.

use monitor_model::{EvidenceRef, IssueStatus, Occurrence};

/// Sets an occurrence's evidence, and the fields that repeat it.
pub(crate) fn cite(occurrence: &mut Occurrence, mut evidence: Vec<EvidenceRef>) {
    // Readers take the first, so it should be one that opens.
    evidence.sort_by_key(|cited| cited.expired);
    occurrence.evidence_refs = evidence.iter().map(|cited| cited.uri.clone()).collect();
    occurrence.tree_hash = evidence.iter().find_map(|cited| cited.tree_hash.clone());
    occurrence.evidence = evidence;
}

/// Gives `offered` to an occurrence that has no live evidence. Returns whether it did.
pub(crate) fn attach(occurrence: &mut Occurrence, offered: &[EvidenceRef]) -> bool {
    let any_live = |evidence: &[EvidenceRef]| evidence.iter().any(|cited| !cited.expired);
    if any_live(&occurrence.evidence) || !any_live(offered) {
        return false;
    }
    let earlier = occurrence.evidence.iter().filter(|old| offered.iter().all(|new| new.uri != old.uri));
    let evidence = offered.iter().chain(earlier).cloned().collect();
    cite(occurrence, evidence);
    true
}

pub(crate) fn expire(occurrence: &mut Occurrence, tree_hash: &str) {
    let mut evidence = std::mem::take(&mut occurrence.evidence);
    for cited in &mut evidence {
        cited.expired |= cited.tree_hash.as_deref() == Some(tree_hash);
    }
    cite(occurrence, evidence);
}

/// Where an occurrence stands among those of its issue that still have a bundle.
pub(crate) struct Standing {
    pub(crate) status: IssueStatus,
    pub(crate) first: bool,
    pub(crate) latest: bool,
}

/// Whoever works on an open issue needs to see how it began and how it looks now.
pub(crate) fn is_kept(standing: &Standing) -> bool {
    standing.status == IssueStatus::Open && (standing.first || standing.latest)
}
