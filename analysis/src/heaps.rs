//! What a heap has gained and kept, from its profiles over time.

use monitor_model::{Point, Profile, ProfileBuilder, ProfileKind, Signal, Stream, Track, Unit};

/// The live bytes over time, and the stacks of those that were gained.
#[derive(Debug, Default)]
pub struct Kept {
    /// The runtime's counts, less the work in flight where that can be told.
    pub counts: Vec<Point>,
    /// Where the gain was allocated.
    pub stacks: Option<Profile>,
}

/// What the heap probes of a process have shown.
pub fn kept(track: &Track) -> Kept {
    let live = track.stream(Signal::LiveHeap);
    let counts = live.map(Stream::counts).unwrap_or_default();
    match track.stream(Signal::Allocations).filter(|stream| stream.profiles().next().is_some()) {
        Some(stream) if stream.counts().is_empty() => {
            Kept { counts, stacks: stream.profiles().next_back().cloned() }
        }
        Some(stream) => {
            let kept = without_work_in_flight(stream);
            if kept.counts.len() > 3 { kept } else { Kept { counts, ..kept } }
        }
        None => {
            let ends = live.and_then(|live| live.profiles().next().zip(live.profiles().next_back()));
            Kept { counts, stacks: ends.map(|(first, last)| last.growth_since(first)) }
        }
    }
}

/// A stack whose bytes ever fell from one collection to the next holds work in flight, which can dwarf a leak.
fn without_work_in_flight(stream: &Stream) -> Kept {
    let mut shape = ProfileBuilder::new(ProfileKind::Heap, Unit::Bytes);
    stream.profiles().for_each(|profile| shape.merge(&profile.reweighted(|_, _| 0.0)));
    // Each profile on the same tree, so that a stack has one index in all of them.
    let align = |profile: &Profile| {
        let mut builder = shape.copy();
        builder.merge(profile);
        builder.finish()
    };
    let chunks = stream
        .chunks
        .iter()
        .filter_map(|chunk| Some((chunk.at_seconds, chunk.count?, align(chunk.profile.as_ref()?))));
    let chunks: Vec<(f64, f64, Profile)> = chunks.collect();
    let has_fallen = |index: usize| {
        chunks.windows(2).any(|pair| pair[1].2.nodes()[index].weight < pair[0].2.nodes()[index].weight)
    };
    let fallen: Vec<bool> = (0..shape.node_count()).map(has_fallen).collect();
    let in_flight = |profile: &Profile| {
        profile
            .nodes()
            .iter()
            .zip(&fallen)
            .filter(|(_, fell)| **fell)
            .map(|(node, _)| node.weight)
            .sum::<f64>()
    };
    let lasting = |profile: &Profile| {
        profile
            .reweighted(|stack, bytes| if stack.index().is_some_and(|it| fallen[it]) { 0.0 } else { bytes })
    };
    let first_shows_calls =
        stream.chunks.iter().find(|it| it.profile.is_some()).is_some_and(|it| !it.may_hide_calls);
    Kept {
        counts: chunks
            .iter()
            .map(|(at_seconds, count, profile)| Point {
                at_seconds: *at_seconds,
                value: count - in_flight(profile),
            })
            .collect(),
        stacks: chunks.last().map(|(.., last)| match chunks.first().filter(|_| first_shows_calls) {
            Some((.., first)) => lasting(last).unfolded_by(&lasting(first)),
            None => lasting(last),
        }),
    }
}
