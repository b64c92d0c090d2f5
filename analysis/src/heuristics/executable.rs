//! Rules on where a program lies, what it calls itself, and whose rights it has.

use monitor_model::{ProcessDetails, Severity, clip};

use super::{Remark, Table, file_name, is_one_of};

const TEMPORARY: [&str; 6] =
    ["/tmp/", "/dev/shm/", "/var/tmp/", "/proc/", "/private/tmp/", "/private/var/tmp/"];
/// Where `go run`, cargo, AppImage, PyInstaller and npm put what they run.
const UNPACKED: [&str; 6] =
    ["/go-build", "/target/debug/", "/target/release/", "/.mount_", "/_MEI", "/node_modules/"];
const INSTALLED: [&str; 9] =
    ["/usr/", "/bin/", "/sbin/", "/lib/", "/lib64/", "/System/", "/nix/store/", "/gnu/store/", "/snap/"];
const TRUSTED_NAMES: &str = "svchost lsass launchd sshd systemd init";
const KERNEL_NAMES: [&str; 4] = ["kworker", "kthreadd", "ksoftirqd", "kswapd"];
/// These take the name of the script or the applet that they run.
const CHAMELEONS: &str = "sh bash dash ash zsh ksh fish busybox toybox coreutils python pypy node nodejs deno \
    bun ruby perl php java dotnet beam lua luajit tclsh gawk mawk ld qemu systemd";
const SETUID_PROGRAMS: &str = "sudo doas su passwd ping newgrp sg gpasswd chsh chfn chage expiry mount umount \
    fusermount fusermount3 pkexec crontab at login top ps ssh-keysign unix_chkpwd newuidmap newgidmap Xorg \
    Xorg.wrap snap-confine chrome-sandbox firejail exim4 mtr";
const PATH_LENGTH: usize = 200;

fn lies_under(process: &ProcessDetails, folders: &[&str]) -> bool {
    folders.iter().any(|folder| process.exe.starts_with(folder))
}

fn is_known(process: &ProcessDetails) -> bool {
    process.exe != ProcessDetails::UNREADABLE
}

pub(super) fn is_installed(process: &ProcessDetails) -> bool {
    lies_under(process, &INSTALLED)
}

/// Whether it runs from a temporary folder, and no build tool or packager explains that.
pub(super) fn is_dropped(process: &ProcessDetails) -> bool {
    lies_under(process, &TEMPORARY) && !UNPACKED.iter().any(|mark| process.exe.contains(mark))
}

pub(super) fn temporary_path(process: &ProcessDetails, _: &Table<'_>) -> Remark {
    lies_under(process, &TEMPORARY).then(|| {
        let severity = if is_dropped(process) { Severity::Critical } else { Severity::Info };
        (severity, format!("it runs from a temporary folder: {}", clip(&process.exe, PATH_LENGTH)))
    })
}

pub(super) fn masquerade(process: &ProcessDetails, table: &Table<'_>) -> Remark {
    // A container's or WSL's pid 1 is often `/init`.
    if !is_known(process) || process.pid == 1 || process.exe == "/init" {
        return None;
    }
    let (name, shown) = (process.name.to_lowercase(), clip(&process.exe, PATH_LENGTH));
    if KERNEL_NAMES.iter().any(|kernel| name.trim_start_matches('[').starts_with(kernel)) {
        return Some((Severity::Critical, format!("it has a kernel thread's name, but runs {shown}")));
    }
    if is_one_of(TRUSTED_NAMES, &name) && !is_installed(process) {
        let severity = if process.exe.starts_with("/opt/") { Severity::Warning } else { Severity::Critical };
        return Some((severity, format!("it has a system program's name, but runs {shown}")));
    }
    let path = process.exe.to_lowercase();
    let stem = file_name(&path).split(['.', '-']).next().unwrap_or_default();
    let is_explained = path.contains(&name)
        || name.contains(stem)
        || is_one_of(CHAMELEONS, stem.trim_end_matches(|c: char| c.is_ascii_digit()))
        // Servers name their workers, and runtimes their main thread.
        || table.parent_of(process).is_some_and(|parent| parent.exe == process.exe)
        || name.contains("main");
    (!is_explained).then(|| (Severity::Warning, format!("its name is not that of its executable, {shown}")))
}

pub(super) fn raised_rights(process: &ProcessDetails, _: &Table<'_>) -> Remark {
    // Root that acts as another user has given rights up.
    let (real, effective) =
        process.uid.zip(process.effective_uid).filter(|(real, effective)| real != effective && *real != 0)?;
    // Only root can read the executable of a setuid process, so others have to go by its name.
    let is_usual = match is_known(process) {
        true => is_installed(process) && is_one_of(SETUID_PROGRAMS, file_name(&process.exe)),
        false => is_one_of(SETUID_PROGRAMS, &process.name),
    };
    let is_grave = effective == 0 && is_known(process) && !is_installed(process);
    let severity = if is_grave { Severity::Critical } else { Severity::Warning };
    (!is_usual)
        .then(|| (severity, format!("uid {real} started it, and it has the rights of uid {effective}")))
}
