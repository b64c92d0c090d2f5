//! The kernel's IPv4 neighbour table. `/proc/net/arp` shows a machine that left long ago like one that has
//! just answered, so the table is read over netlink.

use std::collections::HashMap;
use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, recv, send, socket_with};

use super::proc_file::read_text;
use crate::scan::Standing;

/// The sizes of `nlmsghdr`, `ndmsg` and `rtattr`.
const HEADER: usize = 16;
const ENTRY: usize = 12;
const ATTRIBUTE: usize = 4;
/// The kernel's own default. Inside a network namespace the setting may not be visible.
const DEFAULT_CAPACITY: usize = 1024;

pub(crate) fn neighbour_capacity() -> usize {
    let setting = read_text("/proc/sys/net/ipv4/neigh/default/gc_thresh3");
    setting.and_then(|text| text.trim().parse().ok()).unwrap_or(DEFAULT_CAPACITY)
}

pub(crate) fn neighbours() -> io::Result<HashMap<Ipv4Addr, Standing>> {
    let socket = socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
    set_socket_timeout(&socket, Timeout::Recv, Some(Duration::from_secs(1)))?;
    let mut request = [0; HEADER + ENTRY];
    request[..4].copy_from_slice(&((HEADER + ENTRY) as u32).to_ne_bytes());
    request[4..6].copy_from_slice(&libc::RTM_GETNEIGH.to_ne_bytes());
    request[6..8].copy_from_slice(&((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
    request[HEADER] = libc::AF_INET as u8;
    send(&socket, &request, SendFlags::empty())?;
    let (mut table, mut buffer) = (HashMap::new(), vec![0; 64 << 10]);
    loop {
        let (length, _) = rustix::io::retry_on_intr(|| recv(&socket, &mut buffer[..], RecvFlags::empty()))?;
        if read_messages(&buffer[..length], &mut table)? {
            return Ok(table);
        }
    }
}

/// Adds one datagram's entries to `table`. Returns whether they were the last.
pub(super) fn read_messages(mut rest: &[u8], table: &mut HashMap<Ipv4Addr, Standing>) -> io::Result<bool> {
    while let Some(message) = take(&mut rest, |at| Some(u32::from_ne_bytes(bytes(at, 0)?) as usize), HEADER) {
        match bytes(message, 4).map(u16::from_ne_bytes).map(i32::from) {
            Some(libc::NLMSG_DONE) => return Ok(true),
            Some(libc::NLMSG_ERROR) => {
                let code = bytes(message, HEADER).and_then(|code| i32::from_ne_bytes(code).checked_neg());
                return Err(io::Error::from_raw_os_error(code.unwrap_or(libc::EIO)));
            }
            _ => {
                // Two interfaces can list one address; an answer on either counts.
                let Some((ip, standing)) = entry(&message[HEADER..]) else { continue };
                table.entry(ip).and_modify(|other| *other = standing.min(*other)).or_insert(standing);
            }
        }
    }
    Ok(false)
}

fn bytes<const N: usize>(of: &[u8], at: usize) -> Option<[u8; N]> {
    of.get(at..)?.first_chunk().copied()
}

/// The next record, which starts with its length and is padded to four bytes.
fn take<'a>(rest: &mut &'a [u8], length_of: fn(&[u8]) -> Option<usize>, shortest: usize) -> Option<&'a [u8]> {
    let length = length_of(rest).filter(|length| *length >= shortest)?;
    let record = rest.get(..length)?;
    *rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
    Some(record)
}

fn entry(body: &[u8]) -> Option<(Ipv4Addr, Standing)> {
    let (mut ip, mut mac, mut rest) = (None, None, body.get(ENTRY..)?);
    while let Some(attribute) =
        take(&mut rest, |at| Some(u16::from_ne_bytes(bytes(at, 0)?).into()), ATTRIBUTE)
    {
        match u16::from_ne_bytes(bytes(attribute, 2)?) {
            libc::NDA_DST => ip = bytes::<4>(attribute, ATTRIBUTE),
            libc::NDA_LLADDR => mac = attribute[ATTRIBUTE..].try_into().ok(),
            _ => {}
        }
    }
    let standing = match u16::from_ne_bytes(bytes(body, 8)?) {
        libc::NUD_REACHABLE => mac.map_or(Standing::Silent, Standing::Answered),
        libc::NUD_INCOMPLETE => Standing::Asking,
        libc::NUD_DELAY | libc::NUD_PROBE => Standing::Rechecking,
        libc::NUD_STALE | libc::NUD_NONE => Standing::Remembered,
        _ => Standing::Silent,
    };
    Some((ip?.into(), standing))
}
