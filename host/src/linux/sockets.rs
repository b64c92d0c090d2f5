//! A process's TCP sockets: its descriptors joined with its network's tables by inode.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use procfs::net::{TcpNetEntry, TcpState};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{AddressFamily, SocketType};

use super::child::socket_in_network_of;
use super::descriptors::{links, socket_inode};
use super::proc_file::{proc_path, read_text};
use super::rights::shares_namespace;
use crate::listener::{EventLoop, Listening};
use crate::ports::Socket;

/// Every TCP socket in the network namespace of `pid`.
pub(super) fn tcp_table(pid: u32) -> Vec<TcpNetEntry> {
    let Ok(process) = procfs::process::Process::new_with_root(proc_path(pid, "")) else { return Vec::new() };
    process.tcp().into_iter().chain(process.tcp6()).flatten().collect()
}

/// The descriptor of each socket that the process holds, by inode.
fn held_sockets(pid: u32) -> HashMap<u64, i32> {
    links(pid).filter_map(|(descriptor, link)| Some((socket_inode(&link)?, descriptor))).collect()
}

fn listening_in_network_of(pid: u32) -> impl Iterator<Item = TcpNetEntry> {
    tcp_table(pid).into_iter().filter(|entry| entry.state == TcpState::Listen)
}

pub(crate) fn listening(pid: u32) -> Vec<Listening> {
    let held = held_sockets(pid);
    listening_in_network_of(pid)
        .filter_map(|entry| {
            Some(Listening { address: entry.local_address, descriptor: *held.get(&entry.inode)? })
        })
        .collect()
}

pub(crate) fn port_is_taken(pid: u32, port: u16) -> bool {
    listening_in_network_of(pid).any(|entry| entry.local_address.port() == port)
}

/// The listening sockets, on `port` or on any, of monitor's network and of those that `candidates` are in.
pub(crate) fn listening_sockets(candidates: &[u32], port: Option<u16>) -> Vec<Socket> {
    let network_of = |pid: u32| Some(proc_path(pid, "ns/net").metadata().ok()?.ino());
    let (me, mut networks, mut sockets) = (std::process::id(), HashSet::new(), HashMap::new());
    let ours = network_of(me);
    let others = candidates.iter().filter_map(|pid| Some((*pid, Some(network_of(*pid)?))));
    for (pid, network) in [(me, ours)].into_iter().chain(others).filter(|(_, it)| networks.insert(*it)) {
        let network = network.filter(|_| network != ours);
        let socket = |entry: TcpNetEntry| {
            (entry.inode, Socket { address: entry.local_address, network, holders: Vec::new() })
        };
        let is_wanted = |entry: &TcpNetEntry| port.is_none_or(|port| entry.local_address.port() == port);
        sockets.extend(listening_in_network_of(pid).filter(is_wanted).map(socket));
    }
    let mut unclaimed = sockets.len();
    for pid in candidates {
        // A listing names one holder of each.
        if sockets.is_empty() || (unclaimed == 0 && port.is_none()) {
            break;
        }
        for inode in held_sockets(*pid).into_keys() {
            if let Some(socket) = sockets.get_mut(&inode) {
                unclaimed -= usize::from(socket.holders.is_empty());
                socket.holders.push(*pid);
            }
        }
    }
    sockets.into_values().collect()
}

//   |-- 172.17.0.2
//      /32 host LOCAL
pub(crate) fn has_address(pid: u32, address: IpAddr) -> bool {
    let routes = read_text(proc_path(pid, "net/fib_trie")).unwrap_or_default();
    let (leaf, lines) = (format!("|-- {address}"), routes.lines().map(str::trim));
    lines.clone().zip(lines.skip(1)).any(|(line, next)| line == leaf && next == "/32 host LOCAL")
}

pub(crate) fn has_accepted(pid: u32, port: u16, client: SocketAddr) -> bool {
    let is_client =
        |peer: SocketAddr| (peer.ip().to_canonical(), peer.port()) == (client.ip(), client.port());
    let table = tcp_table(pid);
    let accepted =
        table.iter().find(|entry| entry.local_address.port() == port && is_client(entry.remote_address));
    accepted.is_some_and(|entry| entry.inode != 0 && held_sockets(pid).contains_key(&entry.inode))
}

pub(crate) fn connect(pid: u32, address: SocketAddr, patience: Duration) -> io::Result<TcpStream> {
    if shares_namespace(pid, "net") {
        return TcpStream::connect_timeout(&address, patience);
    }
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let socket = socket_in_network_of(pid, (family, SocketType::STREAM, None), patience)?;
    set_socket_timeout(&socket, Timeout::Send, Some(patience))?;
    rustix::net::connect(&socket, &address)?;
    Ok(socket.into())
}

// tfd:       17 events:       19 data:               11  pos:0 ino:8c41 sdev:9
pub(crate) fn event_loop(pid: u32, listener: i32) -> Option<EventLoop> {
    let mut loops: Vec<i32> =
        links(pid).filter(|(_, link)| link == "anon_inode:[eventpoll]").map(|(epoll, _)| epoll).collect();
    loops.sort_unstable();
    let watches_listener = |epoll: &i32| {
        let info = read_text(proc_path(pid, &format!("fdinfo/{epoll}"))).unwrap_or_default();
        let mut watched = info
            .lines()
            .filter_map(|line| line.strip_prefix("tfd:")?.split_whitespace().next()?.parse().ok());
        watched.any(|descriptor: i32| descriptor == listener)
    };
    loops.iter().position(watches_listener).map(|rank| EventLoop { rank })
}
