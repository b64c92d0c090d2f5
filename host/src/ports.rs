//! The ports that this machine listens on, in every network namespace.

use std::net::{IpAddr, SocketAddr};

use monitor_model::{Deployment, OpenPort, OpenPorts};

use crate::{ProcessSummary, list_processes, platform};

/// A listening TCP socket.
pub(crate) struct Socket {
    pub(crate) address: SocketAddr,
    /// Its network namespace, if that is not monitor's own.
    pub(crate) network: Option<u64>,
    /// The processes that hold it, in the order in which they were offered.
    pub(crate) holders: Vec<u32>,
}

/// Workers inherit a listener from the process that opened it, so the oldest holder comes first.
fn sockets(processes: &mut [ProcessSummary], port: Option<u16>) -> Vec<Socket> {
    processes.sort_by_key(|process| (process.started, process.pid));
    let pids = Vec::from_iter(processes.iter().filter(|it| !it.is_kernel).map(|process| process.pid));
    platform::listening_sockets(&pids, port)
}

/// Every listening TCP socket. Those of another network show only if this user may see into a process there.
pub fn open_ports() -> OpenPorts {
    let mut processes = list_processes();
    let mut sockets = sockets(&mut processes, None);
    sockets.sort_by_key(|it| (it.address.port(), it.network, it.address.ip(), it.holders.first().copied()));
    let describe = |Socket { address, network, holders }| OpenPort {
        protocol: "tcp".into(),
        address: match address.ip() {
            IpAddr::V4(ip) => ip.to_string(),
            IpAddr::V6(ip) => format!("[{ip}]"),
        },
        port: address.port().to_string(),
        pid: holders.first().map(u32::to_string),
        process: processes.iter().find(|it| Some(&it.pid) == holders.first()).map(|it| it.name.clone()),
        deployment: Deployment::default(),
        network,
    };
    let ports: Vec<_> = sockets.into_iter().map(describe).collect();
    OpenPorts { missing_process: ports.iter().any(|port| port.process.is_none()), ports }
}

/// The processes that serve a TCP port, among those that this user may see into: in monitor's own network if
/// anything listens there, and else in any other. A port that Docker publishes leads to its container.
pub fn owners_of_port(port: u16) -> Vec<u32> {
    let mut processes = list_processes();
    let mut found = sockets(&mut processes, Some(port));
    if found.iter().any(|socket| socket.network.is_none()) {
        found.retain(|socket| socket.network.is_none());
    }
    let is_proxy = |pid: &&u32| processes.iter().any(|it| it.pid == **pid && it.name == "docker-proxy");
    let published =
        found.iter().flat_map(|socket| &socket.holders).find(is_proxy).copied().and_then(destination);
    if let Some(address) = published {
        let mut inner = sockets(&mut processes, Some(address.port()));
        inner.retain(|it| it.holders.first().is_some_and(|pid| platform::has_address(*pid, address.ip())));
        found = if inner.is_empty() { found } else { inner };
    }
    let mut owners = Vec::from_iter(found.into_iter().flat_map(|socket| socket.holders));
    owners.sort_unstable();
    owners.dedup();
    owners
}

// docker-proxy -proto tcp -host-ip 0.0.0.0 -host-port 8080 -container-ip 172.17.0.2 -container-port 80
fn destination(proxy: u32) -> Option<SocketAddr> {
    let words = platform::arguments(proxy);
    let after = |flag: &str| words.iter().skip_while(|word| *word != flag).nth(1)?.to_str();
    Some(SocketAddr::new(after("-container-ip")?.parse().ok()?, after("-container-port")?.parse().ok()?))
}
