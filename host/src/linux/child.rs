//! The calls that change what a thread or a forked child is. All of this crate's `unsafe` is here.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::net::{
    AddressFamily, Protocol, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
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
pub fn end_with_monitor(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// What `ask` says of `path`, asked by a child process. `ask` may neither allocate nor lock.
///
/// A thread that waits for a FUSE server cannot always be killed, and would keep monitor from exiting.
pub(super) fn ask_in_child(path: &CStr, ask: fn(&CStr) -> io::Result<[u64; 3]>) -> io::Result<[u64; 3]> {
    let (mut ours, theirs) = io::pipe()?;
    // SAFETY: the child only makes system calls, with buffers on its stack, and leaves through `_exit`. It
    // takes no lock that another thread could have held at the fork.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let _ = set_parent_process_death_signal(Some(Signal::KILL));
        // SAFETY: the pipe becomes descriptor 0 and stays open. The others are closed, so that a child that
        // hangs holds nobody's output open; their owners are never used or dropped in this process.
        let pipe = unsafe {
            libc::dup2(theirs.as_raw_fd(), 0);
            if libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0) != 0 {
                for descriptor in 1..1024 {
                    libc::close(descriptor);
                }
            }
            BorrowedFd::borrow_raw(0)
        };
        let reply = match ask(path) {
            Ok([first, second, third]) => [0, first, second, third],
            Err(error) => [error.raw_os_error().unwrap_or(libc::EIO) as u64, 0, 0, 0],
        };
        let _ = rustix::io::write(pipe, reply.map(u64::to_ne_bytes).as_flattened());
        // SAFETY: `_exit` runs no destructor and no handler of the parent's.
        unsafe { libc::_exit(0) };
    }
    let child = Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)?;
    drop(theirs);
    let mut reply = [[0; 8]; 4];
    let read = ours.read_exact(reply.as_flattened_mut());
    let _ = waitpid(Some(child), WaitOptions::empty());
    match read.map(|()| reply.map(u64::from_ne_bytes))? {
        [0, answer @ ..] => Ok(answer),
        [code, ..] => Err(io::Error::from_raw_os_error(code as i32)),
    }
}

pub(super) type SocketKind = (AddressFamily, SocketType, Option<Protocol>);

/// A socket in the network namespace of `pid`.
///
/// A child makes it, because an ordinary user must first enter the target's user namespace, which a process
/// with threads cannot do.
pub(super) fn socket_in_network_of(pid: u32, kind: SocketKind, patience: Duration) -> io::Result<OwnedFd> {
    let (network, user) = (File::open(proc_path(pid, "ns/net"))?, File::open(proc_path(pid, "ns/user"))?);
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(patience))?;
    // SAFETY: the child only makes system calls on descriptors opened above, with buffers on its stack, and
    // leaves through `_exit`. It takes no lock that another thread could have held at the fork.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let _ = send_socket(&network, &user, kind, &theirs);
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
    (family, kind, protocol): SocketKind,
    to: &UnixStream,
) -> rustix::io::Result<()> {
    move_into_link_name_space(network.as_fd(), None).or_else(|_| {
        move_into_link_name_space(user.as_fd(), None)?;
        move_into_link_name_space(network.as_fd(), None)
    })?;
    let made = socket(family, kind, protocol)?;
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
