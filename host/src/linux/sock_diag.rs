//! Asking the kernel for every socket of a network, as `ss` does. The layouts are those of `linux/inet_diag.h`,
//! `linux/unix_diag.h` and `struct tcp_info`, which only ever grow at the end.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::net::{RecvFlags, SendFlags, recv, send};

const BY_FAMILY: u16 = 20;
const HEADER_BYTES: usize = 16;
const MOST_SOCKETS: usize = 200_000;

const ESTABLISHED: u8 = 1;
const SYN_SENT: u8 = 2;
const LISTEN: u8 = 10;
const STATES: u32 = 1 << ESTABLISHED | 1 << SYN_SENT | 1 << LISTEN;

const TCP_INFO: u16 = 2;
const UNIX_NAME: u16 = 0;
const UNIX_PEER: u16 = 2;
const UNIX_QUEUES: u16 = 4;
const SHOW_NAME_PEER_AND_QUEUES: u32 = 0x15;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TcpSocket {
    pub(super) local: SocketAddr,
    pub(super) remote: SocketAddr,
    /// For a listener, the connections that wait to be accepted.
    pub(super) queued: Option<u32>,
    pub(super) is_connecting: bool,
    pub(super) turns: Option<Turns>,
}

/// Who has spoken on a connection, and how many milliseconds ago.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Turns {
    pub(super) sent: u32,
    pub(super) received: u32,
    pub(super) bytes_received: u64,
    pub(super) unacknowledged: u32,
    pub(super) since_sent: u32,
    pub(super) since_received: u32,
    pub(super) since_acknowledged: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct UnixSocket {
    /// An accepted socket has its listener's.
    pub(super) name: Option<String>,
    pub(super) peer: u64,
    pub(super) queued: Option<u32>,
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// Hands each message of a dump to `each`.
fn dump(netlink: &OwnedFd, request: &[u8], mut each: impl FnMut(&[u8])) -> io::Result<()> {
    let (length, flags) =
        ((HEADER_BYTES + request.len()) as u32, (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16);
    let message =
        [&length.to_ne_bytes()[..], &BY_FAMILY.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], request];
    send(netlink, &message.concat(), SendFlags::empty())?;
    let (mut buffer, mut count) = (vec![0; 32 << 10], 0);
    while count < MOST_SOCKETS {
        // Each read has the kernel make the next part, so there is never a wait.
        let (length, _) = recv(netlink, &mut buffer, RecvFlags::DONTWAIT)?;
        let mut rest = &buffer[..length];
        while let Some(body) = u32_at(rest, 0).and_then(|length| rest.get(HEADER_BYTES..length as usize)) {
            match i32::from(u16::from_ne_bytes([rest[4], rest[5]])) {
                libc::NLMSG_DONE => return Ok(()),
                libc::NLMSG_ERROR => return Err(io::ErrorKind::Unsupported.into()),
                _ => each(body),
            }
            rest = rest.get((HEADER_BYTES + body.len()).next_multiple_of(4)..).unwrap_or_default();
            count += 1;
        }
        count += 1;
    }
    Err(io::ErrorKind::FileTooLarge.into())
}

fn attribute(mut attributes: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let &[a, b, c, d] = attributes.first_chunk()?;
        let length = usize::from(u16::from_ne_bytes([a, b]));
        let value = attributes.get(4..length)?;
        if u16::from_ne_bytes([c, d]) == wanted {
            return Some(value);
        }
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
}

/// By inode. A connection that has not been accepted has none, and is left out.
pub(super) fn tcp_sockets(netlink: &OwnedFd) -> io::Result<Vec<(u64, TcpSocket)>> {
    let mut sockets = Vec::new();
    let mut of_family = |family: i32| {
        let head = [family as u8, libc::IPPROTO_TCP as u8, 1 << (TCP_INFO - 1), 0];
        dump(netlink, &[&head[..], &STATES.to_ne_bytes(), &[0; 48]].concat(), |it| {
            sockets.extend(tcp_socket(it))
        })
    };
    of_family(libc::AF_INET)?;
    // A kernel may have no IPv6.
    of_family(libc::AF_INET6)
        .or_else(|error| if error.kind() == io::ErrorKind::Unsupported { Ok(()) } else { Err(error) })?;
    Ok(sockets)
}

fn tcp_socket(message: &[u8]) -> Option<(u64, TcpSocket)> {
    let (head, attributes) = message.split_first_chunk::<72>()?;
    let address = |port: usize, ip: usize| {
        let ip = match i32::from(head[0]) {
            libc::AF_INET => IpAddr::from(*head[ip..].first_chunk::<4>()?),
            _ => IpAddr::from(*head[ip..].first_chunk::<16>()?).to_canonical(),
        };
        Some(SocketAddr::new(ip, u16::from_be_bytes([head[port], head[port + 1]])))
    };
    let turns = attribute(attributes, TCP_INFO).and_then(|info| {
        Some(Turns {
            unacknowledged: u32_at(info, 24)?,
            since_sent: u32_at(info, 44)?,
            since_received: u32_at(info, 52)?,
            since_acknowledged: u32_at(info, 56)?,
            bytes_received: u64::from_ne_bytes(*info.get(128..)?.first_chunk()?),
            received: u32_at(info, 152)?,
            sent: u32_at(info, 156)?,
        })
    });
    let socket = TcpSocket {
        local: address(4, 8)?,
        remote: address(6, 24)?,
        queued: u32_at(head, 56).filter(|_| head[1] == LISTEN),
        is_connecting: head[1] == SYN_SENT,
        turns,
    };
    Some((u32_at(head, 68).filter(|inode| *inode > 0)?.into(), socket))
}

/// By inode.
pub(super) fn unix_sockets(netlink: &OwnedFd) -> io::Result<Vec<(u64, UnixSocket)>> {
    let head = [libc::AF_UNIX as u8, 0, 0, 0];
    let request =
        [&head[..], &STATES.to_ne_bytes(), &[0; 4], &SHOW_NAME_PEER_AND_QUEUES.to_ne_bytes(), &[0; 8]];
    let mut sockets = Vec::new();
    dump(netlink, &request.concat(), |message| sockets.extend(unix_socket(message)))?;
    Ok(sockets)
}

fn unix_socket(message: &[u8]) -> Option<(u64, UnixSocket)> {
    let (head, attributes) = message.split_first_chunk::<16>()?;
    let number = |kind| u32_at(attribute(attributes, kind)?, 0);
    // An abstract name starts with a zero, and a path ends with one.
    let name = attribute(attributes, UNIX_NAME)
        .map(|name| String::from_utf8_lossy(name).trim_end_matches('\0').replace('\0', "@"));
    let queued = number(UNIX_QUEUES).filter(|_| head[2] == LISTEN);
    Some((u32_at(head, 4)?.into(), UnixSocket { name, peer: number(UNIX_PEER).unwrap_or(0).into(), queued }))
}
