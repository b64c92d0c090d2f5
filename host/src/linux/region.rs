//! The target's memory map.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::proc_file::{proc_path, read_bytes};
use crate::Process;

/// One range of the target's memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// Its first address.
    pub start: u64,
    /// The one after its last.
    pub end: u64,
    /// Where in its file it starts.
    pub offset: u64,
    /// Of its file, or 0.
    pub inode: u64,
    /// Whether it can be run.
    pub is_code: bool,
    /// Whether it can be written, and by this process alone.
    pub is_private_data: bool,
    /// Its file, or the kernel's name for it.
    pub path: PathBuf,
}

impl Process {
    /// Its memory map.
    pub fn regions(&self) -> Vec<Region> {
        let maps = read_bytes(proc_path(self.pid(), &format!("task/{}/maps", self.threads().living())));
        maps.unwrap_or_default().split(|&byte| byte == b'\n').filter_map(Region::parse).collect()
    }

    /// The writable data of its executable and of the libraries whose names start so, with the zeroed part after each.
    pub fn globals(&self, libraries: &[&str]) -> Vec<Region> {
        let (executable, mut follows_data) = (self.executable(), false);
        let is_global = |region: &Region| {
            let name = region.path.file_name().unwrap_or_default().as_bytes();
            let is_data = Some(&region.path) == executable.as_ref()
                || libraries.iter().any(|start| name.starts_with(start.as_bytes()));
            let is_zeroed =
                std::mem::replace(&mut follows_data, is_data && region.is_private_data) && name.is_empty();
            region.is_private_data && (is_data || is_zeroed)
        };
        self.regions().into_iter().filter(is_global).collect()
    }
}

impl Region {
    /// A mapped file's path, without the mark that it was deleted.
    pub fn path_of(name: &[u8]) -> PathBuf {
        OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)).into()
    }

    /// One line of a `maps` file.
    // 55d0c1a00000-55d0c1a21000 r-xp 00002000 fe:00 1311      /srv/my app (deleted)
    pub fn parse(line: &[u8]) -> Option<Self> {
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
            is_private_data: rights.starts_with("rw") && rights.ends_with('p'),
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
