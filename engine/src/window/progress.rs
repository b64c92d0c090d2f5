//! What a window is waiting for, for a front-end to show.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use monitor_model::mask;

/// Where a run says how it is getting on. Clones are the same.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Mutex<Option<(Instant, Duration, String)>>>);

impl Progress {
    /// How long the window has been open, how long it is to be as things stand, and why.
    pub fn now(&self) -> Option<(Duration, Duration, String)> {
        let state = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        state.map(|(opened, until, why)| (opened.elapsed(), until, why))
    }

    pub(super) fn set(&self, until: Duration, why: &str) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let opened = state.as_ref().map_or_else(Instant::now, |(opened, ..)| *opened);
        *state = Some((opened, until, mask(why).into_owned()));
    }

    pub(super) fn finish(&self) {
        self.set(Duration::ZERO, "");
    }
}
