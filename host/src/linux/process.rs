//! What `/proc` says a process is.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use procfs::FromRead;
use procfs::process::Stat;
use rustix::io::Errno;
use rustix::process::{PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal};

use super::proc_file::{Fields, numbered_entries, proc_path, read_bytes};
use crate::Process;
use crate::process::system_pid;

/// The kernel gives its first pid namespace this fixed inode.
pub(super) const FIRST_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

pub(super) fn stat(path: &Path) -> Option<Stat> {
    Stat::from_read(File::open(path).ok()?).ok()
}

pub(crate) fn process_of_thread(id: u32) -> Option<u32> {
    Fields::status(id).number("Tgid").filter(|leader| *leader != id)
}

/// Not by `getpgid`: rustix takes its answer to be positive, and a kernel thread's is 0.
pub(crate) fn process_group(pid: u32) -> Option<u32> {
    stat(&proc_path(pid, "stat"))?.pgrp.try_into().ok()
}

pub(crate) fn uid(pid: u32) -> Option<u32> {
    Fields::status(pid).numbers("Uid").get(1).copied()
}

pub(crate) fn may_inspect(pid: u32) -> bool {
    !proc_path(pid, "exe").read_link().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

pub(crate) fn sees_the_whole_machine() -> bool {
    Path::new("/proc/self/ns/pid").metadata().is_ok_and(|namespace| namespace.ino() == FIRST_PID_NAMESPACE)
}

/// A path from `/proc` as the process itself would write it: under `chroot`, the kernel shows it from outside.
fn own_path(pid: u32, shown: &[u8]) -> PathBuf {
    let path = Path::new(OsStr::from_bytes(shown.strip_suffix(b" (deleted)").unwrap_or(shown)));
    let root = proc_path(pid, "root").read_link().unwrap_or_else(|_| "/".into());
    path.strip_prefix(root).map_or_else(|_| path.into(), |inside| Path::new("/").join(inside))
}

fn link(pid: u32, entry: &str) -> Option<PathBuf> {
    Some(own_path(pid, proc_path(pid, entry).read_link().ok()?.as_os_str().as_bytes()))
}

pub(crate) fn executable(pid: u32) -> Option<PathBuf> {
    link(pid, "exe")
}

pub(crate) fn open_executable(pid: u32) -> io::Result<File> {
    File::open(proc_path(pid, "exe"))
}

pub(crate) fn working_folder(pid: u32) -> Option<PathBuf> {
    link(pid, "cwd")
}

fn words(pid: u32, entry: &str) -> Vec<OsString> {
    let bytes = read_bytes(proc_path(pid, entry)).unwrap_or_default();
    bytes
        .split(|byte| *byte == 0)
        .filter(|word| !word.is_empty())
        .map(|word| OsStr::from_bytes(word).into())
        .collect()
}

pub(crate) fn arguments(pid: u32) -> Vec<OsString> {
    words(pid, "cmdline")
}

pub(crate) fn variable(pid: u32, name: &str) -> Option<OsString> {
    words(pid, "environ").iter().find_map(|entry| {
        Some(OsStr::from_bytes(entry.as_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?).into())
    })
}

pub(crate) fn libraries(pid: u32) -> Vec<PathBuf> {
    let maps = read_bytes(proc_path(pid, "maps")).unwrap_or_default();
    code_files(&maps).into_iter().map(|path| own_path(pid, path)).collect()
}

// 7f2c1a828000-7f2c1a97d000 r-xp 00026000 fe:00 1311 /usr/lib/x86_64-linux-gnu/libc.so.6
pub(super) fn code_files(maps: &[u8]) -> Vec<&[u8]> {
    let mut paths: Vec<&[u8]> = maps
        .split(|byte| *byte == b'\n')
        .filter(|line| line.split(|byte| *byte == b' ').nth(1).is_some_and(|rights| rights.contains(&b'x')))
        .filter_map(|line| Some(&line[line.iter().position(|byte| *byte == b'/')?..]))
        .collect();
    paths.dedup();
    paths
}

pub(crate) fn catches(pid: u32, signal: Signal) -> bool {
    Fields::status(pid).mask("SigCgt").is_some_and(|caught| caught >> (signal.as_raw() - 1) & 1 == 1)
}

pub(crate) fn signal(process: &Process, signal: Signal) -> io::Result<()> {
    let pid = system_pid(process.pid())?;
    let handle = pidfd_open(pid, PidfdFlags::empty());
    // The handle pins whichever process has the pid, so checking after opening it leaves no gap.
    if !process.is_alive() {
        return Err(Errno::SRCH.into());
    }
    match handle {
        Ok(handle) => Ok(pidfd_send_signal(handle, signal)?),
        Err(_) => Ok(kill_process(pid, signal)?),
    }
}

impl Process {
    /// `/proc/<pid>/<entry>`.
    pub fn proc_path(&self, entry: &str) -> PathBuf {
        proc_path(self.pid(), entry)
    }

    /// Its pid in its own namespace.
    pub fn inner_pid(&self) -> u32 {
        self.inner_thread_id(self.pid()).unwrap_or(self.pid())
    }

    /// The id by which the process itself knows one of its threads.
    pub fn inner_thread_id(&self, id: u32) -> Option<u32> {
        Fields::read(self.proc_path(&format!("task/{id}/status"))).numbers("NSpid").last().copied()
    }

    /// The ids of its threads on this machine.
    pub fn thread_ids(&self) -> io::Result<Vec<u32>> {
        numbered_entries(self.proc_path("task"))
    }
}
