//! What is left to come of a SIGUSR1. Node opens its inspector for it twice: as soon as JavaScript runs, and again when
//! its event loop next turns. In a loop that is stuck, the second may come long after the first was closed.

use monitor_host::Process;

#[cfg(target_os = "linux")]
pub(super) struct Signalled<'a>(Option<super::main_loop::MainLoop<'a>>);

#[cfg(target_os = "linux")]
impl<'a> Signalled<'a> {
    pub(super) fn of(process: &'a Process) -> Self {
        Self(super::main_loop::MainLoop::of(process).ok())
    }

    pub(super) fn has_turned(&self) -> bool {
        self.0.as_ref().is_none_or(|main_loop| !main_loop.has_unread_call())
    }

    /// Whether it could have opened the inspector by now.
    pub(super) fn is_awake(&self) -> bool {
        self.0.as_ref().is_some_and(|main_loop| main_loop.is_polling() || main_loop.is_running())
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) struct Signalled<'a>(&'a Process);

#[cfg(not(target_os = "linux"))]
impl<'a> Signalled<'a> {
    pub(super) fn of(process: &'a Process) -> Self {
        Self(process)
    }

    pub(super) fn has_turned(&self) -> bool {
        self.0.is_alive()
    }

    pub(super) fn is_awake(&self) -> bool {
        self.0.is_alive()
    }
}
