//! The sockets of a network namespace, and what each is to the process that holds it.
//!
//! All the processes of a service share one reading.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use procfs::net::TcpState;
use rustix::net::{AddressFamily, SocketFlags, SocketType, netlink, socket_with};

use super::child::socket_in_network_of;
use super::descriptors::{links, socket_inode};
use super::proc_file::proc_path;
use super::rights::shares_namespace;
use super::sock_diag::{TcpSocket, Turns, UnixSocket, tcp_sockets, unix_sockets};
use super::sockets::tcp_table;

/// A reading serves for at least this many times as long as it took.
const REST: u32 = 8;
const UNUSED: Duration = Duration::from_secs(10);

/// By the inode of its namespace.
static NETWORKS: Mutex<BTreeMap<u64, Reader>> = Mutex::new(BTreeMap::new());

struct Reader {
    netlink: Option<OwnedFd>,
    read_at: Instant,
    cost: Duration,
    network: Option<Arc<Network>>,
}

#[derive(Debug, Default)]
pub(super) struct Network {
    tcp: HashMap<u64, TcpSocket>,
    unix: HashMap<u64, UnixSocket>,
    /// By port.
    listeners: HashMap<u16, Vec<(SocketAddr, u64)>>,
    /// The addresses of monitor's own connections, which are no clients of a target's.
    ours: HashSet<SocketAddr>,
}

/// What a socket is to its process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Listener {
        address: String,
        queued: u32,
    },
    Inbound {
        address: String,
        turns: Option<Turns>,
    },
    Outbound {
        address: String,
        turns: Option<Turns>,
        is_connecting: bool,
    },
    /// One of two Unix sockets with no name.
    Pair,
}

