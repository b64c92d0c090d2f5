//! The target's memory map.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use monitor_host::Process;

use super::{live_thread, read_proc, thread_path};

/// One range of the target's memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) offset: u64,
    pub(crate) inode: u64,
    pub(crate) is_code: bool,
    pub(crate) path: PathBuf,
}

impl Region {
    pub(crate) fn path_of(name: &[u8]) -> PathBuf {
        OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)).into()
    }

    pub(crate) fn all_of(process: &Process) -> Vec<Self> {
        let maps = read_proc(thread_path(process, live_thread(process), "maps")).unwrap_or_default();
        maps.split(|&byte| byte == b'\n').filter_map(Self::parse).collect()
    }

    // 55d0c1a00000-55d0c1a21000 r-xp 00002000 fe:00 1311      /srv/my app (deleted)
    pub(crate) fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (range, rights, offset, _device, inode) = (text()?, text()?, text()?, text()?, text()?);
        let (start, end) = range.split_once('-')?;
        Some(Self {
            start: hex(start)?,
            end: hex(end)?,
            offset: hex(offset)?,
            inode: inode.parse().ok()?,
            is_code: rights.contains('x'),
            path: Self::path_of(fields.next().unwrap_or_default().trim_ascii_start()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapped_path_keeps_its_spaces_and_odd_bytes_and_loses_the_deleted_mark() {
        let region =
            Region::parse(b"1000-3000 r-xp 00002000 fe:00 1311    /srv/my \xffapp (deleted)").unwrap();
        assert_eq!(region.path.as_os_str().as_bytes(), b"/srv/my \xffapp");
        assert_eq!((region.start, region.end, region.offset, region.inode), (0x1000, 0x3000, 0x2000, 1311));
    }
}
