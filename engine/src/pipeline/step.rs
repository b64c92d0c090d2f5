//! Runs one step on a thread of its own, within a deadline.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use monitor_model::{Code, Limitation, Receipt, Step, StepName, StepStatus, seconds_text};

const STACK_BYTES: usize = 16 << 20;

/// How a step ended, and what it hands on.
pub(crate) struct Outcome<T> {
    status: StepStatus,
    value: Option<T>,
    receipt: Option<Receipt>,
    limitation: Option<Limitation>,
}

impl<T> Outcome<T> {
    pub(crate) fn ok(value: T, receipt: Receipt, limitation: Option<Limitation>) -> Self {
        Self { status: StepStatus::Ok, value: Some(value), receipt: Some(receipt), limitation }
    }

    pub(crate) fn skipped(why: Limitation) -> Self {
        Self { status: StepStatus::Skipped, value: None, receipt: None, limitation: Some(why) }
    }

    pub(crate) fn failed(why: Limitation) -> Self {
        Self { status: StepStatus::Failed, ..Self::skipped(why) }
    }

    pub(crate) fn into_step(self, step: StepName, took: Duration) -> (Option<T>, Step) {
        let Self { status, value, receipt, limitation } = self;
        (value, Step { step, status, duration_ms: took.as_millis() as u64, receipt, limitation })
    }
}

/// Several limitations of a step as one. That a companion is missing matters only when nothing else does.
pub(crate) fn joined(limitations: impl IntoIterator<Item = Limitation>) -> Option<Limitation> {
    let (missing, others): (Vec<_>, Vec<_>) =
        limitations.into_iter().partition(|why| why.code == Code::CompanionMissing);
    Limitation::join(others).or_else(|| missing.into_iter().next())
}

/// Work that has been started.
pub(crate) struct Running<T> {
    name: StepName,
    began: Instant,
    deadline: Duration,
    result: Receiver<(T, Duration)>,
}

impl<T: Send + 'static> Running<T> {
    pub(crate) fn start(
        name: StepName,
        deadline: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Self {
        let (began, (sender, result)) = (Instant::now(), channel());
        let thread = std::thread::Builder::new().name(name.as_str().into()).stack_size(STACK_BYTES);
        // A thread that cannot start drops the sender, just as one that panics does.
        let _ = thread.spawn(move || sender.send((work(), began.elapsed())));
        Self { name, began, deadline, result }
    }

    /// The result, and how long it took. Work that overruns is left behind: a read from a dead mount cannot
    /// be stopped.
    pub(crate) fn wait(self) -> (Result<T, Limitation>, Duration) {
        let name = self.name.as_str();
        let why = match self.result.recv_timeout(self.deadline.saturating_sub(self.began.elapsed())) {
            Ok((value, took)) => return (Ok(value), took),
            Err(RecvTimeoutError::Timeout) => Limitation::new(
                Code::Timeout,
                format!("the {name} step did not finish in {}", seconds_text(self.deadline.as_secs_f64())),
                "look for a hung mount or an overloaded machine, and run it again",
            ),
            Err(RecvTimeoutError::Disconnected) => Limitation::new(
                Code::Internal,
                format!("the {name} step crashed"),
                "please report this, with monitor's stderr",
            ),
        };
        (Err(why), self.began.elapsed())
    }
}

impl<T: Send + 'static> Running<Outcome<T>> {
    /// Waits for the step, adds it to `steps`, and returns what it hands on.
    pub(crate) fn finish(self, steps: &mut Vec<Step>) -> Option<T> {
        let name = self.name;
        let (outcome, took) = self.wait();
        let (value, step) = outcome.unwrap_or_else(Outcome::failed).into_step(name, took);
        steps.push(step);
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code_of(
        deadline: Duration,
        work: impl FnOnce() -> Outcome<()> + Send + 'static,
    ) -> (StepStatus, Code) {
        let mut steps = Vec::new();
        Running::start(StepName::Correlate, deadline, work).finish(&mut steps);
        (steps[0].status, steps[0].limitation.as_ref().unwrap().code)
    }

    #[test]
    fn a_step_that_hangs_or_crashes_fails_and_the_run_goes_on() {
        let hangs = || loop {
            std::thread::park();
        };
        assert_eq!(code_of(Duration::from_millis(10), hangs), (StepStatus::Failed, Code::Timeout));
        assert_eq!(
            code_of(Duration::from_secs(60), || panic!("on purpose")),
            (StepStatus::Failed, Code::Internal)
        );
    }
}
