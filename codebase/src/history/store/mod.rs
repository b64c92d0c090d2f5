//! Git's object database: loose objects, packs, and the databases that it borrows from.
//!
//! gix's own would open whatever the target puts there, and maps it into memory, where a file that is
//! then truncated raises SIGBUS. This one opens through [`Files`], and only reads.

pub(crate) mod delta;
mod index;
mod pack;

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use flate2::bufread::ZlibDecoder;
use gix_hash::ObjectId;
use gix_object::Kind;
use monitor_model::{Files, Window};

use self::pack::{Pack, Unpacked};
use crate::{file, paths, text};

const OBJECT_LIMIT: u64 = 4 * file::SIZE_LIMIT;
const FOLDER_LIMIT: usize = 16;
/// Each takes two descriptors. Git itself repacks at 50.
const PACK_LIMIT: usize = 200;
const LISTING_LIMIT: usize = 100_000;
const LONGEST_HEADER: u64 = 32;

#[derive(Clone)]
pub(super) struct Object {
    pub(super) kind: Kind,
    pub(super) bytes: Rc<Vec<u8>>,
}

pub(super) struct Store<'a> {
    files: &'a dyn Files,
    folders: Vec<PathBuf>,
    /// The one that last had an object comes first.
    packs: Vec<Pack>,
    /// Why a pack was passed over, which may be why an object is missing.
    unread_pack: Option<String>,
    unpacked: Unpacked,
}

impl<'a> Store<'a> {
    /// The database in `folder`, for a confined thread to which the owner's root appears at `prefix`.
    pub(super) fn open(files: &'a dyn Files, prefix: &Path, folder: PathBuf, hash: gix_hash::Kind) -> Self {
        let folders = with_alternates(files, folder);
        let (mut packs, mut unread_pack) = (Vec::new(), None);
        let mut indexes = folders.iter().flat_map(|folder| indexes_in(files, prefix, folder));
        for (number, path) in indexes.by_ref().take(PACK_LIMIT).enumerate() {
            match Pack::open(files, &path, hash, number) {
                Ok(pack) => packs.push(pack),
                Err(cause) => unread_pack = Some(format!("{path:?} cannot be used: {cause}")),
            }
        }
        if indexes.next().is_some() {
            unread_pack = Some(format!("only {PACK_LIMIT} packs are read, and `git gc` joins them"));
        }
        drop(indexes);
        Self { files, folders, packs, unread_pack, unpacked: Unpacked::default() }
    }

    pub(super) fn read(&mut self, id: ObjectId, window: &Window) -> io::Result<Object> {
        for at in 0..self.packs.len() {
            if let Some(object) = self.packs[at].read(id, &mut self.unpacked, window)? {
                self.packs[..=at].rotate_right(1);
                return Ok(object);
            }
        }
        let name = id.to_string();
        for folder in &self.folders {
            match self.files.open(&folder.join(&name[..2]).join(&name[2..])) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                file => return loose(file?),
            }
        }
        let why = self.unread_pack.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
        Err(damage(format!("it is missing{why}")))
    }
}

/// `info/alternates` lists more databases, a line each.
fn with_alternates(files: &dyn Files, folder: PathBuf) -> Vec<PathBuf> {
    let (mut folders, mut next) = (vec![folder], 0);
    while let Some(folder) = folders.get(next).cloned() {
        let listed = text::read_settings(files, &folder.join("info/alternates")).unwrap_or_default();
        for line in listed.lines().filter(|line| !line.starts_with('#')).take(FOLDER_LIMIT) {
            let other = files.canonical(&folder.join(line.trim_matches('"'))).ok();
            folders.extend(other.filter(|other| folders.len() < FOLDER_LIMIT && !folders.contains(other)));
        }
        next += 1;
    }
    folders
}

fn indexes_in(files: &dyn Files, prefix: &Path, folder: &Path) -> Vec<PathBuf> {
    let Ok(folder) = files.canonical(&folder.join("pack")) else { return Vec::new() };
    let entries = paths::under(prefix, &folder).read_dir().into_iter().flatten().map_while(Result::ok);
    let all = entries.take(LISTING_LIMIT).map(|entry| folder.join(entry.file_name()));
    all.filter(|path| path.extension().is_some_and(|extension| extension == "idx")).collect()
}

// Compressed as a whole: `blob 12`, a zero, and the bytes.
fn loose(file: impl Read) -> io::Result<Object> {
    let (mut reader, mut header) = (BufReader::new(inflating(BufReader::new(file))), Vec::new());
    reader.by_ref().take(LONGEST_HEADER).read_until(0, &mut header)?;
    let parse = || {
        let (kind, size) = str::from_utf8(header.strip_suffix(&[0])?).ok()?.split_once(' ')?;
        Kind::from_bytes(kind.as_bytes()).ok().zip(size.parse().ok())
    };
    let (kind, size) = parse().ok_or_else(|| damage("it has no header"))?;
    Ok(Object { kind, bytes: Rc::new(read_exactly(reader, size)?) })
}

/// A stream can go on for ever without giving a byte, so its input has a limit too.
fn inflating(packed: impl BufRead) -> impl Read {
    ZlibDecoder::new(packed.take(2 * OBJECT_LIMIT))
}

fn read_exactly(reader: impl Read, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(within_limit(size)? + 1);
    // Reading on to the end has the checksum checked.
    reader.take(size + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == size { Ok(bytes) } else { Err(damage("its size is not the one that it states")) }
}

fn within_limit(size: u64) -> io::Result<usize> {
    if size > OBJECT_LIMIT {
        return Err(damage(format!("it is larger than the limit of {OBJECT_LIMIT} bytes")));
    }
    Ok(size as usize)
}

fn damage(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}

fn byte(reader: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    reader.read_exact(&mut byte).map(|()| byte[0])
}

/// Seven bits a byte, the lowest first, for as long as the top bit is set.
fn varint(reader: &mut impl Read) -> io::Result<u64> {
    let mut number = 0;
    for shift in (0..56).step_by(7) {
        let byte = byte(reader)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(damage("a size is out of range"))
}
