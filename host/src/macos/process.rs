//! What macOS says a process is.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use monitor_model::{Files, LocalFiles, Reading};
use rustix::process::{Signal, geteuid, getpgid, kill_process};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, Users};

use crate::blocking::Blocking;
use crate::process::system_pid;
use crate::table::Owner;
use crate::{Process, ProcessSummary};

/// root and `_mbsetupuser`.
pub(crate) const SYSTEM_USERS: &[u32] = &[0, 248];

fn refreshed(which: ProcessesToUpdate<'_>, what: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, true, what);
    Some(system)
}

fn look<T>(pid: u32, read: impl FnOnce(&sysinfo::Process) -> Option<T>) -> Option<T> {
    let pid = Pid::from_u32(pid);
    read(refreshed(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::everything())?.process(pid)?)
}

fn summarise(process: &sysinfo::Process) -> ProcessSummary {
    ProcessSummary {
        pid: process.pid().as_u32(),
        parent: process.parent().map_or(0, Pid::as_u32),
        group: process_group(process.pid().as_u32()).unwrap_or(0),
        name: process.name().to_string_lossy().into_owned(),
        state: match process.status() {
            ProcessStatus::Run => 'R',
            ProcessStatus::Stop => 'T',
            ProcessStatus::Zombie => 'Z',
            _ => 'S',
        },
        started: process.start_time(),
        age_seconds: process.run_time() as f64,
        cpu_seconds: process.accumulated_cpu_time() as f64 / 1000.0,
        children_cpu_seconds: 0.0,
        rss_bytes: process.memory(),
        threads: None,
        is_kernel: process.pid().as_u32() == 0,
        is_exiting: false,
    }
}

pub(crate) fn summary(pid: u32) -> Option<ProcessSummary> {
    look(pid, |process| Some(summarise(process)))
}

pub(crate) fn summaries() -> Vec<ProcessSummary> {
    let system = refreshed(ProcessesToUpdate::All, ProcessRefreshKind::nothing().with_cpu().with_memory());
    system.iter().flat_map(|system| system.processes().values()).map(summarise).collect()
}

pub(crate) fn complete_reading(pid: u32, basics: Reading) -> Reading {
    Reading { descriptors: descriptor_count(pid), ..basics }
}

pub(crate) fn descriptor_count(pid: u32) -> Option<u32> {
    look(pid, |process| process.open_files()?.try_into().ok())
}

pub(crate) fn owner(pid: u32) -> Option<Owner> {
    look(pid, |process| Some(Owner { real: **process.user_id()?, effective: **process.effective_user_id()? }))
}

/// sysinfo gives zeros for a process that this user may not look inside.
pub(crate) fn storage_traffic(pid: u32) -> Option<(u64, u64)> {
    let usage = look(pid, |process| Some(process.disk_usage())).filter(|_| may_inspect(pid))?;
    Some((usage.total_read_bytes, usage.total_written_bytes))
}

/// The directory service can be on a network.
pub(crate) fn user_names() -> HashMap<u32, String> {
    static DIRECTORY: Blocking<()> = Blocking::within(Duration::from_secs(1));
    let list = |(): &()| {
        let users = Users::new_with_refreshed_list().ok()?;
        Some(users.iter().map(|user| (**user.id(), user.name().to_owned())).collect())
    };
    DIRECTORY.each(vec![()], list).pop().flatten().flatten().unwrap_or_default()
}

pub(crate) fn descriptor_limit(_pid: u32) -> Option<u64> {
    None
}

pub(crate) fn process_of_thread(_id: u32) -> Option<u32> {
    None
}

pub(crate) fn process_group(pid: u32) -> Option<u32> {
    getpgid(Some(system_pid(pid).ok()?)).ok()?.as_raw_pid().try_into().ok()
}

pub(crate) fn uid(pid: u32) -> Option<u32> {
    look(pid, |process| process.effective_user_id().map(|uid| **uid))
}

pub(crate) fn may_inspect(pid: u32) -> bool {
    geteuid().is_root() || uid(pid) == Some(geteuid().as_raw())
}

pub(crate) fn sees_the_whole_machine() -> bool {
    true
}

pub(crate) fn shares_our_root(_pid: u32) -> bool {
    true
}

pub(crate) fn executable(pid: u32) -> Option<PathBuf> {
    look(pid, |process| process.exe().map(Path::to_owned))
}

pub(crate) fn open_executable(pid: u32) -> io::Result<File> {
    LocalFiles.open(&executable(pid).ok_or(io::ErrorKind::NotFound)?)
}

pub(crate) fn working_folder(pid: u32) -> Option<PathBuf> {
    look(pid, |process| process.cwd().map(Path::to_owned))
}

pub(crate) fn arguments(pid: u32) -> Vec<OsString> {
    look(pid, |process| Some(process.cmd().to_vec())).unwrap_or_default()
}

pub(crate) fn variable(pid: u32, name: &str) -> Option<OsString> {
    look(pid, |process| {
        let mut entries = process.environ().iter().map(|entry| entry.as_bytes());
        entries.find_map(|entry| {
            Some(OsStr::from_bytes(entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")?).into())
        })
    })
}

pub(crate) fn libraries(_pid: u32) -> Vec<PathBuf> {
    Vec::new()
}

/// macOS does not say which signals a process handles, so none is taken to be safe.
pub(crate) fn catches(_pid: u32, _signal: Signal) -> bool {
    false
}

pub(crate) fn signal(process: &Process, signal: Signal) -> io::Result<()> {
    if !process.is_alive() {
        return Err(rustix::io::Errno::SRCH.into());
    }
    Ok(kill_process(system_pid(process.pid())?, signal)?)
}

pub(crate) fn files(pid: u32) -> Arc<dyn Files> {
    match uid(pid) {
        Some(uid) if uid == geteuid().as_raw() => Arc::new(LocalFiles),
        owner => Arc::new(OwnedFiles { owner }),
    }
}

/// Another user's view, for root. A thread cannot borrow a user's rights here, so only that user's own files
/// are read, and no library is let loose on the tree.
struct OwnedFiles {
    owner: Option<u32>,
}

fn run_as_its_user() -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, "on macOS, run monitor as the target's user to read this")
}

impl Files for OwnedFiles {
    fn open(&self, path: &Path) -> io::Result<File> {
        let file = LocalFiles.open(path)?;
        if Some(file.metadata()?.uid()) == self.owner { Ok(file) } else { Err(run_as_its_user()) }
    }

    fn exists(&self, path: &Path) -> bool {
        LocalFiles.exists(path)
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        LocalFiles.canonical(path)
    }

    fn confined(&self, _work: &mut (dyn FnMut(&Path) + Send)) -> io::Result<()> {
        Err(run_as_its_user())
    }
}
