//! A process's TCP sockets: its descriptors joined with its network's tables by inode.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use procfs::net::{TcpNetEntry, TcpState};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{AddressFamily, SocketType};

use super::child::socket_in_network_of;
use super::descriptors::{links, socket_inode};
use super::proc_file::{proc_path, read_text};
use super::rights::shares_namespace;
use crate::listener::{EventLoop, Listening};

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

pub(crate) fn owners_of_port(port: u16, candidates: impl Iterator<Item = u32>) -> Vec<u32> {
    let on_port =
        listening_in_network_of(std::process::id()).filter(|entry| entry.local_address.port() == port);
    let inodes: Vec<u64> = on_port.map(|entry| entry.inode).collect();
    let holds = |pid: &u32| {
        links(*pid).any(|(_, link)| socket_inode(&link).is_some_and(|held| inodes.contains(&held)))
    };
    if inodes.is_empty() { Vec::new() } else { candidates.filter(holds).collect() }
}

/// Each listening socket of monitor's network, with the first of `candidates` that holds it.
pub(crate) fn listening_sockets(candidates: &[u32]) -> Vec<(SocketAddr, Option<u32>)> {
    let mut unclaimed: HashMap<u64, SocketAddr> =
        listening_in_network_of(std::process::id()).map(|entry| (entry.inode, entry.local_address)).collect();
    let mut sockets = Vec::new();
    for pid in candidates {
        if unclaimed.is_empty() {
            break;
        }
        let held = links(*pid).filter_map(|(_, link)| unclaimed.remove(&socket_inode(&link)?));
        sockets.extend(held.map(|address| (address, Some(*pid))));
    }
    sockets.extend(unclaimed.into_values().map(|address| (address, None)));
    sockets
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
