//! Commits, trees and blobs, read under a size cap and a deadline.

use std::cell::RefCell;
use std::rc::Rc;

use gix_hash::ObjectId;
use gix_object::{CommitRef, Kind, TreeRefIter};
use jiff::Timestamp;
use monitor_model::{Commit, Window, mask_and_clip};

use super::HistoryError;
use super::store::Store;
use crate::text;

const PARENT_LIMIT: usize = 256;
const TEXT_LIMIT: usize = 200;

pub(super) struct Objects<'a> {
    store: RefCell<Store<'a>>,
    window: &'a Window,
}

/// What a commit points to.
pub(super) struct Links {
    pub(super) tree: ObjectId,
    pub(super) parents: Vec<ObjectId>,
}

pub(super) struct Entry {
    pub(super) name: String,
    pub(super) id: ObjectId,
    pub(super) is_tree: bool,
}

impl<'a> Objects<'a> {
    pub(super) fn new(store: Store<'a>, window: &'a Window) -> Self {
        Self { store: RefCell::new(store), window }
    }

    /// Every read goes through here, so no loop over objects outlives the window.
    fn read(&self, id: ObjectId, kind: Kind) -> Result<Rc<Vec<u8>>, HistoryError> {
        match self.store.borrow_mut().read(id, self.window) {
            _ if !self.window.is_open() => Err(HistoryError::TimedOut),
            Ok(object) if object.kind == kind => Ok(object.bytes),
            Ok(object) => Err(HistoryError::damaged(format!("{id} is a {}, not a {kind}", object.kind))),
            Err(cause) => Err(HistoryError::damaged(format!("{kind} {id}: {cause}"))),
        }
    }

    pub(super) fn links(&self, id: ObjectId) -> Result<Links, HistoryError> {
        let bytes = self.read(id, Kind::Commit)?;
        let commit = CommitRef::from_bytes(&bytes, id.kind()).map_err(HistoryError::damaged)?;
        Ok(Links { tree: commit.tree(), parents: commit.parents().take(PARENT_LIMIT).collect() })
    }

    pub(super) fn describe(&self, id: ObjectId) -> Result<Commit, HistoryError> {
        let bytes = self.read(id, Kind::Commit)?;
        let commit = CommitRef::from_bytes(&bytes, id.kind()).map_err(HistoryError::damaged)?;
        let author = commit.author().map_err(HistoryError::damaged)?;
        let first_line = |bytes: &[u8]| {
            mask_and_clip(
                monitor_model::decode_text(bytes).trim().lines().next().unwrap_or_default(),
                TEXT_LIMIT,
            )
        };
        Ok(Commit {
            sha: id.to_string(),
            author: first_line(author.name),
            time: Timestamp::from_second(author.seconds()).map_err(HistoryError::damaged)?,
            subject: first_line(commit.message),
        })
    }

    /// The entry called `name` in a tree. A submodule does not count.
    fn child(&self, tree: ObjectId, name: &str, is_tree: bool) -> Result<Option<ObjectId>, HistoryError> {
        for entry in TreeRefIter::from_bytes(&self.read(tree, Kind::Tree)?, tree.kind()) {
            let entry = entry.map_err(HistoryError::damaged)?;
            if entry.filename == name {
                let fits = if is_tree { entry.mode.is_tree() } else { !entry.mode.is_commit() };
                return Ok(fits.then(|| entry.oid.to_owned()));
            }
        }
        Ok(None)
    }

    /// The ids from `tree` down to the entry at `path`, or nothing if it is not there. Once an id is the
    /// same as in `known`, the rest must be too, and is not read.
    pub(super) fn trail(
        &self,
        tree: ObjectId,
        path: &str,
        known: &[ObjectId],
    ) -> Result<Option<Vec<ObjectId>>, HistoryError> {
        let mut trail = vec![tree];
        let mut id = tree;
        let mut parts = path.split('/').peekable();
        while let Some(name) = parts.next() {
            if known.get(trail.len() - 1) == Some(&id) {
                trail.extend(known.iter().skip(trail.len()));
                break;
            }
            let Some(child) = self.child(id, name, parts.peek().is_some())? else { return Ok(None) };
            id = child;
            trail.push(id);
        }
        Ok(Some(trail))
    }

    pub(super) fn find(&self, tree: ObjectId, path: &str) -> Result<Option<ObjectId>, HistoryError> {
        Ok(self.trail(tree, path, &[])?.and_then(|mut trail| trail.pop()))
    }

    /// The files and folders in a tree.
    pub(super) fn entries(&self, tree: ObjectId) -> Result<Vec<Entry>, HistoryError> {
        let bytes = self.read(tree, Kind::Tree)?;
        let entries =
            TreeRefIter::from_bytes(&bytes, tree.kind()).entries().map_err(HistoryError::damaged)?;
        let entries = entries.iter().filter(|entry| entry.mode.is_tree() || entry.mode.is_blob());
        Ok(entries
            .map(|entry| Entry {
                name: entry.filename.to_string(),
                id: entry.oid.to_owned(),
                is_tree: entry.mode.is_tree(),
            })
            .collect())
    }

    pub(super) fn text(&self, blob: ObjectId) -> Result<String, HistoryError> {
        Ok(text::decode(&self.read(blob, Kind::Blob)?))
    }
}
