//! The loop: collect, assess, and satisfy the wants, until none is left or the time is up. It judges nothing.

mod chore;
mod family;
mod following;
mod probing;
mod progress;

use std::net::SocketAddr;
use std::time::Duration;

use monitor_analysis::{LONGEST_SECONDS, Want, assess};
use monitor_model::{Cut, Ended, Reading, Recording, Window, WindowSummary, mask};

use self::chore::Chore;
use self::family::Family;
use self::following::Following;
use self::probing::Probing;
pub use self::progress::Progress;
use crate::pipeline::Identified;
use crate::{Error, RunOptions};

/// An interruption, or the target's exit, is noticed within this time.
const TICK: Duration = Duration::from_millis(50);
const SCAN: Duration = Duration::from_millis(250);
const QUICK_SCAN: Duration = Duration::from_millis(10);
const LOOK_AROUND: Duration = Duration::from_secs(1);

/// How to watch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    /// For exactly this long. `None` leaves that to what is seen.
    pub(crate) length: Option<Duration>,
    pub(crate) reach: Reach,
    pub(crate) attach: bool,
    pub(crate) max_pause: Option<Duration>,
    pub(crate) address: Option<SocketAddr>,
    /// The target's readings from before the window.
    pub(crate) history: Vec<Reading>,
    pub(crate) run: RunOptions,
    pub(crate) progress: Progress,
    /// For a peer, how far it is from the target, and the processes that the wait was followed through.
    pub(crate) hops: u8,
    pub(crate) upstream: Vec<u32>,
}

/// What is looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Reach {
    /// The target and its descendants.
    #[default]
    Service,
    /// The same, but only as the kernel shows them.
    ServiceUnprobed,
    /// The target alone.
    Process,
}

/// What a window leaves.
pub(crate) struct Watched {
    pub(crate) recording: Recording,
    /// Who each of its tracks is.
    pub(crate) processes: Vec<Identified>,
    pub(crate) window: WindowSummary,
    pub(crate) touched: Vec<String>,
}

pub(crate) fn watch(target: Identified, plan: &Plan, run: &Window) -> Result<Watched, Error> {
    let window = run.dependant(plan.length.unwrap_or(Duration::MAX));
    let (mut family, mut probing) = (Family::start(target, plan, &window)?, Probing::new(plan, &window));
    let mut following = Following::new(plan, &window);
    let [mut reading, mut looking, mut listening, mut scanning, mut looking_around, mut assessing] =
        [Chore::default(); 6];
    let (mut wants, mut has_news) = (Vec::new(), true);
    reading.put_off(family.reading_gap());
    let ended = loop {
        match window.cut_by() {
            _ if family.target_is_gone() => break Ended::Exit,
            Some(_) => break Ended::Interrupt,
            None if !window.is_open() => break Ended::Time,
            None => {}
        }
        let now = window.elapsed();
        let scan_gap = if wants.contains(&Want::Children) { QUICK_SCAN } else { SCAN };
        has_news |= scanning.if_due(&window, scan_gap, || family.scan()).unwrap_or(false);
        if reading.if_due(&window, family.reading_gap(), || family.read()).is_some() {
            listening.if_due(&window, Duration::ZERO, || family.look_at_sockets());
            looking.if_due(&window, now / 10, || family.look_at_threads());
            looking_around.if_due(&window, LOOK_AROUND.min(now), || family.look_around());
            has_news |= assessing.is_due(&window);
        }
        has_news |= following.receive(&mut family);
        if has_news || wanted_time(&wants).is_some_and(|(until, _)| now >= until) {
            let earlier = std::mem::take(&mut wants);
            wants = assessing
                .now(&window, Duration::ZERO, || assess(family.recording()))
                .map_or(Vec::new(), |it| it.wants);
            let Some((until, why)) = wanted_time(&wants) else {
                let is_up = plan.length.is_some() || window.elapsed().as_secs_f64() >= LONGEST_SECONDS;
                break if is_up { Ended::Time } else { Ended::Sure };
            };
            if wanted_time(&earlier).is_none_or(|(earlier, _)| earlier != until) {
                tracing::debug!(?until, why = ?mask(why), "wants time");
            }
            plan.progress.set(until, why);
            probing.satisfy(&wants, &mut family);
            following.satisfy(&wants, &mut family);
        }
        let next = [reading.due(), scanning.due(), window.length()]
            .into_iter()
            .chain(wanted_time(&wants).map(|(until, _)| until));
        has_news = probing
            .receive(next.min().unwrap_or_default().saturating_sub(window.elapsed()).min(TICK), &mut family);
    };
    plan.progress.finish();
    if ended != Ended::Time || plan.length.is_none() {
        probing.cut(if ended == Ended::Exit { Cut::TargetExited } else { Cut::Answered });
    }
    // An answer that is sure stands on what was read. One more reading could only raise a doubt too late.
    if ended != Ended::Sure {
        family.read();
        family.look_at_threads();
    }
    family.look_around();
    let seconds = (window.elapsed().as_secs_f64() * 100.0).round() / 100.0;
    tracing::debug!(seconds, ?ended, "the window ends");
    following.finish(&mut family);
    let mut touched = probing.finish(&mut family);
    let (recording, processes) = family.finish(seconds)?;
    for peer in &recording.peers {
        touched.extend(peer.touched.iter().map(|done| format!("in the peer at {}: {done}", peer.address)));
    }
    Ok(Watched { recording, processes, window: WindowSummary { seconds, ended }, touched })
}

fn wanted_time(wants: &[Want]) -> Option<(Duration, &str)> {
    wants.iter().find_map(|want| match want {
        Want::Time(until, why) => Some((*until, why.as_str())),
        Want::Signal(..) | Want::Follow(..) | Want::Children => None,
    })
}
