//! A process's TCP sockets, from the system's `lsof`.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::process::Command;
use std::time::Duration;

use super::output_of;
use crate::listener::{EventLoop, Listening};

struct Socket {
    pid: u32,
    descriptor: i32,
    local: SocketAddr,
    peer: Option<SocketAddr>,
}

/// `-b` keeps `lsof` from the calls that can block, and `-nP` from looking up names.
fn lsof(selection: &[&str]) -> Vec<Socket> {
    let mut command = Command::new("/usr/sbin/lsof");
    command.args(["-b", "-w", "-nP", "-a", "-Fpftn"]).args(selection);
    parse(&output_of(&mut command).unwrap_or_default())
}

// p4312
// f23
// tIPv4
// n127.0.0.1:9229->127.0.0.1:50412
fn parse(output: &str) -> Vec<Socket> {
    let (mut pid, mut descriptor, mut is_v6) = (0, 0, false);
    let mut sockets = Vec::new();
    for (field, value) in output.lines().filter_map(|line| line.split_at_checked(1)) {
        let address = |text: &str| match text.strip_prefix("*:") {
            Some(port) if is_v6 => Some((Ipv6Addr::UNSPECIFIED, port.parse().ok()?).into()),
            Some(port) => Some((Ipv4Addr::UNSPECIFIED, port.parse().ok()?).into()),
            None => text.parse().ok(),
        };
        match field {
            "p" => pid = value.parse().unwrap_or(0),
            "f" => descriptor = value.parse().unwrap_or(-1),
            "n" => {
                let (local, peer) = value.split_once("->").unwrap_or((value, ""));
                sockets.extend(address(local).map(|local| Socket {
                    pid,
                    descriptor,
                    local,
                    peer: address(peer),
                }));
            }
            "t" => is_v6 = value == "IPv6",
            _ => {}
        }
    }
    sockets
}

pub(crate) fn listening(pid: u32) -> Vec<Listening> {
    let sockets = lsof(&["-p", &pid.to_string(), "-iTCP", "-sTCP:LISTEN"]);
    sockets.iter().map(|socket| Listening { address: socket.local, descriptor: socket.descriptor }).collect()
}

/// Each listening socket that this user may see, on `port` or on any, with those of `candidates` that hold it.
pub(crate) fn listening_sockets(candidates: &[u32], port: Option<u16>) -> Vec<crate::ports::Socket> {
    let mut sockets = lsof(&[&port.map_or("-iTCP".into(), |port| format!("-iTCP:{port}")), "-sTCP:LISTEN"]);
    let rank = |pid| candidates.iter().position(|candidate| *candidate == pid).unwrap_or(usize::MAX);
    sockets.sort_by_cached_key(|socket| (socket.local, rank(socket.pid)));
    let shared = |same: &[Socket]| crate::ports::Socket {
        address: same[0].local,
        network: None,
        holders: same.iter().map(|socket| socket.pid).collect(),
    };
    sockets.chunk_by(|a, b| a.local == b.local).map(shared).collect()
}

/// Containers run in a virtual machine here, where no process of theirs can be seen.
pub(crate) fn has_address(_pid: u32, _address: std::net::IpAddr) -> bool {
    false
}

pub(crate) fn port_is_taken(_pid: u32, port: u16) -> bool {
    !lsof(&[&format!("-iTCP:{port}"), "-sTCP:LISTEN"]).is_empty()
}

pub(crate) fn has_accepted(pid: u32, port: u16, client: SocketAddr) -> bool {
    let is_client =
        |peer: SocketAddr| (peer.ip().to_canonical(), peer.port()) == (client.ip(), client.port());
    let sockets = lsof(&["-p", &pid.to_string(), "-iTCP"]);
    sockets.iter().any(|socket| socket.local.port() == port && socket.peer.is_some_and(is_client))
}

pub(crate) fn connect(_pid: u32, address: SocketAddr, patience: Duration) -> io::Result<TcpStream> {
    TcpStream::connect_timeout(&address, patience)
}

pub(crate) fn event_loop(_pid: u32, _listener: i32) -> Option<EventLoop> {
    None
}
