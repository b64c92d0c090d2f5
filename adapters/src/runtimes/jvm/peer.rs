//! Who listens at the other end of a Unix socket.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

/// Its pid, which is 0 if it is outside our pid namespace. rustix's type for this cannot hold 0.
pub(super) fn pid(stream: &UnixStream) -> io::Result<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the descriptor is open, and the kernel writes at most `length` bytes, the size of `peer`.
    let status = unsafe {
        let value = (&raw mut peer).cast();
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, value, &raw mut length)
    };
    if status == 0 { Ok(peer.pid.try_into().unwrap_or(0)) } else { Err(io::Error::last_os_error()) }
}
