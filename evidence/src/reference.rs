//! From what a user typed to a bundle's folder.

use std::path::{Path, PathBuf};

use monitor_model::INCIDENT_URI_PREFIX;

use crate::archive::is_id;
use crate::entry::{BUNDLE_FOLDER, COPY_URI_PREFIX, ID_DIGITS};
use crate::error::failed;
use crate::manifest::MANIFEST;
use crate::{Archive, Entry, Error};

pub(crate) enum Location {
    /// In the archive, under this id.
    Stored(String),
    /// Anywhere else.
    Folder(PathBuf),
}

/// Whether an argument is meant as a bundle rather than as a profile's file: it is a bundle's URI, a folder,
/// or hex digits that name no file.
pub fn denotes_bundle(argument: &str) -> bool {
    match Path::new(argument).metadata() {
        Ok(found) => found.is_dir() || crate::transfer::is_export(Path::new(argument)),
        Err(_) => {
            argument.starts_with(INCIDENT_URI_PREFIX)
                || argument.starts_with(COPY_URI_PREFIX)
                || is_hex(argument)
        }
    }
}

impl Archive {
    pub(crate) fn locate(&self, path: &Path) -> Result<Location, Error> {
        let reference = &*path.to_string_lossy();
        let nested = path.join(BUNDLE_FOLDER);
        let has_manifest = |folder: &&Path| folder.join(MANIFEST).symlink_metadata().is_ok();
        if let Some(folder) = [path, &nested].into_iter().find(has_manifest).filter(|_| !reference.is_empty())
        {
            let folder = folder.canonicalize().map_err(failed("read", folder))?;
            return Ok(self.id_at(&folder).map_or(Location::Folder(folder), Location::Stored));
        }
        match self.resolve(reference) {
            Err(Error::NotFound { .. }) if path.exists() => match path.read_dir() {
                Err(cause) if path.is_dir() => Err(failed("read", path)(cause)),
                _ => Err(Error::NotABundle { path: path.to_owned() }),
            },
            outcome => outcome.map(Location::Stored),
        }
    }

    /// The id of the stored bundle with this URI, id, id prefix, tree hash or copy.
    pub(crate) fn resolve(&self, reference: &str) -> Result<String, Error> {
        let text = reference.trim();
        if let Some(stash_id) = text.strip_prefix(COPY_URI_PREFIX) {
            return self.id_of_copy(stash_id)?.ok_or_else(|| self.not_found(reference));
        }
        let digits = digits_of(text).ok_or_else(|| self.not_found(reference))?;
        if let Some(id) = digits.get(..ID_DIGITS) {
            let slot = self.slot(id);
            let stored = slot.try_exists().map_err(failed("read", &slot))?;
            let another = digits != id && Entry::read(&slot).is_ok_and(|e| !e.tree_hash.starts_with(&digits));
            return if stored && !another { Ok(id.to_owned()) } else { Err(self.not_found(reference)) };
        }
        let mut matches = self.ids()?;
        matches.retain(|id| id.starts_with(&digits));
        if matches.len() > 1 {
            matches.sort();
            matches.truncate(5);
            return Err(Error::Ambiguous { reference: reference.to_owned(), matches });
        }
        matches.pop().ok_or_else(|| self.not_found(reference))
    }

    fn id_of_copy(&self, stash_id: &str) -> Result<Option<String>, Error> {
        let has_copy = |id: &str| {
            Entry::read(&self.slot(id)).is_ok_and(|entry| entry.stash_id.as_deref() == Some(stash_id))
        };
        // file.cheap's ids are opaque, but they tend to hold the stash's name, which spares the scan.
        if let Some(id) = stash_id.split(['_', '-']).find(|part| is_id(part) && has_copy(part)) {
            return Ok(Some(id.to_owned()));
        }
        Ok(self.ids()?.into_iter().find(|id| has_copy(id)))
    }

    /// The id under which this archive keeps `folder`, if it does.
    fn id_at(&self, folder: &Path) -> Option<String> {
        let id = folder.parent()?.file_name()?.to_str().filter(|name| is_id(name))?;
        (self.slot(id).join(BUNDLE_FOLDER).canonicalize().ok()? == folder).then(|| id.to_owned())
    }
}

/// The start of a tree hash, from a bundle's URI or from bare digits.
pub(crate) fn digits_of(reference: &str) -> Option<String> {
    let text = reference.trim();
    Some(text.strip_prefix(INCIDENT_URI_PREFIX).unwrap_or(text).to_ascii_lowercase())
        .filter(|digits| is_hex(digits))
}

fn is_hex(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
