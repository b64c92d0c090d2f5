//! The calls that change what a thread or a forked child is. All of this crate's `unsafe` is here.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketType, recvmsg, sendmsg, socket,
};
use rustix::process::{
    Pid, Signal, WaitOptions, chroot, fchdir, kill_process, set_parent_process_death_signal, waitpid,
};
use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};

use super::proc_file::proc_path;

/// Makes `folder` the root of the calling thread alone.
pub(super) fn enter_root(folder: &OwnedFd) -> io::Result<()> {
    // SAFETY: the hazard of `unshare` is a descriptor table of its own. `FS` leaves the table shared.
    unsafe { unshare_unsafe(UnshareFlags::FS) }?;
    fchdir(folder)?;
    Ok(chroot(".")?)
}

/// Has the kernel end the command if monitor is killed before it can.
pub(crate) fn end_with_monitor(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// A TCP socket in the network namespace of `pid`.
///
/// A child makes it, because an ordinary user must first enter the target's user namespace, which a process
/// with threads cannot do.
pub(super) fn socket_in_network_of(
    pid: u32,
    family: AddressFamily,
    patience: Duration,
) -> io::Result<OwnedFd> {
    let (network, user) = (File::open(proc_path(pid, "ns/net"))?, File::open(proc_path(pid, "ns/user"))?);
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(patience))?;
    // SAFETY: the child only makes system calls on descriptors opened above, with buffers on its stack, and
    // leaves through `_exit`. It takes no lock that another thread could have held at the fork.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let _ = send_socket(&network, &user, family, &theirs);
        // SAFETY: `_exit` runs no destructor and no handler of the parent's.
        unsafe { libc::_exit(0) };
    }
    let child = Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)?;
    drop(theirs);
    let received = receive_socket(&ours);
    let _ = kill_process(child, Signal::KILL);
    let _ = waitpid(Some(child), WaitOptions::empty());
    received
}

fn send_socket(
    network: &File,
    user: &File,
    family: AddressFamily,
    to: &UnixStream,
) -> rustix::io::Result<()> {
    move_into_link_name_space(network.as_fd(), None).or_else(|_| {
        move_into_link_name_space(user.as_fd(), None)?;
        move_into_link_name_space(network.as_fd(), None)
    })?;
    let made = socket(family, SocketType::STREAM, None)?;
    let descriptors = [made.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(to, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL).map(drop)
}

fn receive_socket(from: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(from, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    socket.ok_or_else(|| {
        io::Error::new(
            io::ErrorKind::PermissionDenied,
            "entering its network namespace needs root (CAP_SYS_ADMIN)",
        )
    })
}
