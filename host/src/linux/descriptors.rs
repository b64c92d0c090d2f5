//! What a process has open, sorted into groups that show a leak.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use procfs::net::{TcpNetEntry, TcpState};

use super::proc_file::{Fields, numbered_entries, proc_path};
use super::sockets::tcp_table;

/// Each descriptor, and what its link says.
pub(super) fn links(pid: u32) -> impl Iterator<Item = (i32, String)> {
    let folder = proc_path(pid, "fd");
    numbered_entries::<i32>(&folder).unwrap_or_default().into_iter().filter_map(move |descriptor| {
        let link = folder.join(descriptor.to_string()).read_link().ok()?;
        Some((descriptor, link.to_string_lossy().into_owned()))
    })
}

pub(super) fn socket_inode(link: &str) -> Option<u64> {
    link.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
}

pub(crate) fn descriptor_count(pid: u32) -> Option<u32> {
    let folder = proc_path(pid, "fd");
    // Since Linux 6.2 the folder's size is the count.
    match folder.metadata().ok()?.len() {
        0 => folder.read_dir().ok()?.count().try_into().ok(),
        count => count.try_into().ok(),
    }
}

pub(crate) fn descriptor_limit(pid: u32) -> Option<u64> {
    Fields::read(proc_path(pid, "limits")).number("Max open files")
}

pub(crate) fn descriptor_groups(pid: u32) -> HashMap<String, u32> {
    let links: Vec<String> = links(pid).map(|(_, link)| link).collect();
    let table =
        if links.iter().any(|link| socket_inode(link).is_some()) { tcp_table(pid) } else { Vec::new() };
    let sockets: HashMap<u64, &TcpNetEntry> = table.iter().map(|entry| (entry.inode, entry)).collect();
    let served: HashSet<u16> = table
        .iter()
        .filter(|entry| entry.state == TcpState::Listen)
        .map(|entry| entry.local_address.port())
        .collect();
    let mut copies: HashMap<&str, u32> = HashMap::new();
    for link in &links {
        *copies.entry(link).or_default() += 1;
    }
    let mut groups = HashMap::new();
    for (link, count) in copies {
        let what = match socket_inode(link) {
            Some(inode) => sockets.get(&inode).map_or_else(
                || "sockets with no TCP connection (Unix, UDP, or closed by the peer)".into(),
                |socket| describe_socket(socket, &served),
            ),
            None => describe_file(link, count),
        };
        *groups.entry(what).or_default() += count;
    }
    groups
}

fn describe_socket(socket: &TcpNetEntry, served: &HashSet<u16>) -> String {
    let state = match socket.state {
        TcpState::Listen => return "listening TCP sockets".into(),
        TcpState::Established => "ESTABLISHED",
        TcpState::CloseWait => "CLOSE_WAIT",
        TcpState::SynSent => "SYN_SENT",
        TcpState::FinWait1 | TcpState::FinWait2 => "FIN_WAIT",
        _ => "CLOSING",
    };
    let (peer, port) = (socket.remote_address, socket.local_address.port());
    if served.contains(&port) {
        format!("TCP connections accepted on port {port}, in {state}")
    } else {
        format!(
            "TCP connections to {}, in {state}",
            std::net::SocketAddr::new(peer.ip().to_canonical(), peer.port())
        )
    }
}

/// A path that is open several times is a group of its own; the others are grouped by folder.
fn describe_file(link: &str, copies: u32) -> String {
    if link.starts_with("pipe:") {
        return "pipes".into();
    }
    if let Some(kind) = link.strip_prefix("anon_inode:") {
        return format!("{} descriptors", kind.trim_matches(['[', ']']));
    }
    match Path::new(link).parent() {
        Some(folder) if copies == 1 && link.starts_with('/') => format!("files in {}", folder.display()),
        _ => link.into(),
    }
}
