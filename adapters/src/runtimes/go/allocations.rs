//! What a Go program with no pprof allocates, from the samples that its runtime takes once it is told to.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use monitor_host::Process;
use monitor_model::{Chunk, Code, Limitation, Window};
use monitor_sampler::GoAllocations;

use super::rate::{RATE, RESTORE_RATE_COMMAND};
use crate::runtimes::guard::Guard;
use crate::runtimes::{Attach, Opened, Probe, Request};

const NAMING_TIME: Duration = Duration::from_secs(1);
const RESTORE_TIME: Duration = Duration::from_secs(1);

struct Allocations {
    buckets: GoAllocations,
    guard: Option<Guard>,
}

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let (buckets, mut guard) = (GoAllocations::open(request.process)?, None);
    if buckets.rate() == 0 {
        let attach =
            request.attach("its runtime takes no samples of allocations", "has Go sample its allocations")?;
        guard = Some(switch_on(request.process, buckets.rate_at, attach).map_err(|error| {
            let message = format!("its runtime's MemProfileRate could not be set: {error}");
            Limitation::new(Code::PermissionDenied, message, "run it again as root, or serve net/http/pprof")
        })?);
        request.touched.add("set its runtime's MemProfileRate, and put it back to 0");
    }
    request.touched.add("read its runtime's samples of allocations from its memory");
    Ok(Box::new(Allocations { buckets, guard }))
}

fn switch_on(process: &Process, rate_at: u64, _: Attach) -> io::Result<Guard> {
    let memory = File::options().read(true).write(true).open(process.proc_path("mem"))?;
    // The file stays with the memory that it was opened on, whatever takes the pid or the process runs next.
    process.is_alive().then_some(()).ok_or(io::ErrorKind::NotFound)?;
    let guard = Guard::start(&[RESTORE_RATE_COMMAND, &rate_at.to_string()], memory.try_clone()?.into())?;
    memory.write_all_at(&RATE.to_ne_bytes(), rate_at).map(|()| guard)
}

impl Probe for Allocations {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        by.wait(Duration::MAX);
        if by.cut_by().is_some() {
            return Ok(Chunk::default());
        }
        let (sampled, is_collected) = self.buckets.gained(&Window::of(NAMING_TIME));
        Ok(Chunk {
            limitations: sampled.limitations,
            may_be_garbage: !is_collected,
            ..Chunk::of(sampled.profile)
        })
    }

    fn close(self: Box<Self>) -> Option<Limitation> {
        self.guard?.finish(&Window::of(RESTORE_TIME));
        None
    }
}
