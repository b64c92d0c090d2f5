//! A pack's index, version 2: where in the pack each object is.

use std::cmp::Ordering;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use gix_hash::ObjectId;

use super::damage;

const SIGNATURE: [u8; 8] = *b"\xfftOc\0\0\0\x02";
const IDS_START: u64 = 8 + 256 * 4;
const IN_LARGE_TABLE: u32 = 1 << 31;

// The signature, 256 counts, the sorted ids, a checksum for each, an offset for each, the large offsets.
pub(super) struct Index {
    file: File,
    /// For each byte, how many ids start with it or a lower one.
    counts: [u32; 256],
}

impl Index {
    pub(super) fn open(file: File) -> io::Result<Self> {
        if bytes_at(&file, 0)? != SIGNATURE {
            return Err(damage("it is not a pack index of version 2"));
        }
        let mut counts = [[0; 4]; 256];
        file.read_exact_at(counts.as_flattened_mut(), SIGNATURE.len() as u64)?;
        Ok(Self { file, counts: counts.map(u32::from_be_bytes) })
    }

    pub(super) fn offset_of(&self, id: ObjectId) -> io::Result<Option<u64>> {
        let (wanted, mut found) = (id.as_slice(), id);
        let (first, width) = (usize::from(wanted[0]), wanted.len() as u64);
        let mut low = first.checked_sub(1).map_or(0, |before| self.counts[before]);
        let mut high = self.counts[first];
        while low < high {
            let middle = low.midpoint(high);
            self.file.read_exact_at(found.as_mut_slice(), IDS_START + u64::from(middle) * width)?;
            match found.as_slice().cmp(wanted) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                Ordering::Equal => return self.offset_at(middle.into(), width).map(Some),
            }
        }
        Ok(None)
    }

    fn offset_at(&self, position: u64, id_width: u64) -> io::Result<u64> {
        let count = u64::from(self.counts[255]);
        let offsets = IDS_START + count * (id_width + 4);
        let offset = u32::from_be_bytes(bytes_at(&self.file, offsets + position * 4)?);
        match offset.checked_sub(IN_LARGE_TABLE).map(u64::from) {
            Some(large) => bytes_at(&self.file, offsets + count * 4 + large * 8).map(u64::from_be_bytes),
            None => Ok(offset.into()),
        }
    }
}

fn bytes_at<const N: usize>(file: &File, offset: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}
