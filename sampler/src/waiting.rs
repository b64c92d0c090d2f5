//! The stacks of threads that wait, read without stopping them.
//!
//! The kernel gives a waiting thread's stack pointer and next instruction. Its stack is copied, and if the kernel
//! then says the same again, the thread has not moved meanwhile.

use foldhash::HashMap;
use monitor_host::{Call, Memory, Process, Threads, WaitMeter};
use monitor_model::{Limitation, ProfileKind, Task, Timeline, Window};

use crate::recorder::{Recorder, StackId};
use crate::registers::Registers;
use crate::unwind::Snapshot;
use crate::{Sampled, Sampler, denial};

pub(crate) const STACK_BYTES: usize = 128 << 10;

pub(crate) struct StackSampler {
    process: Process,
    recorder: Recorder,
    meter: WaitMeter,
    timeline: Timeline<Option<StackId>>,
    last: Vec<(Task, Option<StackId>)>,
}

impl StackSampler {
    pub(crate) fn open(process: &Process) -> Result<Self, Limitation> {
        Ok(Self {
            process: process.clone(),
            recorder: Recorder::new(process)?,
            meter: WaitMeter::of(process.pid()),
            timeline: Timeline::default(),
            last: Vec::new(),
        })
    }
}

/// The stack of a thread that is in `call`, unless it has moved on since.
pub(crate) fn snapshot_of<'a>(
    thread: u32,
    call: Call,
    threads: &Threads,
    buffer: &'a mut [u8],
) -> Option<Snapshot<'a>> {
    let length = Memory::through(thread).read(call.stack_pointer, buffer);
    threads.call(thread).ok()?.filter(|again| *again == call && length > 0)?;
    let registers = Registers::of(&[], []).at(call.program_counter, call.stack_pointer, 0);
    Some(Snapshot { registers, stack: &buffer[..length], chain: &[] })
}

impl Sampler for StackSampler {
    fn sample(&mut self, by: &Window) -> Result<Sampled, Limitation> {
        let (Self { process, recorder, meter, timeline, last }, mut buffer) = (self, vec![0; STACK_BYTES]);
        let is_new = timeline.record(by, || {
            meter.look();
            if let Some(why) =
                meter.hidden.clone().or_else(|| (!process.is_alive()).then(|| denial::exited(process)))
            {
                return Err(why);
            }
            let earlier: HashMap<u64, StackId> =
                last.iter().filter_map(|(task, stack)| Some((task.id, (*stack)?))).collect();
            let seen = meter.last().iter().map(|thread| {
                let known = earlier.get(&thread.id.into()).copied().filter(|_| !thread.has_moved);
                (
                    thread.task(),
                    known.or_else(|| {
                        recorder.stack_of(&snapshot_of(thread.id, thread.call?, &meter.threads, &mut buffer)?)
                    }),
                )
            });
            *last = seen.collect();
            Ok(last.clone())
        })?;
        Ok(Sampled { is_new, ..recorder.dump(ProfileKind::Blocked, last, timeline, by) })
    }
}
