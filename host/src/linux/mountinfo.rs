//! The table of mounts.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::proc_file::read_bytes;

pub(super) const MOUNTINFO: &str = "proc/self/mountinfo";

pub(super) struct Mount {
    /// The device's number, which bind mounts share.
    pub(super) number: String,
    /// The folder of the file system that is mounted.
    pub(super) folder: PathBuf,
    pub(super) point: PathBuf,
    pub(super) read_only: bool,
    pub(super) kind: String,
    pub(super) device: String,
    /// Those of the file system, and not of this mount.
    pub(super) options: String,
}

impl Mount {
    /// `root` holds `proc`.
    pub(super) fn all(root: &Path) -> Option<Vec<Self>> {
        Some(read_bytes(root.join(MOUNTINFO))?.split(|byte| *byte == b'\n').filter_map(Self::parse).collect())
    }

    // 32 2 254:0 / /mnt/my\040disk rw,relatime shared:1 - ext4 /dev/vda rw,discard
    pub(super) fn parse(line: &[u8]) -> Option<Self> {
        let words: Vec<&[u8]> = line.split(|byte| *byte == b' ').collect();
        let &[_, _, number, folder, point, flags, ref rest @ ..] = words.as_slice() else { return None };
        let &[_, kind, device, options, ..] = rest.get(rest.iter().position(|word| *word == b"-")?..)? else {
            return None;
        };
        let shown = |word| unescape(word).to_string_lossy().into_owned();
        Some(Self {
            number: shown(number),
            folder: unescape(folder).into(),
            point: unescape(point).into(),
            read_only: flags.starts_with(b"ro"),
            kind: shown(kind),
            device: shown(device),
            options: shown(options),
        })
    }

    pub(super) fn point_under(&self, root: &Path) -> PathBuf {
        root.join(self.point.strip_prefix("/").unwrap_or(&self.point))
    }
}

fn unescape(mut word: &[u8]) -> OsString {
    let mut bytes = Vec::new();
    while let Some((byte, rest)) = word.split_first() {
        let octal = rest.get(..3).filter(|_| *byte == b'\\');
        let escaped = octal.and_then(|digits| u8::from_str_radix(std::str::from_utf8(digits).ok()?, 8).ok());
        bytes.push(escaped.unwrap_or(*byte));
        word = &rest[if escaped.is_some() { 3 } else { 0 }..];
    }
    OsString::from_vec(bytes)
}
