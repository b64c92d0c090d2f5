//! Borrowing a target's rights, one thread at a time. On Linux, ids belong to a thread.

use std::io;

use rustix::process::{Gid, Uid, getegid, geteuid, getgroups};
use rustix::thread::{
    CapabilitySet, capabilities, set_capabilities, set_thread_groups, set_thread_res_gid, set_thread_res_uid,
};

use super::proc_file::{Fields, proc_path};
use crate::Process;

/// The capabilities that get past a file's permissions.
const FILE_POWERS: CapabilitySet = CapabilitySet::DAC_OVERRIDE.union(CapabilitySet::DAC_READ_SEARCH);

/// Who a process is, as far as files go.
#[derive(Debug)]
pub(super) struct Rights {
    uid: Uid,
    gid: Gid,
    groups: Vec<Gid>,
    powers: CapabilitySet,
    pub(super) makes_devices: bool,
}

pub(super) fn shares_namespace(pid: u32, kind: &str) -> bool {
    let entry = format!("ns/{kind}");
    proc_path(pid, &entry).read_link().ok() == std::path::Path::new("/proc/self").join(entry).read_link().ok()
}

impl Rights {
    pub(super) fn of(pid: u32) -> io::Result<Self> {
        let status = Fields::status(pid);
        let effective = |key| status.numbers::<u32>(key).get(1).copied().ok_or(io::ErrorKind::NotFound);
        // Capabilities held in another user namespace mean nothing in ours.
        let powers = status.mask("CapEff").filter(|_| shares_namespace(pid, "user")).unwrap_or(0);
        let powers = CapabilitySet::from_bits_retain(powers);
        Ok(Self {
            uid: Uid::from_raw(effective("Uid")?),
            gid: Gid::from_raw(effective("Gid")?),
            groups: status.numbers("Groups").into_iter().map(Gid::from_raw).collect(),
            powers: powers & FILE_POWERS,
            makes_devices: powers.contains(CapabilitySet::MKNOD),
        })
    }

    /// Whether the calling thread is in a group that the target is not in, and is able to leave it.
    fn must_leave_groups(&self) -> bool {
        let is_shared = |group: &Gid| *group == self.gid || self.groups.contains(group);
        capabilities(None).is_ok_and(|ours| ours.effective.contains(CapabilitySet::SETGID))
            && !(is_shared(&getegid()) && getgroups().is_ok_and(|groups| groups.iter().all(is_shared)))
    }

    /// Whether the calling thread can read no more than these rights allow.
    pub(super) fn bind_this_thread(&self) -> bool {
        geteuid() == self.uid
            && capabilities(None).is_ok_and(|ours| self.powers.contains(ours.effective & FILE_POWERS))
            && !self.must_leave_groups()
    }

    /// Lowers the calling thread for good. Its real uid stays, so that the target cannot signal it.
    pub(super) fn assume(&self) -> io::Result<()> {
        if self.bind_this_thread() {
            return Ok(());
        }
        if geteuid() != self.uid || self.must_leave_groups() {
            // A user namespace can forbid leaving groups. Its root then has them whatever it does.
            set_thread_groups(&self.groups)
                .or_else(|error| if geteuid() == self.uid { Ok(()) } else { Err(error) })?;
            set_thread_res_gid(None, self.gid, None)?;
            set_thread_res_uid(None, self.uid, None)?;
        }
        let mut ours = capabilities(None)?;
        ours.effective = ours.permitted & self.powers;
        Ok(set_capabilities(None, ours)?)
    }

    /// Runs `work` with these rights and no more.
    pub(super) fn run<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        if self.bind_this_thread() { work() } else { on_spare_thread(|| self.assume().and_then(|()| work())) }
    }
}

/// Runs `work` on a thread that ends with it, so that whatever it changes about the thread does too.
pub(super) fn on_spare_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Process {
    /// Runs `work` as the process's user and group, for runtimes that only talk to their own user.
    pub fn as_owner<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        Rights::of(self.pid())?.run(work)
    }
}
