//! The neighbour table, from the `arp` that is part of macOS.

use std::collections::HashMap;
use std::io;
use std::net::Ipv4Addr;
use std::process::Command;

use super::output_of;
use crate::scan::Standing;

/// macOS keeps neighbours among its routes, which have no fixed number.
pub(crate) fn neighbour_capacity() -> usize {
    usize::MAX
}

// ? (192.168.1.1) at 0:1c:42:0:0:18 on en0 ifscope [ethernet]
// ? (192.168.1.7) at (incomplete) on en0 ifscope [ethernet]
pub(crate) fn neighbours() -> io::Result<HashMap<Ipv4Addr, Standing>> {
    let entry = |line: &str| {
        let mut words = line.split(' ');
        let ip = words.nth(1)?.trim_matches(['(', ')']).parse().ok()?;
        let mac: Vec<u8> =
            words.nth(1)?.split(':').map_while(|byte| u8::from_str_radix(byte, 16).ok()).collect();
        Some((ip, mac.try_into().map_or(Standing::Asking, Standing::Answered)))
    };
    Ok(output_of(Command::new("/usr/sbin/arp").arg("-an"))?.lines().filter_map(entry).collect())
}
