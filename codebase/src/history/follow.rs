//! Follows one line back through history. Unlike a blame of the whole file this is a single path, on
//! which a commit that leaves the file alone costs no diff.

use std::collections::HashSet;

use gix_hash::ObjectId;
use gix_imara_diff::{Algorithm, Diff, InternedInput};

use super::objects::Objects;
use super::{HistoryError, rename};

/// A line in one commit's version of a file.
struct Place {
    commit: ObjectId,
    parents: Vec<ObjectId>,
    path: String,
    /// The ids from the commit's tree down to the file.
    trail: Vec<ObjectId>,
    /// From 0.
    index: u32,
}

/// The commit that brought in the line at `index` of `path` in `head`.
pub(super) fn to_origin(
    objects: &Objects<'_>,
    shallow: &HashSet<ObjectId>,
    head: ObjectId,
    path: &str,
    index: u32,
) -> Result<ObjectId, HistoryError> {
    let links = objects.links(head)?;
    let trail = objects.trail(links.tree, path, &[])?.unwrap_or_default();
    let mut place = Place { commit: head, parents: links.parents, path: path.to_owned(), trail, index };
    loop {
        if !place.parents.is_empty() && shallow.contains(&place.commit) {
            return Err(HistoryError::Shallow);
        }
        match step_back(objects, &place)? {
            Some(earlier) => place = earlier,
            None => return Ok(place.commit),
        }
    }
}

/// The same line in a parent. As in git, a parent with the very same file comes before any other.
fn step_back(objects: &Objects<'_>, place: &Place) -> Result<Option<Place>, HistoryError> {
    let (Some(&tree), Some(&blob)) = (place.trail.first(), place.trail.last()) else { return Ok(None) };
    let mut differing = Vec::new();
    for &commit in &place.parents {
        let links = objects.links(commit)?;
        let trail = objects.trail(links.tree, &place.path, &place.trail)?.unwrap_or_default();
        let earlier =
            Place { commit, parents: links.parents, path: place.path.clone(), trail, index: place.index };
        if earlier.trail.last() == Some(&blob) {
            return Ok(Some(earlier));
        }
        differing.push((earlier, links.tree));
    }
    let text = objects.text(blob)?;
    for (mut earlier, earlier_tree) in differing {
        if earlier.trail.is_empty()
            && let Some(path) = rename::source(objects, earlier_tree, tree, &place.path, blob, &text)?
        {
            earlier.trail = objects.trail(earlier_tree, &path, &[])?.unwrap_or_default();
            earlier.path = path;
        }
        if let Some(&earlier_blob) = earlier.trail.last()
            && let Some(index) = line_before(&objects.text(earlier_blob)?, &text, place.index)
        {
            return Ok(Some(Place { index, ..earlier }));
        }
    }
    Ok(None)
}

/// Where the line at `index` of `after` was in `before`, unless it is new or changed.
pub(super) fn line_before(before: &str, after: &str, index: u32) -> Option<u32> {
    let mut input = InternedInput::default();
    input.update_before(before.lines());
    input.update_after(after.lines());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    match diff.hunks().take_while(|hunk| hunk.after.start <= index).last() {
        Some(hunk) => Some(hunk.before.end + index.checked_sub(hunk.after.end)?),
        None => Some(index),
    }
}
