//! The stretch of time that a target is watched for, which can end early.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use crate::{Code, Limitation};

/// Why a window ended before its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// The target is gone.
    TargetExited,
    /// Ctrl-C, a signal, or a cancelled call.
    Interrupted,
    /// The answer is known, and what was waited for is no longer needed.
    Answered,
}

impl Cut {
    /// The limitation of a step that was cut short after `elapsed`.
    pub fn limitation(self, elapsed: Duration) -> Limitation {
        let seconds = elapsed.as_secs_f64();
        match self {
            Self::TargetExited => Limitation::new(
                Code::TargetExited,
                format!("the target exited {seconds:.1} s into the window"),
                "see its logs for why it exited, and investigate it again once it is back",
            ),
            Self::Interrupted | Self::Answered => Limitation::new(
                Code::Interrupted,
                format!("the run was interrupted {seconds:.1} s into the window"),
                "run it again and let it finish",
            ),
        }
    }
}

#[derive(Debug, Default)]
struct State {
    cut: Option<Cut>,
    dependants: Vec<Weak<Signal>>,
}

#[derive(Debug, Default)]
struct Signal {
    state: Mutex<State>,
    changed: Condvar,
}

impl Signal {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn cut(&self, reason: Cut) {
        let mut state = self.state();
        state.cut.get_or_insert(reason);
        let dependants = std::mem::take(&mut state.dependants);
        drop(state);
        self.changed.notify_all();
        dependants.iter().filter_map(Weak::upgrade).for_each(|dependant| dependant.cut(reason));
    }
}

/// A deadline that any thread can cut short. Clones are the same window.
#[derive(Clone, Debug)]
pub struct Window {
    opened: Instant,
    length: Duration,
    signal: Arc<Signal>,
}

impl Window {
    /// A window that opens now.
    pub fn of(length: Duration) -> Self {
        Self { opened: Instant::now(), length, signal: Arc::default() }
    }

    /// A window that only a cut ends: the handle by which a front-end interrupts a run.
    pub fn endless() -> Self {
        Self::of(Duration::MAX)
    }

    /// A window that opens now and is cut whenever this one is, but not the other way round.
    #[must_use]
    pub fn dependant(&self, length: Duration) -> Self {
        let dependant = Self::of(length);
        let mut state = self.signal.state();
        dependant.signal.state().cut = state.cut;
        state.dependants.retain(|earlier| earlier.strong_count() > 0);
        state.dependants.push(Arc::downgrade(&dependant.signal));
        dependant
    }

    /// Ends the window now. The first reason stands.
    pub fn cut(&self, reason: Cut) {
        self.signal.cut(reason);
    }

    /// Why the window was cut, if it was.
    pub fn cut_by(&self) -> Option<Cut> {
        self.signal.state().cut
    }

    /// The planned length.
    pub fn length(&self) -> Duration {
        self.length
    }

    /// The time since it opened.
    pub fn elapsed(&self) -> Duration {
        self.opened.elapsed()
    }

    /// The time left: zero once it has run out or was cut.
    pub fn remaining(&self) -> Duration {
        if self.cut_by().is_some() { Duration::ZERO } else { self.length.saturating_sub(self.elapsed()) }
    }

    /// Whether there is time left.
    pub fn is_open(&self) -> bool {
        !self.remaining().is_zero()
    }

    /// Sleeps for `pause`, or until the window ends. Returns whether it is still open.
    pub fn wait(&self, pause: Duration) -> bool {
        let pause = pause.min(self.remaining());
        drop(self.signal.changed.wait_timeout_while(self.signal.state(), pause, |state| state.cut.is_none()));
        self.is_open()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_wakes_a_dependant_and_keeps_its_first_reason() {
        let run = Window::endless();
        let window = run.dependant(Duration::from_secs(3600));
        let sleeper = std::thread::spawn(move || (window.wait(Duration::MAX), window.cut_by()));
        run.cut(Cut::Interrupted);
        run.cut(Cut::TargetExited);
        assert_eq!(sleeper.join().unwrap(), (false, Some(Cut::Interrupted)));
        assert_eq!(run.dependant(Duration::MAX).cut_by(), Some(Cut::Interrupted));
    }

    #[test]
    fn cutting_a_dependant_leaves_its_parent_open() {
        let run = Window::endless();
        run.dependant(Duration::MAX).cut(Cut::TargetExited);
        assert!(run.is_open());
    }
}
