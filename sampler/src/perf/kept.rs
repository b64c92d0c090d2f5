//! What native code has made and kept, by the stacks that made it.

use std::time::Duration;

use monitor_host::Process;
use monitor_model::{Code, Limitation, Window};

use super::held::{Held, Made};
use crate::recorder::StackId;
use crate::unwind::Snapshot;
use crate::{FrameReader, Sampled, Sampler};

const TRIAL: Duration = Duration::from_millis(600);

pub(crate) struct KeptSampler(Held<StackId>);

impl KeptSampler {
    pub(crate) fn open(process: &Process, made: Made, patience: &Window) -> Result<Self, Limitation> {
        let mut sampler = Self(Held::open(process, made, patience)?);
        // Memory that is mapped directly shows only in page faults.
        if made == Made::Memory && sampler.sample(&patience.dependant(TRIAL))?.profile.is_empty() {
            let why = "all that it was seen to allocate was freed again";
            return Err(Limitation::new(Code::TargetIdle, why, "none is known"));
        }
        Ok(sampler)
    }

    pub(crate) fn reading(mut self, reader: Box<dyn FrameReader>) -> Self {
        self.0.calls.session.recorder.read_with(reader);
        self
    }
}

impl Sampler for KeptSampler {
    fn sample(&mut self, by: &Window) -> Result<Sampled, Limitation> {
        let held = self.0.follow(by, |recorder, sample| {
            // The line is that of the call, which ends just before.
            let now = sample.registers;
            let registers = now.at(now.pc().wrapping_sub(1), now.sp(), now.fp());
            recorder.stack_of(&Snapshot { registers, ..sample.snapshot() })
        })?;
        let (age, (kind, unit)) = (self.0.age(), self.0.made.measure());
        let recorder = &mut self.0.calls.session.recorder;
        recorder.clear();
        held.into_iter().for_each(|(stack, amount)| recorder.add(stack, amount, 1));
        recorder.await_all_names(by);
        let mut sampled = recorder.profile(kind, unit);
        sampled.profile.duration = Some(age);
        Ok(sampled)
    }
}
