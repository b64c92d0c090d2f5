//! Which subnets a scan may cover.

use std::fmt;
use std::net::Ipv4Addr;

use if_addrs::{IfAddr, Interface};
use monitor_model::{Code, Limitation, ScanScope, count_text, printable};

/// A `/22` has 1,024 addresses.
const SHORTEST_PREFIX: u8 = 22;
/// What fits in a scan's time if nobody answers.
const MOST_ADDRESSES: u64 = 2048;

/// An IPv4 subnet that this machine is on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Subnet {
    pub(crate) own: Ipv4Addr,
    prefix: u8,
    interface: String,
}

impl Subnet {
    /// `None` where there are no neighbours to ask: loopback, a tunnel, a lone address, a link that is down.
    fn of(interface: &Interface) -> Option<Self> {
        let IfAddr::V4(address) = &interface.addr else { return None };
        // An alias such as `eth0:1` has no hardware address of its own.
        let is_alias = interface.name.split_once(':').is_some_and(|(device, _)| device != "lo");
        let is_link = is_alias || interface.mac_addr.is_some_and(|mac| !mac.is_zero());
        (is_link && interface.is_oper_up() && !interface.is_p2p() && address.prefixlen < 32).then(|| Self {
            own: address.ip,
            prefix: address.prefixlen,
            interface: interface.name.clone(),
        })
    }

    fn size(&self) -> u64 {
        1 << (32 - self.prefix)
    }

    fn first(&self) -> u32 {
        self.own.to_bits() & !((self.size() - 1) as u32)
    }

    /// Without the network and broadcast addresses, which a `/31` does not have.
    pub(crate) fn hosts(&self) -> impl Iterator<Item = Ipv4Addr> + use<> {
        let reserved = u32::from(self.prefix < 31);
        (self.first() + reserved..=self.first() + (self.size() - 1) as u32 - reserved)
            .map(Ipv4Addr::from_bits)
    }
}

impl fmt::Display for Subnet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", Ipv4Addr::from_bits(self.first()), self.prefix)
    }
}

pub(crate) struct Plan {
    pub(crate) subnets: Vec<Subnet>,
    /// Every address of this machine.
    pub(crate) own: Vec<Ipv4Addr>,
    skipped: Vec<Limitation>,
}

impl Plan {
    /// Fails when there is nothing to scan.
    pub(crate) fn here() -> Result<Self, Limitation> {
        let interfaces = if_addrs::get_if_addrs().map_err(|error| {
            let message = format!("the network interfaces cannot be listed: {error}");
            Limitation::new(
                Code::PermissionDenied,
                message,
                "run monitor outside the sandbox that forbids it",
            )
        })?;
        let own = interfaces.iter().filter_map(|interface| match &interface.addr {
            IfAddr::V4(address) => Some(address.ip),
            IfAddr::V6(_) => None,
        });
        Self::of(interfaces.iter().filter_map(Subnet::of), own.collect())
    }

    fn of(attached: impl IntoIterator<Item = Subnet>, own: Vec<Ipv4Addr>) -> Result<Self, Limitation> {
        let mut plan = Self { subnets: Vec::new(), own, skipped: Vec::new() };
        for subnet in attached {
            if plan
                .subnets
                .iter()
                .any(|taken| (taken.first(), taken.prefix) == (subnet.first(), subnet.prefix))
            {
                continue;
            }
            let why = if !subnet.own.is_private() {
                "it is not private".into()
            } else if subnet.prefix < SHORTEST_PREFIX {
                format!("it has {} addresses, and the limit is 1,024", count_text(subnet.size()))
            } else if plan.subnets.iter().map(Subnet::size).sum::<u64>() + subnet.size() > MOST_ADDRESSES {
                "one scan covers 2,048 addresses in all".into()
            } else {
                plan.subnets.push(subnet);
                continue;
            };
            let message = format!("{subnet} on {} is not scanned: {why}", printable(&subnet.interface));
            plan.skipped.push(Limitation::new(Code::Unsupported, message, "use a network scanner for it"));
        }
        if !plan.subnets.is_empty() {
            return Ok(plan);
        }
        Err(Limitation::join(plan.skipped).unwrap_or_else(|| {
            let message = "this machine is attached to no IPv4 subnet";
            Limitation::new(
                Code::NothingToDo,
                message,
                "run the scan on a machine of the network in question",
            )
        }))
    }
}

/// The subnets that [`crate::network_scan`] covers, and those that it leaves out. Nothing is sent.
pub fn scan_scope() -> Result<ScanScope, Limitation> {
    let plan = Plan::here()?;
    Ok(ScanScope { subnets: plan.subnets.iter().map(Subnet::to_string).collect(), skipped: plan.skipped })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subnet(own: &str, prefix: u8) -> Subnet {
        Subnet { own: own.parse().unwrap(), prefix, interface: "eth0".into() }
    }

    #[test]
    fn only_small_private_subnets_are_planned_and_the_rest_are_explained() {
        let attached = [
            subnet("203.0.113.9", 24),
            subnet("169.254.0.9", 24),
            subnet("10.0.0.9", 21),
            subnet("10.0.0.9", 0),
            subnet("10.1.2.9", 22),
            subnet("10.1.2.10", 22),
            subnet("172.16.0.9", 22),
            subnet("192.168.0.9", 24),
        ];
        let plan = Plan::of(attached, Vec::new()).unwrap();
        assert_eq!(
            plan.subnets.iter().map(Subnet::to_string).collect::<Vec<_>>(),
            ["10.1.0.0/22", "172.16.0.0/22"]
        );
        let reasons = ["not private", "not private", "2,048 addresses, and", "4,294,967,296", "in all"];
        assert_eq!(plan.skipped.len(), reasons.len());
        for (skipped, reason) in plan.skipped.iter().zip(reasons) {
            assert!(skipped.message.contains(reason), "{skipped}");
        }
    }

    #[test]
    fn network_and_broadcast_addresses_are_no_hosts() {
        let hosts = |prefix| subnet("10.0.0.5", prefix).hosts().map(|ip| ip.octets()[3]).collect::<Vec<_>>();
        assert_eq!((hosts(30), hosts(31)), (vec![5, 6], vec![4, 5]));
    }
}
