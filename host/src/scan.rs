//! Finds the machines on this one's subnets.
//!
//! To send a datagram, the kernel must first ask for the receiver's hardware address, and a machine answers
//! that even through a firewall. So an empty datagram to each address, and a look at the kernel's neighbour
//! table, need no privilege and no tool.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::time::{Duration, Instant};

use monitor_model::{Code, Cut, Limitation, Neighbour, Window, clip, printable};
use rustix::net::{SendFlags, sendto};

use crate::blocking::Blocking;
use crate::platform;
use crate::subnets::Plan;

const DISCARD_PORT: u16 = 9;
const SWEEP_TIME: Duration = Duration::from_secs(25);
const POLL: Duration = Duration::from_millis(100);
/// The kernel asks three times, a second apart.
const ANSWER_TIME: Duration = Duration::from_millis(3200);
/// It waits 5 s more before it checks an address that it remembers.
const RECHECK_TIME: Duration = Duration::from_secs(9);
const RETRY_AFTER: Duration = Duration::from_secs(1);
const MOST_AT_ONCE: usize = 384;
/// Broadcasts are sent a few at a time, so that no queue on the way overflows.
const MOST_PER_POLL: usize = 64;
const NAME_LENGTH: usize = 253;

static NAMES: Blocking<Ipv4Addr> = Blocking::within(Duration::from_secs(3));

/// What the kernel's neighbour table says of an address, the most promising first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(target_os = "macos", expect(dead_code, reason = "macOS shows fewer states"))]
pub(crate) enum Standing {
    Answered([u8; 6]),
    Asking,
    /// It answered some time ago, and is being checked again.
    Rechecking,
    /// It answered some time ago, and is not being checked.
    Remembered,
    /// It did not answer, or is of a kind that is never asked.
    Silent,
}

struct Probe {
    from: Ipv4Addr,
    to: Ipv4Addr,
    sent: Instant,
    tries: u8,
    was_listed: bool,
}

/// The other machines on the subnets of [`crate::scan_scope`], by rising address. It takes at most 30 s, and
/// fails rather than give part of the answer.
pub fn network_scan(run: &Window) -> Result<Vec<Neighbour>, Limitation> {
    let found = sweep(&Plan::here()?, &run.dependant(SWEEP_TIME.min(run.remaining())))?;
    let names = NAMES.each(found.keys().copied().collect(), |ip| dns_lookup::lookup_addr(&(*ip).into()).ok());
    let describe = |((ip, mac), name): ((Ipv4Addr, [u8; 6]), Option<Option<String>>)| Neighbour {
        ip: ip.to_string(),
        mac: mac.map(|byte| format!("{byte:02x}")).join(":"),
        hostname: name.flatten().map(|name| clip(&printable(&name), NAME_LENGTH).into()),
        status: "up".into(),
    };
    Ok(found.into_iter().zip(names).map(describe).collect())
}

fn table() -> Result<HashMap<Ipv4Addr, Standing>, Limitation> {
    platform::neighbours().map_err(|error| {
        let message = format!("the kernel's neighbour table cannot be read: {error}");
        Limitation::new(Code::PermissionDenied, message, "run monitor outside the sandbox that forbids it")
    })
}

fn sweep(plan: &Plan, window: &Window) -> Result<BTreeMap<Ipv4Addr, [u8; 6]>, Limitation> {
    let hosts = plan.subnets.iter().flat_map(|subnet| subnet.hosts().map(|to| (to, subnet.own)));
    let hosts: BTreeMap<_, _> = hosts.filter(|(to, _)| !plan.own.contains(to)).collect();
    let (count, known) = (hosts.len(), table()?);
    let mut waiting: Vec<_> = hosts.into_iter().rev().collect();
    // Remembered addresses take longest, so they are taken first, from the end.
    waiting.sort_by_key(|(to, _)| known.get(to) == Some(&Standing::Remembered));
    // The table is shared by the whole machine, and when it is full other programs lose packets.
    let at_once = (platform::neighbour_capacity().saturating_mul(3) / 8).clamp(1, MOST_AT_ONCE);
    let (mut probes, mut found, mut unasked, mut refusal) = (Vec::new(), BTreeMap::new(), 0, None);
    while (!waiting.is_empty() || !probes.is_empty()) && window.is_open() {
        let room = (at_once - probes.len()).min(MOST_PER_POLL);
        for (to, from) in waiting.split_off(waiting.len().saturating_sub(room)) {
            refusal = nudge(from, to).err().or(refusal);
            probes.push(Probe { from, to, sent: Instant::now(), tries: 1, was_listed: false });
        }
        window.wait(POLL);
        let table = table()?;
        probes.retain_mut(|probe| match table.get(&probe.to) {
            Some(Standing::Answered(mac)) => {
                let is_one_machine = *mac != [0; 6] && mac[0] & 1 == 0;
                found.extend(is_one_machine.then_some((probe.to, *mac)));
                false
            }
            standing => probe.goes_on(standing).inspect_err(|Unasked| unasked += 1).unwrap_or(false),
        });
    }
    if window.cut_by().is_some() {
        return Err(Cut::Interrupted.limitation(window.elapsed()));
    }
    let missed = unasked + waiting.len() + probes.len();
    let message = |why: &str| format!("{missed} of {count} addresses could not be asked: {why}");
    match refusal {
        _ if missed == 0 => Ok(found),
        Some(error) => Err(Limitation::new(
            Code::PermissionDenied,
            message(&error.to_string()),
            "allow outgoing UDP to port 9 on the local subnets",
        )),
        None => Err(Limitation::new(
            Code::Timeout,
            message("time ran out, or the kernel's neighbour table is full"),
            "scan again; if it recurs, raise net.ipv4.neigh.default.gc_thresh3",
        )),
    }
}

/// The kernel never asked for the address.
struct Unasked;

impl Probe {
    /// Whether an address that has not answered still may.
    fn goes_on(&mut self, standing: Option<&Standing>) -> Result<bool, Unasked> {
        let waited = self.sent.elapsed();
        self.was_listed |= standing.is_some();
        Ok(match standing {
            Some(Standing::Answered(_) | Standing::Silent) => false,
            Some(Standing::Asking) => waited < ANSWER_TIME,
            Some(Standing::Rechecking) => waited < RECHECK_TIME,
            // A failed entry can be cleared away between two looks.
            None if self.was_listed => waited < ANSWER_TIME,
            None | Some(Standing::Remembered) if waited < RETRY_AFTER => true,
            None | Some(Standing::Remembered) if self.tries == 3 => return Err(Unasked),
            None | Some(Standing::Remembered) => {
                let _ = nudge(self.from, self.to);
                (self.sent, self.tries) = (Instant::now(), self.tries + 1);
                true
            }
        })
    }
}

/// Each datagram has a socket of its own: one that waits for an address counts against its socket's buffer.
fn nudge(from: Ipv4Addr, to: Ipv4Addr) -> io::Result<()> {
    let socket = UdpSocket::bind((from, 0))?;
    socket.set_ttl(1)?;
    sendto(&socket, &[], SendFlags::DONTROUTE | SendFlags::DONTWAIT, &SocketAddrV4::new(to, DISCARD_PORT))?;
    Ok(())
}
