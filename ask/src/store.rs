//! Conversations on the disk: a private folder, with one JSON file for each.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use monitor_engine::Engine;
use monitor_model::{Files, LocalFiles, decode_text, mask_json, sha256_hex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::connection::without_keys;
use crate::{Connection, Conversation, Error};

const VERSION: u64 = 1;
const MAX_BYTES: u64 = 64 << 20;
/// A larger conversation takes no new question, so that the answer to its last one always has room.
const FULL_BYTES: u64 = MAX_BYTES / 2;

/// The conversations of this user.
#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
}

/// A conversation in a list.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "they are the fields of a conversation")]
pub struct Summary {
    pub id: String,
    pub title: String,
    pub updated: Timestamp,
    pub connection: Connection,
    pub messages: usize,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

#[derive(Serialize)]
struct Stored<'a> {
    version: u64,
    #[serde(flatten)]
    conversation: &'a Conversation,
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Disk { path: path.into(), cause }
}

impl Store {
    /// Nothing is created until something is kept.
    pub fn of(engine: &Engine) -> Result<Self, Error> {
        Ok(Self { folder: engine.data_folder("conversations")? })
    }

    fn file(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    fn ids(&self) -> Result<Vec<String>, Error> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(at(&self.folder))?.flatten(),
        };
        Ok(entries
            .filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
            .collect())
    }

    /// The id that starts with `start`.
    pub fn find(&self, start: &str) -> Result<String, Error> {
        let mut ids = self.ids()?.into_iter().filter(|id| !start.is_empty() && id.starts_with(start));
        let id = ids.next().ok_or_else(|| Error::NotFound(start.into()))?;
        if ids.next().is_some() { Err(Error::Ambiguous(start.into())) } else { Ok(id) }
    }

    /// Reads one, by a unique start of its id.
    pub fn load(&self, start: &str) -> Result<Conversation, Error> {
        self.read(self.find(start)?)
    }

    fn read(&self, id: String) -> Result<Conversation, Error> {
        let path = self.file(&id);
        let unreadable = |why: String| Error::Unreadable { path: path.clone(), why };
        let bytes = LocalFiles.read(&path, MAX_BYTES).map_err(|error| unreadable(error.to_string()))?;
        let text = decode_text(&bytes);
        let Versioned { version } =
            serde_json::from_str(&text).map_err(|error| unreadable(error.to_string()))?;
        if version > VERSION {
            return Err(Error::Newer(path));
        }
        // Its name is its id, so that what a file holds cannot lead a write elsewhere.
        serde_json::from_str(&text)
            .map(|read| Conversation { id, ..read })
            .map_err(|error| unreadable(error.to_string()))
    }

    /// Those whose title holds `words`, newest first, and why any others cannot be read.
    pub fn list(&self, words: &str) -> Result<(Vec<Summary>, Vec<Error>), Error> {
        let (mut listed, mut unread) = (Vec::new(), Vec::new());
        for id in self.ids()? {
            match self.read(id) {
                Ok(Conversation { id, title, updated, connection, messages }) => {
                    listed.push(Summary { id, title, updated, connection, messages: messages.len() });
                }
                Err(error) => unread.push(error),
            }
        }
        listed.retain(|summary| summary.title.to_lowercase().contains(&words.to_lowercase()));
        listed.sort_by_key(|summary| std::cmp::Reverse(summary.updated));
        Ok((listed, unread))
    }

    fn create(&self, name: &str) -> Result<File, Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder).map_err(at(&self.folder))?;
        let path = self.folder.join(name);
        File::options().append(true).create(true).mode(0o600).open(&path).map_err(at(&path))
    }

    /// Keeps every other monitor from changing a conversation, until the file is dropped.
    pub(crate) fn lock(&self, id: &str) -> Result<File, Error> {
        let lock = self.create(&format!("{id}.lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(id.into())),
            Err(TryLockError::Error(cause)) => Err(at(&self.folder)(cause)),
        }
    }

    pub(crate) fn check_room(&self, id: &str) -> Result<(), Error> {
        let is_full = self.file(id).metadata().is_ok_and(|file| file.len() > FULL_BYTES);
        if is_full { Err(Error::Full(id.into())) } else { Ok(()) }
    }

    /// Replaces the file in one step, so that a crash or a full disk leaves the earlier one. It must be locked.
    pub(crate) fn save(&self, conversation: &Conversation) -> Result<(), Error> {
        let path = self.file(&conversation.id);
        let write = || {
            let mut document = serde_json::to_value(Stored { version: VERSION, conversation })?;
            remove_keys(&mut document["messages"]);
            let mut draft = tempfile::Builder::new().prefix(&conversation.id).tempfile_in(&self.folder)?;
            draft.write_all(mask_json(&document.to_string()).as_bytes())?;
            draft.as_file().sync_all()?;
            Ok(draft.persist(&path).map(drop)?)
        };
        write().map_err(at(&path))
    }

    /// Deletes one by its whole id, with any draft that a crash has left of it.
    pub fn delete(&self, id: &str) -> Result<(), Error> {
        let _lock = self.lock(id)?;
        let entries = fs::read_dir(&self.folder).map_err(at(&self.folder))?.flatten();
        let mut own = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(id.as_bytes()));
        own.try_for_each(|entry| fs::remove_file(entry.path()).map_err(at(&entry.path())))
    }

    /// Whether the user has been told what is sent over a connection.
    pub(crate) fn has_disclosed(&self, connection: &Connection) -> bool {
        self.folder.join(mark_of(connection)).exists()
    }

    pub(crate) fn note_disclosed(&self, connection: &Connection) -> Result<(), Error> {
        self.create(&mark_of(connection)).map(drop)
    }
}

fn remove_keys(value: &mut Value) {
    match value {
        Value::String(text) => *text = without_keys(text),
        Value::Array(items) => items.iter_mut().for_each(remove_keys),
        Value::Object(fields) => fields.values_mut().for_each(remove_keys),
        _ => {}
    }
}

fn mark_of(connection: &Connection) -> String {
    format!("told-{}", &sha256_hex(connection.disclosure().as_bytes())[..16])
}
