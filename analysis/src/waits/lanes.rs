//! What the workers of a service did when, for a picture of it.

use std::collections::BTreeMap;

use monitor_model::{Lane, Recording, Signal, Stretch, Track};

use super::Work;
use super::stays::end;

const MOST_LANES: usize = 24;

/// The busiest workers of a service that waited at all.
pub fn lanes(recording: &Recording) -> Vec<Lane> {
    let mut lanes: Vec<Lane> =
        recording.tracks.iter().flat_map(|track| lanes_of(track, recording.tracks.len() > 1)).collect();
    let busy = |lane: &Lane| lane.stretches.iter().map(|it| it.seconds[1] - it.seconds[0]).sum::<f64>();
    lanes.retain(|lane| busy(lane) >= recording.seconds / 100.0);
    lanes.sort_by(|a, b| busy(b).total_cmp(&busy(a)));
    lanes.truncate(MOST_LANES);
    lanes.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name)));
    lanes
}

fn lanes_of(track: &Track, has_others: bool) -> Vec<Lane> {
    let (work, mut threads, mut tasks) = (Work::of(track), BTreeMap::<u64, Lane>::new(), Vec::new());
    let process = if has_others { format!("pid {}, ", track.key.pid) } else { String::new() };
    for (stay, what) in
        work.stays.iter().zip(&work.doings).filter_map(|(stay, doing)| Some((stay, doing.label()?)))
    {
        let ended = track.stream(stay.signal).and_then(|stream| stream.timeline()).map_or(0.0, |(at, _)| at);
        let start = ended - end(stay.timeline);
        for (task, span) in stay.spans() {
            let stretch = Stretch { seconds: [start + span.from, start + span.until], what: what.clone() };
            if stay.signal == Signal::Tasks {
                tasks.push(stretch);
                continue;
            }
            let name = || format!("{process}{}", task.name.as_deref().unwrap_or("a thread"));
            threads
                .entry(task.id)
                .or_insert_with(|| Lane { name: name(), stretches: Vec::new() })
                .stretches
                .push(stretch);
        }
    }
    // Tasks come and go, so each takes the first lane that is free.
    tasks.sort_by(|a, b| a.seconds[0].total_cmp(&b.seconds[0]));
    let mut shared: Vec<Lane> = Vec::new();
    for stretch in tasks {
        let is_free =
            |lane: &Lane| lane.stretches.last().is_none_or(|last| last.seconds[1] <= stretch.seconds[0]);
        match shared.iter().position(is_free) {
            Some(free) => shared[free].stretches.push(stretch),
            None if shared.len() < MOST_LANES => {
                shared.push(Lane {
                    name: format!("{process}tasks {}", shared.len() + 1),
                    stretches: vec![stretch],
                });
            }
            None => {}
        }
    }
    threads
        .values_mut()
        .for_each(|lane| lane.stretches.sort_by(|a, b| a.seconds[0].total_cmp(&b.seconds[0])));
    threads.into_values().chain(shared).collect()
}
