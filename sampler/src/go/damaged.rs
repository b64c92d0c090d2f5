//! The readers of goroutines and of allocations, on the damaged memory of a real server.

use std::time::Duration;

use monitor_host::Process;
use monitor_model::{Profile, Window};
use monitor_test_support::Frozen;

use super::GoAllocations;
use super::goroutines::{Scheduler, http_descriptors};
use crate::space::AddressSpace;

pub(crate) struct Server {
    frozen: Frozen,
    space: AddressSpace,
    scheduler: Scheduler,
    allocations: GoAllocations,
}

impl Server {
    pub(crate) fn start() -> Self {
        let mut frozen = Frozen::start("go build -o app server.go; exec ./app");
        let process = Process::open(frozen.pid()).expect("it is stopped");
        let mut space = AddressSpace::of(&process);
        let scheduler = Scheduler::of(&process, &mut space).expect("it is whole");
        let allocations = GoAllocations::open(&process).expect("it is whole");
        frozen.objects = [scheduler.objects(), allocations.objects()].concat();
        Self { frozen, space, scheduler, allocations }
    }

    /// Its HTTP listeners, and what it has allocated.
    pub(crate) fn read_after(&mut self, damage: &[u8]) -> (Vec<i32>, Profile) {
        self.frozen.with_damage(damage, || {
            let (gained, _) = self.allocations.gained(&Window::of(Duration::from_secs(60)));
            (http_descriptors(&self.scheduler, &mut self.space), gained.profile)
        })
    }
}

#[cfg(test)]
mod tests {
    use monitor_test_support::{damages, installed};

    use super::*;

    #[test]
    fn go_ends_on_damaged_memory() {
        if !installed(&["go"]) {
            return;
        }
        let mut server = Server::start();
        let (listeners, allocated) = server.read_after(&[]);
        assert_eq!(listeners.len(), 1);
        assert!(allocated.frames().iter().any(|frame| &*frame.function == "main.keep"));
        let all = Vec::from_iter(damages().step_by(4).map(|damage| server.read_after(&damage)));
        assert!(all.iter().any(|(found, _)| *found != listeners), "no damage reached the goroutines");
        assert!(
            all.iter().any(|(_, it)| it.samples() != allocated.samples()),
            "no damage reached the buckets"
        );
        assert_eq!(server.read_after(&[]).0, listeners);

        let buckets = server.allocations.objects();
        let ring = [(buckets[buckets.len() - 1] + 8, buckets[0])];
        assert_eq!(server.frozen.with_words(&ring, || server.allocations.objects()), buckets);
    }
}
