//! A pack: compressed objects, most of them deltas against others.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::rc::Rc;

use gix_hash::ObjectId;
use gix_object::Kind;
use monitor_model::{Files, Window};

use super::index::Index;
use super::{OBJECT_LIMIT, Object, byte, damage, delta, inflating, read_exactly, varint};

/// Git makes no longer chain of deltas.
const CHAIN_LIMIT: usize = 4095;
const UNPACKED_LIMIT: usize = 16 << 20;
/// About what it costs to keep an object, apart from its bytes.
const KEEPING_COST: usize = 128;

pub(super) struct Pack {
    /// Tells its objects from those of other packs in [`Unpacked`].
    number: usize,
    hash: gix_hash::Kind,
    index: Index,
    file: File,
}

enum Stored {
    Whole(Kind),
    Delta { base_offset: u64 },
}

/// Recent objects by pack and offset. One version of a tree is most often the base of the next.
#[derive(Default)]
pub(super) struct Unpacked {
    objects: HashMap<(usize, u64), Object>,
    size: usize,
}

impl Unpacked {
    fn keep(&mut self, place: (usize, u64), object: Object) -> Object {
        if self.size > UNPACKED_LIMIT {
            *self = Self::default();
        }
        self.size += object.bytes.len() + KEEPING_COST;
        self.objects.insert(place, object.clone());
        object
    }
}

impl Pack {
    pub(super) fn open(
        files: &dyn Files,
        index: &Path,
        hash: gix_hash::Kind,
        number: usize,
    ) -> io::Result<Self> {
        let file = files.open(&index.with_extension("pack"))?;
        Ok(Self { number, hash, index: Index::open(files.open(index)?)?, file })
    }

    pub(super) fn read(
        &self,
        id: ObjectId,
        unpacked: &mut Unpacked,
        window: &Window,
    ) -> io::Result<Option<Object>> {
        let Some(mut offset) = self.index.offset_of(id)? else { return Ok(None) };
        let (mut deltas, mut deltas_size) = (Vec::new(), 0);
        let mut object = loop {
            if let Some(object) = unpacked.objects.get(&(self.number, offset)) {
                break object.clone();
            }
            match self.entry(offset)? {
                (Stored::Whole(kind), bytes) => {
                    break unpacked.keep((self.number, offset), Object { kind, bytes: Rc::new(bytes) });
                }
                (Stored::Delta { base_offset }, bytes) => {
                    deltas_size += bytes.len() as u64;
                    deltas.push((std::mem::replace(&mut offset, base_offset), bytes));
                }
            }
            if deltas.len() > CHAIN_LIMIT || deltas_size > OBJECT_LIMIT || !window.is_open() {
                return Err(damage("its chain of deltas is too long"));
            }
        };
        for (offset, delta) in deltas.into_iter().rev() {
            if !window.is_open() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            let bytes = Rc::new(delta::apply(&object.bytes, &delta)?);
            object = unpacked.keep((self.number, offset), Object { bytes, ..object });
        }
        Ok(Some(object))
    }

    // `mtttssss`: whether more of the size follows, the type, and the size's lowest bits. A delta then names
    // its base, and the rest is compressed.
    fn entry(&self, offset: u64) -> io::Result<(Stored, Vec<u8>)> {
        let mut reader = BufReader::with_capacity(4096, &self.file);
        reader.seek(SeekFrom::Start(offset))?;
        let first = byte(&mut reader)?;
        let size = u64::from(first & 0xf) | if first < 0x80 { 0 } else { varint(&mut reader)? << 4 };
        let delta = |base_offset: Option<u64>| {
            Ok::<_, io::Error>(Stored::Delta {
                base_offset: base_offset.ok_or_else(|| damage("a delta has no base"))?,
            })
        };
        let stored = match first >> 4 & 7 {
            1 => Stored::Whole(Kind::Commit),
            2 => Stored::Whole(Kind::Tree),
            3 => Stored::Whole(Kind::Blob),
            4 => Stored::Whole(Kind::Tag),
            6 => delta(offset.checked_sub(distance(&mut reader)?))?,
            7 => {
                let mut base = self.hash.null();
                reader.read_exact(base.as_mut_slice())?;
                delta(self.index.offset_of(base)?)?
            }
            _ => return Err(damage("its type is unknown")),
        };
        Ok((stored, read_exactly(inflating(reader), size)?))
    }
}

/// How far back a base lies: seven bits a byte, the highest first, with one added for each byte that follows.
fn distance(reader: &mut impl Read) -> io::Result<u64> {
    let mut distance = 0;
    for _ in 0..8 {
        let byte = byte(reader)?;
        distance = distance << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Ok(distance);
        }
        distance += 1;
    }
    Err(damage("an offset is out of range"))
}
