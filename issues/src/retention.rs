//! Which bundles the issues still need, and letting go of the others.

use monitor_model::Issue;

use crate::failure::Failure;
use crate::rules::evidence;
use crate::tables::Tables;
use crate::{Error, Store};

impl Store {
    /// Whether a bundle is the first or the latest live evidence of an open issue.
    pub fn keeps_evidence(&self, tree_hash: &str) -> Result<bool, Error> {
        self.database.read(|tables| Ok(tables.standings(tree_hash)?.iter().any(evidence::is_kept)))
    }

    /// The issue of the first occurrence to cite a bundle, also after the bundle has expired.
    pub fn issue_of_evidence(&self, tree_hash: &str) -> Result<Option<Issue>, Error> {
        self.database.read(|tables| tables.issue_citing(tree_hash))
    }

    /// Marks every reference to a bundle as expired and returns true: the bundle may now be removed. Returns
    /// false, and changes nothing, if it is the first or the latest live evidence of an open issue.
    pub fn expire_evidence(&self, tree_hash: &str) -> Result<bool, Error> {
        // A kept bundle is asked about again after every run, which should not take the write lock.
        if let Some(answer) = self.database.read(|tables| answer_without_writing(tables, tree_hash))? {
            return Ok(answer);
        }
        self.database.write(|tables| {
            if let Some(answer) = answer_without_writing(tables, tree_hash)? {
                return Ok(answer);
            }
            for mut stored in tables.occurrences_citing(tree_hash)? {
                evidence::expire(&mut stored.occurrence, tree_hash);
                tables.update_evidence(&stored)?;
            }
            Ok(true)
        })
    }
}

fn answer_without_writing(tables: &Tables, tree_hash: &str) -> Result<Option<bool>, Failure> {
    let standings = tables.standings(tree_hash)?;
    Ok(if standings.iter().any(evidence::is_kept) {
        Some(false)
    } else {
        standings.is_empty().then_some(true)
    })
}