impl Network {
    /// That of `pid`, read anew if the last reading is older than `age`.
    pub(super) fn of(pid: u32, age: Duration) -> Arc<Self> {
        let Ok(namespace) = proc_path(pid, "ns/net").metadata() else { return Arc::default() };
        let mut all = NETWORKS.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, reader| reader.read_at.elapsed() < UNUSED);
        let fresh = || Reader {
            netlink: open_netlink(pid),
            read_at: Instant::now(),
            cost: Duration::ZERO,
            network: None,
        };
        let reader = all.entry(namespace.ino()).or_insert_with(fresh);
        if let Some(network) =
            reader.network.as_ref().filter(|_| reader.read_at.elapsed() < age.max(reader.cost * REST))
        {
            return Arc::clone(network);
        }
        let began = Instant::now();
        let network = Arc::new(Self::read(pid, &mut reader.netlink));
        (reader.read_at, reader.cost, reader.network) =
            (Instant::now(), began.elapsed(), Some(Arc::clone(&network)));
        network
    }

    fn read(pid: u32, netlink: &mut Option<OwnedFd>) -> Self {
        let tcp = netlink.as_ref().and_then(|netlink| tcp_sockets(netlink).ok());
        // A dump that failed halfway has left its rest in the socket.
        netlink.take_if(|_| tcp.is_none());
        let unix = netlink.as_ref().and_then(|netlink| unix_sockets(netlink).ok()).unwrap_or_default();
        let tcp: HashMap<u64, TcpSocket> = tcp.unwrap_or_else(|| without_turns(pid)).into_iter().collect();
        let mut listeners: HashMap<u16, Vec<_>> = HashMap::new();
        for (inode, socket) in tcp.iter().filter(|(_, socket)| socket.queued.is_some()) {
            listeners.entry(socket.local.port()).or_default().push((socket.local, *inode));
        }
        let ours = sockets_of(std::process::id()).filter_map(|inode| Some(tcp.get(&inode)?.local)).collect();
        Self { tcp, unix: unix.into_iter().collect(), listeners, ours }
    }

    fn listener_at(&self, address: SocketAddr) -> Option<(SocketAddr, u64)> {
        let on_port = self.listeners.get(&address.port())?.iter().copied();
        on_port.filter(|(bound, _)| bound.ip().is_unspecified() || bound.ip() == address.ip()).min()
    }

    /// `None` for a socket of another kind, one that is closing or newer than the reading, and one that serves monitor.
    pub(super) fn role(&self, inode: u64) -> Option<Role> {
        if let Some(UnixSocket { name, peer, queued }) = self.unix.get(&inode) {
            let peers_name = || self.unix.get(peer)?.name.clone();
            return Some(match (name.clone(), *queued) {
                (Some(address), Some(queued)) => Role::Listener { address, queued },
                (Some(address), None) => Role::Inbound { address, turns: None },
                (None, _) => peers_name().map_or(Role::Pair, |address| Role::Outbound {
                    address,
                    turns: None,
                    is_connecting: false,
                }),
            });
        }
        let &TcpSocket { local, remote, queued, is_connecting, turns } = self.tcp.get(&inode)?;
        Some(match (queued, self.listener_at(local)) {
            (Some(queued), bound) => {
                Role::Listener { address: bound.map_or(local, |it| it.0).to_string(), queued }
            }
            _ if self.ours.contains(&remote) => return None,
            (None, Some((bound, _))) => Role::Inbound { address: bound.to_string(), turns },
            (None, None) => Role::Outbound { address: remote.to_string(), turns, is_connecting },
        })
    }

    /// The port that a connection comes from.
    pub(super) fn local_port(&self, inode: u64) -> Option<u16> {
        Some(self.tcp.get(&inode)?.local.port())
    }

    /// For an outbound socket, the inodes of its other end and of the listener that made that, if they are here.
    pub(super) fn other_end(&self, inode: u64) -> [Option<u64>; 2] {
        if let Some((peer, name)) =
            self.unix.get(&inode).and_then(|it| Some((it.peer, &self.unix.get(&it.peer)?.name)))
        {
            let listener = self.unix.iter().find(|(_, other)| other.queued.is_some() && other.name == *name);
            return [Some(peer), listener.map(|(inode, _)| *inode)];
        }
        let Some(&TcpSocket { local, remote, .. }) = self.tcp.get(&inode) else { return [None; 2] };
        let other = self.tcp.iter().find(|(_, other)| (other.local, other.remote) == (remote, local));
        let is_here = other.is_some() || remote.ip().is_loopback() || remote.ip() == local.ip();
        [other.map(|(inode, _)| *inode), self.listener_at(remote).filter(|_| is_here).map(|(_, inode)| inode)]
    }
}

/// The inodes of the sockets that a process holds.
pub(super) fn sockets_of(pid: u32) -> impl Iterator<Item = u64> {
    links(pid).filter_map(|(_, link)| socket_inode(&link))
}

fn open_netlink(pid: u32) -> Option<OwnedFd> {
    let (family, kind, protocol) = (AddressFamily::NETLINK, SocketType::DGRAM, Some(netlink::SOCK_DIAG));
    match shares_namespace(pid, "net") {
        true => socket_with(family, kind, SocketFlags::CLOEXEC, protocol).ok(),
        false => socket_in_network_of(pid, (family, kind, protocol), Duration::from_secs(1)).ok(),
    }
}

/// What `/proc` shows of a network that cannot be entered.
fn without_turns(pid: u32) -> Vec<(u64, TcpSocket)> {
    let plain = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
    let is_open =
        |state: &TcpState| matches!(state, TcpState::Established | TcpState::SynSent | TcpState::Listen);
    let open = tcp_table(pid).into_iter().filter(|entry| entry.inode > 0 && is_open(&entry.state));
    open.map(|entry| {
        let socket = TcpSocket {
            local: plain(entry.local_address),
            remote: plain(entry.remote_address),
            queued: (entry.state == TcpState::Listen).then_some(entry.rx_queue),
            is_connecting: entry.state == TcpState::SynSent,
            turns: None,
        };
        (entry.inode, socket)
    })
    .collect()
}
