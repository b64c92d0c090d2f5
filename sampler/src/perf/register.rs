//! Samples of one register, in which an interpreter keeps its position.

use monitor_host::Process;
use monitor_model::{Limitation, Window};

use super::event::Event;
use super::session::Session;

/// Nanoseconds of a thread's CPU time between samples.
const PERIOD: u64 = 3_236_068;

/// One register of every thread, sampled while they run.
pub struct Register {
    session: Session,
    number: u16,
}

impl Register {
    /// `number` is DWARF's.
    pub fn open(process: &Process, number: u16, patience: &Window) -> Result<Self, Limitation> {
        crate::denial::check_processor()?;
        let mut session = Session::idle(process, Event::Cpu, PERIOD)?;
        session.settings.stack_bytes = 8;
        session.attach(patience).map_err(|error| crate::denial::of_perf_on(process, &error))?;
        Ok(Self { session, number })
    }

    /// Its values since the last time, oldest first.
    pub fn values(&mut self) -> Vec<u64> {
        let mut values = Vec::new();
        self.session.drain_raw(|_, sample| values.push(sample.registers.get(self.number)));
        values
    }
}
