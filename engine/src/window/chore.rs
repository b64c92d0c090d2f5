//! Work that recurs, and that may not take more than a small share of the time.

use std::time::Duration;

use monitor_model::Window;

/// On a crowded machine, a chore is done less often: it rests for this many times as long as it took.
const REST: u32 = 8;
const LONGEST_REST: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chore {
    due: Duration,
}

impl Chore {
    /// When it is next to be done, by the window's clock.
    pub(super) fn due(self) -> Duration {
        self.due
    }

    pub(super) fn is_due(self, clock: &Window) -> bool {
        clock.elapsed() >= self.due
    }

    pub(super) fn put_off(&mut self, by: Duration) {
        self.due += by;
    }

    pub(super) fn if_due<T>(&mut self, clock: &Window, gap: Duration, work: impl FnOnce() -> T) -> Option<T> {
        self.is_due(clock).then(|| self.now(clock, gap, work))
    }

    /// Does it, and makes it due again `gap` after it began.
    pub(super) fn now<T>(&mut self, clock: &Window, gap: Duration, work: impl FnOnce() -> T) -> T {
        let began = clock.elapsed();
        let result = work();
        let took = clock.elapsed() - began;
        self.due = began + gap.max(took + (took * REST).min(LONGEST_REST.max(took)));
        result
    }
}
