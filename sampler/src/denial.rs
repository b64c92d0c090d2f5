//! Turns a refusal by the kernel into the setting or capability behind it.

use std::io;

use monitor_host::Process;
use monitor_model::{Code, Limitation};

use crate::proc::{read_proc_text, status_field, thread_path};

const CAP_SYS_PTRACE: u32 = 19;
const CAP_SYS_ADMIN: u32 = 21;
const CAP_PERFMON: u32 = 38;

/// What decides whether this process may observe another.
#[derive(Clone, Copy, Debug, Default)]
struct Rights {
    perf_event_paranoid: Option<i32>,
    ptrace_scope: Option<i32>,
    has_seccomp_filter: bool,
    capabilities: u64,
}

impl Rights {
    fn ours() -> Self {
        let setting = |name| read_proc_text(format!("/proc/sys/kernel/{name}"))?.trim().parse().ok();
        let status = |name| status_field("/proc/thread-self/status", name);
        Self {
            perf_event_paranoid: setting("perf_event_paranoid"),
            ptrace_scope: setting("yama/ptrace_scope"),
            has_seccomp_filter: status("Seccomp").is_some_and(|mode| mode != "0"),
            capabilities: status("CapEff").and_then(|bits| u64::from_str_radix(&bits, 16).ok()).unwrap_or(0),
        }
    }

    fn has(self, capability: u32) -> bool {
        self.capabilities >> capability & 1 == 1
    }

    fn explain_perf(self, error: &io::Error) -> Limitation {
        let (code, errno) = (Code::PermissionDenied, error.raw_os_error().unwrap_or(0));
        let is_privileged = self.has(CAP_PERFMON) || self.has(CAP_SYS_ADMIN);
        match (errno, self.perf_event_paranoid) {
            (libc::EPERM | libc::ENOSYS, _) if self.has_seccomp_filter => Limitation::new(
                code,
                "a seccomp filter forbids perf_event_open, as a container's default profile does",
                "give the container CAP_PERFMON (`--cap-add PERFMON`), run monitor on the host, or pass \
                 --attach to sample with ptrace",
            ),
            (libc::EACCES | libc::EPERM, Some(level @ 3..)) => Limitation::new(
                code,
                format!("kernel.perf_event_paranoid is {level}, which forbids perf events to ordinary users"),
                "run `sysctl kernel.perf_event_paranoid=2`, run monitor as root, or pass --attach to sample \
                 with ptrace",
            ),
            (libc::EACCES | libc::EPERM, _) => Limitation::new(
                code,
                format!("a security module such as SELinux or AppArmor forbids perf events: {error}"),
                if is_privileged {
                    "allow perf_event in its policy, or pass --attach to sample with ptrace"
                } else {
                    "run monitor as root or with CAP_PERFMON, or pass --attach to sample with ptrace"
                },
            ),
            (libc::ENOSYS | libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::EINVAL, _) => {
                Limitation::new(
                    Code::Unsupported,
                    format!("this kernel or sandbox does not offer perf events: {error}"),
                    "pass --attach to sample with ptrace",
                )
            }
            _ => Limitation::new(
                Code::ProfilerFailed,
                format!("perf events could not be opened: {error}"),
                "raise the limit on open files (`ulimit -n`), free some memory, and try again",
            ),
        }
    }
}

/// Why this process cannot open perf events at all.
pub(crate) fn of_perf(error: &io::Error) -> Limitation {
    Rights::ours().explain_perf(error)
}

/// Why perf events, which work on this process, could not be opened on the target.
pub(crate) fn of_perf_on(process: &Process, error: &io::Error) -> Limitation {
    match error.raw_os_error() {
        Some(libc::EACCES | libc::EPERM) => not_ours(process),
        Some(libc::ESRCH) => exited(process),
        _ => of_perf(error),
    }
}

pub(crate) fn of_ptrace(process: &Process, error: &io::Error) -> Limitation {
    let (rights, pid) = (Rights::ours(), process.pid());
    let thread = process.threads().living();
    let denied = |message: String, recovery| Limitation::new(Code::PermissionDenied, message, recovery);
    if let Some(tracer) =
        status_field(thread_path(process, thread, "status"), "TracerPid").filter(|it| it != "0")
    {
        return denied(
            format!("process {pid} is already traced by process {tracer}"),
            "detach that debugger and try again",
        );
    }
    if thread_path(process, thread, "exe").read_link().is_err() {
        return if process.is_alive() { not_ours(process) } else { exited(process) };
    }
    match rights.ptrace_scope {
        Some(3) => denied(
            "kernel.yama.ptrace_scope is 3, which forbids ptrace to everyone".into(),
            "boot with a lower value, which cannot be changed while the machine runs",
        ),
        Some(scope @ 1..) if !rights.has(CAP_SYS_PTRACE) => denied(
            format!("kernel.yama.ptrace_scope is {scope}, which forbids attaching without CAP_SYS_PTRACE"),
            "run monitor as root or with CAP_SYS_PTRACE, or run `sysctl kernel.yama.ptrace_scope=0`",
        ),
        _ => denied(
            format!("a seccomp filter or security module forbids ptrace on process {pid}: {error}"),
            "give monitor CAP_SYS_PTRACE (`--cap-add SYS_PTRACE` for a container), or run it on the host",
        ),
    }
}

fn not_ours(process: &Process) -> Limitation {
    Limitation::new(
        Code::PermissionDenied,
        format!(
            "monitor lacks ptrace permission over process {}, which is another user's, has more privileges \
             or is not dumpable",
            process.pid()
        ),
        "run monitor as that user, as root, or with CAP_SYS_PTRACE",
    )
}

pub(crate) fn exited(process: &Process) -> Limitation {
    Limitation::new(
        Code::TargetExited,
        format!("process {} exited before it could be sampled", process.pid()),
        "investigate it again once it is back",
    )
}

pub(crate) fn of_locked_memory(error: &io::Error) -> Limitation {
    Limitation::new(
        Code::PermissionDenied,
        format!("there is not enough locked memory for a perf buffer: {error}"),
        "stop this user's other profilers, or raise `ulimit -l` or kernel.perf_event_mlock_kb",
    )
}

pub(crate) fn of_thread_start(error: &io::Error) -> Limitation {
    Limitation::new(
        Code::ProfilerFailed,
        format!("the sampler could not start a thread: {error}"),
        "raise the limit on processes (`ulimit -u`, or the cgroup's pids.max)",
    )
}

/// Fails on a processor whose registers the unwinder does not know.
pub(crate) fn check_processor() -> Result<(), Limitation> {
    crate::registers::SUPPORTED.then_some(()).ok_or_else(|| {
        Limitation::new(
            Code::Unsupported,
            format!(
                "the built-in sampler works on x86-64 and aarch64, and this is {}",
                std::env::consts::ARCH
            ),
            "record with `perf record`, and give the output of `perf script` to `monitor replay`",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_names_its_own_cause() {
        let at = |level| Rights { perf_event_paranoid: Some(level), ..Rights::default() };
        let filtered = |level| Rights { has_seccomp_filter: true, ..at(level) };
        for (rights, errno, cause) in [
            (at(4), libc::EACCES, "perf_event_paranoid is 4"),
            (filtered(3), libc::EACCES, "perf_event_paranoid is 3"),
            (filtered(2), libc::EPERM, "seccomp"),
            (at(2), libc::EACCES, "SELinux"),
        ] {
            let limitation = rights.explain_perf(&io::Error::from_raw_os_error(errno));
            assert_eq!(limitation.code, Code::PermissionDenied);
            assert!(limitation.message.contains(cause), "{limitation}");
        }
    }
}
