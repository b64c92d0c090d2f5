//! The ports that this machine listens on.

use std::net::IpAddr;

use monitor_model::{OpenPort, OpenPorts};

use crate::{list_processes, platform};

/// Every listening TCP socket of monitor's own network.
pub fn open_ports() -> OpenPorts {
    let mut processes = list_processes();
    // Workers inherit a listener from the process that opened it, which is the one to name.
    processes.sort_by_key(|process| (process.started, process.pid));
    let pids: Vec<u32> = processes.iter().map(|process| process.pid).collect();
    let mut sockets = platform::listening_sockets(&pids);
    sockets.sort_by_key(|(address, pid)| (address.port(), address.ip(), *pid));
    let describe = |(address, pid): (std::net::SocketAddr, Option<u32>)| OpenPort {
        protocol: "tcp".into(),
        address: match address.ip() {
            IpAddr::V4(ip) => ip.to_string(),
            IpAddr::V6(ip) => format!("[{ip}]"),
        },
        port: address.port().to_string(),
        pid: pid.map(|pid| pid.to_string()),
        process: processes.iter().find(|process| Some(process.pid) == pid).map(|owner| owner.name.clone()),
    };
    let ports: Vec<_> = sockets.into_iter().map(describe).collect();
    OpenPorts { missing_process: ports.iter().any(|port| port.process.is_none()), ports }
}
