//! snapshot: measures the target and its machine across the window, and cues the captures that fit.

use std::sync::mpsc::Sender;
use std::time::Duration;

use monitor_analysis::{memory_is_rising, wants_stacks};
use monitor_host::{Meter, Process};
use monitor_model::{Code, Cut, Limitation, Measurements, Reading, Receipt, Window};

use super::{Outcome, json_bytes};

/// Readings start dense, since any window can be cut short, and thin out when there are this many.
const MOST_READINGS: usize = 121;
const FIRST_GAP: Duration = Duration::from_millis(100);
/// The readings before this show too little to act on.
const FIRST_CUE: Duration = Duration::from_millis(500);

/// What the readings tell the profile step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cue {
    /// Memory is rising, and there is time left to see where it goes.
    MemoryRises,
    /// The window is over, and threads are stuck or piling up.
    ThreadsWait,
}

pub(super) fn measure(
    process: &Process,
    window: &Window,
    history: Vec<Reading>,
    expects_leak: bool,
    cues: &Sender<Cue>,
) -> Outcome<Measurements> {
    let (mut meter, mut gap) = (Meter::start(process), FIRST_GAP);
    let (mut has_cued, mut has_looked) = (expects_leak && cues.send(Cue::MemoryRises).is_ok(), false);
    while window.is_open() {
        let has_exited = process.wait_for_exit(&window.dependant(gap.min(window.remaining())));
        if has_exited || !meter.read() {
            window.cut(Cut::TargetExited);
        }
        if meter.so_far().readings.len() == MOST_READINGS {
            meter.keep_every_other_reading();
            gap *= 2;
        }
        let elapsed = window.elapsed();
        if !has_cued
            && (FIRST_CUE..window.length() * 2 / 3).contains(&elapsed)
            && memory_is_rising(meter.so_far())
        {
            has_cued = cues.send(Cue::MemoryRises).is_ok();
        }
        // A thread that has not run from here to the end has been still for most of the window.
        if !has_looked && elapsed >= window.length() / 4 && window.is_open() {
            meter.look_at_threads();
            has_looked = true;
        }
    }
    let cut = window.cut_by().map(|cut| cut.limitation(window.elapsed()));
    meter.look_at_threads();
    let measurements = Measurements { history, ..meter.finish() };
    if wants_stacks(&measurements) {
        // The profile step may have ended already.
        let _ = cues.send(Cue::ThreadsWait);
    }
    if measurements.readings.len() < 2 {
        let unread = || {
            Limitation::new(Code::PermissionDenied, "its counters could not be read", "run monitor with sudo")
        };
        return Outcome::failed(cut.unwrap_or_else(unread));
    }
    let receipt =
        Receipt::of("host", format!("{} readings", measurements.readings.len()), &json_bytes(&measurements));
    Outcome::ok(measurements, receipt, cut)
}
