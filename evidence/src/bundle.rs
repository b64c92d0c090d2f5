//! A bundle whose every byte has been checked.

use std::fmt;
use std::path::{Path, PathBuf};

use monitor_model::{Artifact, INCIDENT_URI_PREFIX, Stash, hex};
use sha2::{Digest, Sha256};

use crate::manifest::{Contents, MANIFEST, newer_schema};
use crate::{DeclaredFile, Entry, Error, Flaw, Manifest};

/// A verified bundle, held in memory so that what is read is what was verified.
#[derive(Clone)]
pub struct Bundle {
    manifest: Manifest,
    artifacts: Vec<Artifact>,
    pub(crate) contents: Contents,
    pub(crate) entry: Entry,
}

/// Why files are no bundle, before it is known where they came from.
pub(crate) enum Rejection {
    Flawed(Flaw),
    NewerSchema(String),
}

impl From<Flaw> for Rejection {
    fn from(flaw: Flaw) -> Self {
        Self::Flawed(flaw)
    }
}

impl Rejection {
    pub(crate) fn in_folder(self, folder: &Path) -> Error {
        match self {
            Self::Flawed(flaw) => Error::Damaged { path: folder.to_owned(), flaw },
            Self::NewerSchema(found) => Error::NewerSchema { file: folder.join(MANIFEST), found },
        }
    }

    pub(crate) fn in_import(self) -> Error {
        match self {
            Self::Flawed(flaw) => Error::BadImport(flaw),
            Self::NewerSchema(found) => Error::NewerSchema { file: PathBuf::from(MANIFEST), found },
        }
    }
}

impl Bundle {
    /// The only way to a `Bundle`. `folder` is where the contents were read.
    pub(crate) fn verify(contents: Contents, folder: &Path) -> Result<Self, Rejection> {
        let sealed = contents.get(MANIFEST).ok_or_else(|| Flaw::Missing { file: MANIFEST.to_owned() })?;
        let manifest = read_manifest(sealed)?;
        if let Some(name) = contents.keys().find(|name| !manifest.files.contains(name)) {
            return Err(Flaw::Undeclared { file: name.clone() }.into());
        }
        manifest.artifacts.iter().try_for_each(|declared| check(declared, &contents))?;

        let mut artifacts: Vec<_> = (manifest.artifacts.iter().cloned())
            .chain([DeclaredFile::of(MANIFEST, sealed)])
            .map(|DeclaredFile { name, size_bytes, sha256 }| Artifact {
                name,
                size_bytes,
                sha256,
                verified: true,
            })
            .collect();
        artifacts.sort_by(|a, b| a.name.cmp(&b.name));
        let size_bytes = artifacts.iter().map(|artifact| artifact.size_bytes).sum();
        let entry = Entry::new(&manifest, tree_hash(&contents), size_bytes, folder);
        Ok(Self { manifest, artifacts, contents, entry })
    }

    /// What the bundle says about itself.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The content of one of its files.
    pub fn file(&self, name: &str) -> Option<&[u8]> {
        self.contents.get(name).map(Vec::as_slice)
    }

    /// The archive's record of it. For a folder outside the archive, what that record would be.
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    /// A reference to it. That of a folder outside the archive has a `uri` that opens only after
    /// [`Archive::adopt`](crate::Archive::adopt).
    pub fn stash(&self) -> Stash {
        let entry = &self.entry;
        Stash {
            uri: format!("{INCIDENT_URI_PREFIX}{}", entry.id),
            registry_id: entry.id.clone(),
            stash_id: entry.stash_id.as_ref().unwrap_or(&entry.id).clone(),
            tree_hash: entry.tree_hash.clone(),
            path: entry.copy_uri().unwrap_or_else(|| entry.bundle_path.clone()),
            local_path: entry.bundle_path.clone(),
            size_bytes: entry.size_bytes,
            tags: entry.tags.clone(),
            created_at: entry.created_at,
            expires_at: entry.expires_at,
            note: entry.note.clone(),
            artifacts: self.artifacts.clone(),
            artifact_ref: entry.artifact_ref.clone(),
        }
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bundle").field("id", &self.entry.id).finish_non_exhaustive()
    }
}

pub(crate) fn read_manifest(sealed: &[u8]) -> Result<Manifest, Rejection> {
    Manifest::unseal(sealed).map_err(|flaw| newer_schema(sealed).map_or(flaw.into(), Rejection::NewerSchema))
}

fn check(declared: &DeclaredFile, contents: &Contents) -> Result<(), Flaw> {
    let file = declared.name.clone();
    let Some(bytes) = contents.get(&file) else { return Err(Flaw::Missing { file }) };
    let actual = DeclaredFile::of(&file, bytes);
    if actual.size_bytes != declared.size_bytes {
        return Err(Flaw::Resized { file, expected: declared.size_bytes, found: actual.size_bytes });
    }
    if actual.sha256 != declared.sha256 {
        return Err(Flaw::Changed { file, expected: declared.sha256.clone(), found: actual.sha256 });
    }
    Ok(())
}

fn tree_hash(contents: &Contents) -> String {
    let mut hasher = Sha256::new();
    for part in contents.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]) {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hex(&hasher.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tree_hash_matches_the_published_example() {
        let contents = ["snapshot.json", "manifest.json"].map(|name| (name.to_owned(), b"{}".to_vec()));
        assert!(tree_hash(&contents.into()).starts_with("966c9b9d303aecd3"));
    }
}
