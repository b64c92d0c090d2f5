//! The processes that no action may touch.

use crate::{Process, ProcessSummary, platform};

const SYSTEM_NAMES: &[&str] = &[
    "launchd",
    "kernel_task",
    "init",
    "System",
    "loginwindow",
    "WindowServer",
    "Finder",
    "Dock",
    "SystemUIServer",
    "coreaudiod",
    "powerd",
    "thermald",
    "kernelmanagerd",
    "syspolicyd",
    "trustd",
    "securityd",
];
const INIT_SYSTEMS: &[&str] = &["systemd", "openrc-init", "runit", "runsvdir", "s6-svscan", "upstart"];
const CONTAINER_INITS: &[&str] =
    &["tini", "tini-static", "dumb-init", "docker-init", "podman-init", "catatonit"];

/// Why a process is protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Protection {
    /// A kernel thread.
    #[error("it is a kernel thread")]
    Kernel,
    /// The init system.
    #[error("it is the init system")]
    Init,
    /// A container's minimal init, which only runs the application under it.
    #[error("it is the container's init")]
    ContainerInit,
    /// One of the named system processes.
    #[error("it is a protected system process")]
    System,
    /// This very process.
    #[error("it is monitor itself")]
    Monitor,
}

impl ProcessSummary {
    /// Why every action must refuse this process, if it must. A low pid is no reason: in a container the
    /// application is pid 1.
    pub fn protection(&self) -> Option<Protection> {
        let name = self.name.as_str();
        if self.pid == std::process::id() {
            Some(Protection::Monitor)
        } else if self.is_kernel {
            Some(Protection::Kernel)
        } else if INIT_SYSTEMS.contains(&name) || (self.pid == 1 && platform::sees_the_whole_machine()) {
            Some(Protection::Init)
        } else if CONTAINER_INITS.contains(&name) {
            Some(Protection::ContainerInit)
        } else {
            SYSTEM_NAMES.contains(&name).then_some(Protection::System)
        }
    }
}

impl Process {
    /// Why every action must refuse this process, if it must.
    pub fn protection(&self) -> Option<Protection> {
        self.summary().protection()
    }
}
