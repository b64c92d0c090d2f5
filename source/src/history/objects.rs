//! Commits, trees and blobs, read under a size cap and a deadline.

use std::path::Path;

use gix_hash::ObjectId;
use gix_object::FindExt;
use gix_pack::cache::lru::MemoryCappedHashmap;
use jiff::Timestamp;
use monitor_model::{Commit, Window, clip};

use super::HistoryError;
use crate::{file, text};

const DELTA_CACHE_SIZE: usize = 16 << 20;
const TEXT_LIMIT: usize = 200;

pub(super) struct Objects<'a> {
    database: gix_odb::Handle,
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
    pub(super) fn open(
        folder: &Path,
        hash: gix_hash::Kind,
        window: &'a Window,
    ) -> Result<Self, HistoryError> {
        let options = gix_odb::store::init::Options {
            alloc_limit_bytes: Some(4 * file::SIZE_LIMIT as usize),
            current_dir: Some(folder.to_owned()),
            ..Default::default()
        };
        let database = gix_odb::at_opts(folder, hash, None, options)
            .map_err(HistoryError::damaged)?
            .with_pack_cache(|| Box::new(MemoryCappedHashmap::new(DELTA_CACHE_SIZE)));
        Ok(Self { database, window })
    }

    /// Every read goes through here, so no loop over objects outlives the window.
    fn database(&self) -> Result<&gix_odb::Handle, HistoryError> {
        if self.window.is_open() { Ok(&self.database) } else { Err(HistoryError::TimedOut) }
    }

    pub(super) fn links(&self, commit: ObjectId) -> Result<Links, HistoryError> {
        let mut buffer = Vec::new();
        let commit = self.database()?.find_commit(&commit, &mut buffer).map_err(HistoryError::damaged)?;
        Ok(Links { tree: commit.tree(), parents: commit.parents().collect() })
    }

    pub(super) fn describe(&self, id: ObjectId) -> Result<Commit, HistoryError> {
        let mut buffer = Vec::new();
        let commit = self.database()?.find_commit(&id, &mut buffer).map_err(HistoryError::damaged)?;
        let author = commit.author().map_err(HistoryError::damaged)?;
        let first_line = |bytes: &[u8]| {
            clip(text::to_utf8(bytes).trim().lines().next().unwrap_or_default(), TEXT_LIMIT).into_owned()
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
        let mut buffer = Vec::new();
        for entry in self.database()?.find_tree_iter(&tree, &mut buffer).map_err(HistoryError::damaged)? {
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
        let mut buffer = Vec::new();
        let tree = self.database()?.find_tree(&tree, &mut buffer).map_err(HistoryError::damaged)?;
        let entries = tree.entries.iter().filter(|entry| entry.mode.is_tree() || entry.mode.is_blob());
        Ok(entries
            .map(|entry| Entry {
                name: entry.filename.to_string(),
                id: entry.oid.to_owned(),
                is_tree: entry.mode.is_tree(),
            })
            .collect())
    }

    pub(super) fn text(&self, blob: ObjectId) -> Result<String, HistoryError> {
        let mut buffer = Vec::new();
        Ok(text::decode(self.database()?.find_blob(&blob, &mut buffer).map_err(HistoryError::damaged)?.data))
    }
}
