//! The systemd unit and the container that a process runs in.

use crate::platform;

/// How much of an id Docker and Podman show.
const SHORT_ID: usize = 12;

/// Where a process runs. Two processes with equal placements share a unit and a container.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    /// Its innermost systemd service, such as `shop.service`.
    pub unit: Option<String>,
    /// Its container, unless monitor is in that too.
    pub container: Option<Container>,
}

/// A container, as far as the kernel knows it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Container {
    /// The id that its runtime gave it.
    pub id: Option<String>,
    /// The name in its control group, or else its host name.
    pub name: Option<String>,
}

impl Placement {
    /// That of the process that has `pid`.
    pub fn of(pid: u32) -> Self {
        platform::placement(pid)
    }
}

impl Container {
    /// All that it goes by, the best first. This reads its runtime's files, and asks no daemon.
    pub fn names(&self) -> Vec<String> {
        let recorded = self.id.as_deref().map(platform::container_names).unwrap_or_default();
        let short_id = self.id.as_deref().and_then(|id| id.get(..SHORT_ID)).map(String::from);
        recorded.into_iter().chain(self.name.clone()).chain(short_id).collect()
    }
}
