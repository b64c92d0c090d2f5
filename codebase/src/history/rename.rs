//! Finds what a file was called before a commit.

use std::collections::HashMap;

use gix_hash::ObjectId;

use super::HistoryError;
use super::objects::Objects;
use crate::language::Language;

const COMPARISON_LIMIT: usize = 200;
/// Ids are not checked against contents, so a tree can hold itself.
const REMOVED_LIMIT: usize = 100_000;
const LONGEST_PATH: usize = 1024;
/// Git's own threshold.
const LEAST_SIMILARITY_PERCENT: usize = 50;

/// The file that went away between the trees and is most like the one that appeared at `path`.
pub(super) fn source(
    objects: &Objects<'_>,
    before: ObjectId,
    after: ObjectId,
    path: &str,
    blob: ObjectId,
    text: &str,
) -> Result<Option<String>, HistoryError> {
    let mut removed = removed_source_files(objects, before, after)?;
    // An exact copy first, then a file of the same name, in case there are too many to compare.
    let name = path.rsplit('/').next();
    removed.sort_by_key(|(old, id)| (*id != blob, old.rsplit('/').next() != name));
    let mut best = None;
    let mut bar = LEAST_SIMILARITY_PERCENT;
    for (old, id) in removed.into_iter().take(COMPARISON_LIMIT) {
        if id == blob {
            return Ok(Some(old));
        }
        let similarity = similarity_percent(&objects.text(id)?, text);
        if similarity >= bar {
            (best, bar) = (Some(old), similarity + 1);
        }
    }
    Ok(best)
}

fn removed_source_files(
    objects: &Objects<'_>,
    before: ObjectId,
    after: ObjectId,
) -> Result<Vec<(String, ObjectId)>, HistoryError> {
    let mut removed = Vec::new();
    let mut pending = vec![(String::new(), before, Some(after))];
    while let Some((folder, before, after)) = pending.pop().filter(|_| removed.len() < REMOVED_LIMIT) {
        let remaining = after.map(|tree| objects.entries(tree)).transpose()?.unwrap_or_default();
        let remaining: HashMap<_, _> =
            remaining.iter().map(|entry| ((&entry.name, entry.is_tree), entry.id)).collect();
        let room = REMOVED_LIMIT.saturating_sub(removed.len() + pending.len());
        let entries = objects.entries(before)?.into_iter();
        for entry in entries.filter(|entry| folder.len() + entry.name.len() < LONGEST_PATH).take(room) {
            let now = remaining.get(&(&entry.name, entry.is_tree)).copied();
            if entry.is_tree && now != Some(entry.id) {
                pending.push((format!("{folder}{}/", entry.name), entry.id, now));
            } else if now.is_none() && Language::of(&entry.name).is_some() {
                removed.push((format!("{folder}{}", entry.name), entry.id));
            }
        }
    }
    Ok(removed)
}

/// The share of the larger text's bytes that lie in lines that both have.
fn similarity_percent(before: &str, after: &str) -> usize {
    let mut unmatched = HashMap::<&str, usize>::new();
    for line in before.lines() {
        *unmatched.entry(line).or_default() += 1;
    }
    let mut shared = 0;
    for line in after.lines() {
        if let Some(count @ 1..) = unmatched.get_mut(line) {
            *count -= 1;
            shared += line.len() + 1;
        }
    }
    100 * shared / before.len().max(after.len()).max(1)
}
