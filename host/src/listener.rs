//! The proof that a port is the target's. It is the only way to a connection.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use monitor_model::Window;

use crate::{Process, platform};

const CONNECT_TIME: Duration = Duration::from_secs(2);
const ACCEPT_POLL: Duration = Duration::from_millis(2);

/// A listening TCP socket among a process's descriptors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Listening {
    pub(crate) address: SocketAddr,
    pub(crate) descriptor: i32,
}

/// An epoll set. It tells a runtime's own ports from the application's without a byte being sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventLoop {
    /// Its place among the process's loops, from 0, by rising descriptor.
    pub rank: usize,
}

/// Why there is no proven connection.
#[derive(Debug, thiserror::Error)]
pub enum PortError {
    /// The target does not listen there.
    #[error("process {pid} does not listen on {address}")]
    NotOwned {
        /// The target.
        pid: u32,
        /// The address that was asked for.
        address: SocketAddr,
    },
    /// The connection was not seen to arrive in the target.
    #[error(
        "process {pid} did not accept a connection to its port {port}: \
         it is stopped or overloaded, or another process shares the port"
    )]
    NotAccepted {
        /// The target.
        pid: u32,
        /// The port.
        port: u16,
    },
    /// The port could not be reached.
    #[error("cannot connect to {address}: {cause}")]
    Connect {
        /// The address.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
}

/// A port that the target was seen to hold. Built only by [`Process::listeners`] and [`Process::prove_owns`].
#[derive(Clone, Debug)]
pub struct OwnedListener {
    process: Process,
    socket: Listening,
}

impl Process {
    /// The TCP ports that it listens on, by rising descriptor. Nothing is sent to find them.
    pub fn listeners(&self) -> Vec<OwnedListener> {
        let mut sockets = platform::listening(self.pid());
        sockets.sort_by_key(|socket| socket.descriptor);
        sockets.into_iter().map(|socket| OwnedListener { process: self.clone(), socket }).collect()
    }

    /// The listener of this process that serves `address`.
    pub fn prove_owns(&self, address: SocketAddr) -> Result<OwnedListener, PortError> {
        let serves = |bound: SocketAddr| {
            let (bound_ip, ip) = (bound.ip().to_canonical(), address.ip().to_canonical());
            bound.port() == address.port()
                && (bound_ip == ip
                    || bound_ip.is_unspecified()
                    || (bound_ip.is_loopback() && ip.is_loopback()))
        };
        let listener = self.listeners().into_iter().find(|listener| serves(listener.socket.address));
        listener.ok_or(PortError::NotOwned { pid: self.pid(), address })
    }

    /// Whether any process listens on `port` in this one's network.
    pub fn sees_port_taken(&self, port: u16) -> bool {
        platform::port_is_taken(self.pid(), port)
    }
}

impl OwnedListener {
    /// The port.
    pub fn port(&self) -> u16 {
        self.socket.address.port()
    }

    /// Its descriptor in the process.
    pub fn descriptor(&self) -> i32 {
        self.socket.descriptor
    }

    /// Whether it is bound to a loopback address, and not to all.
    pub fn is_loopback_only(&self) -> bool {
        self.socket.address.ip().to_canonical().is_loopback()
    }

    /// The address to connect to, in the target's network.
    pub fn address(&self) -> SocketAddr {
        let ip = match self.socket.address.ip().to_canonical() {
            IpAddr::V4(ip) if ip.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(ip) if ip.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
            ip => ip,
        };
        SocketAddr::new(ip, self.port())
    }

    /// The event loop that waits on this listener, where that can be read.
    pub fn event_loop(&self) -> Option<EventLoop> {
        platform::event_loop(self.process.pid(), self.socket.descriptor)
    }

    /// Connects inside the target's network, and returns once the other end is seen among the target's own
    /// descriptors. A port can be shared or change hands, so holding the listener alone proves too little.
    pub fn connect(&self, window: &Window) -> Result<TcpStream, PortError> {
        let (pid, mut address) = (self.process.pid(), self.address());
        if !self.process.is_alive() || !platform::listening(pid).contains(&self.socket) {
            return Err(PortError::NotOwned { pid, address });
        }
        let mut connected = platform::connect(pid, address, CONNECT_TIME);
        if connected.is_err() && self.socket.address.ip() == Ipv6Addr::UNSPECIFIED {
            // Containers often have no `::1`, and `[::]` serves IPv4 too.
            address.set_ip(Ipv4Addr::LOCALHOST.into());
            connected = platform::connect(pid, address, CONNECT_TIME);
        }
        let failed = |cause| PortError::Connect { address, cause };
        let stream = connected.map_err(failed)?;
        let our_end = stream.local_addr().map_err(failed)?;
        let patience = window.dependant(CONNECT_TIME);
        let mut pause = ACCEPT_POLL;
        while !platform::has_accepted(pid, address.port(), our_end) {
            if !patience.wait(pause) {
                return Err(PortError::NotAccepted { pid, port: address.port() });
            }
            pause *= 2;
        }
        stream.set_nodelay(true).map_err(failed)?;
        Ok(stream)
    }
}
