//! Traces of Chrome, Node and whatever else writes trace events: their CPU profiles, else their nested spans.
//!
//! ```text
//! {"traceEvents": [{"ph": "P", "name": "ProfileChunk", "id": "0x1", "args": {"data": {"cpuProfile": {"nodes": […]}}}}]}
//! [{"ph": "X", "name": "price (shop.py:8)", "ts": 10, "dur": 5, "pid": 1, "tid": 1}]
//! ```

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use monitor_model::{Frame, FrameId, NodeId, Profile, ProfileBuilder, ProfileKind, Unit};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::node::{RawNode, RawTicks};
use crate::input::Input;
use crate::json::{each_element, fitting};
use crate::{DecodeError, Format, names};

pub(crate) const NAME: &str = "trace-events";

pub(crate) const FORMAT: Format = Format { name: NAME, recognises: |input| events(input).is_some(), decode };

const MOST_NODES: usize = 4_000_000;
const MOST_SPANS: usize = 16_000_000;
/// The categories of a browser's and Node's own events, which name their insides and no code.
const OF_THE_ENGINE: &[&str] = &["v8", "node", "devtools", "toplevel", "blink", "disabled-by-default"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(borrow)]
    ph: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    cat: Cow<'a, str>,
    #[serde(deserialize_with = "crate::json::lenient_number")]
    ts: f64,
    #[serde(deserialize_with = "crate::json::lenient_number")]
    dur: f64,
    pid: Option<&'a RawValue>,
    tid: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    args: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    data: Data,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data {
    cpu_profile: Piece,
    lines: Vec<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Piece {
    nodes: Vec<RawNode>,
    samples: Vec<i64>,
}

/// The pieces of one profile so far, with the samples of each node and line.
#[derive(Default)]
struct Joined {
    nodes: Vec<RawNode>,
    ticks: HashMap<i64, BTreeMap<i64, u32>>,
}

/// When a span begins and ends. One that only begins, or only ends, has an infinite other.
type Span = (f64, f64, Option<FrameId>);

fn events<'a>(input: &Input<'a>) -> Option<&'a str> {
    let bare = input.array().filter(|text| text[..text.floor_char_boundary(4000)].contains("\"ph\""));
    bare.or_else(|| input.object()?.raw("traceEvents"))
}

fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let text = |raw: Option<&'_ RawValue>| raw.map_or(String::new(), |it| it.get().into());
    let (mut profiles, mut threads) =
        (BTreeMap::<[String; 2], Joined>::new(), BTreeMap::<[String; 2], Vec<Span>>::new());
    let (mut spans, mut known) =
        (ProfileBuilder::new(ProfileKind::Wall, Unit::Nanoseconds), HashMap::<Cow<str>, FrameId>::default());
    let (mut counts, mut is_an_engines, mut failure) = ([0; 2], false, None);
    let read = each_element(events(input).unwrap_or("[]"), |event: Event| {
        is_an_engines |= OF_THE_ENGINE.iter().any(|start| event.cat.starts_with(start));
        if counts[0] > MOST_NODES
            || counts[1] > MOST_SPANS
            || spans.is_full()
            || profiles.len() + threads.len() > 100_000
        {
            failure = Some(DecodeError::TooIntricate);
        } else if let Some(arguments) =
            event.args.filter(|_| ["ProfileChunk", "CpuProfile"].contains(&&*event.name))
        {
            match fitting(arguments.get())
                .and_then(|it| serde_json::from_str(it).map_err(|error| DecodeError::damaged(NAME, error)))
            {
                Ok(Arguments { data: Data { cpu_profile, lines } }) => {
                    let joined = profiles.entry([text(event.pid), text(event.id.or(event.tid))]).or_default();
                    counts[0] += cpu_profile.nodes.len();
                    joined.nodes.extend(cpu_profile.nodes);
                    for (index, node) in cpu_profile.samples.into_iter().enumerate() {
                        let ticks = joined
                            .ticks
                            .entry(node)
                            .or_default()
                            .entry(lines.get(index).copied().unwrap_or(0))
                            .or_default();
                        counts[0] += usize::from(*ticks == 0);
                        *ticks = ticks.saturating_add(1);
                        if counts[0] > MOST_NODES {
                            break;
                        }
                    }
                }
                Err(error) => failure = Some(error),
            }
        } else if !is_an_engines && ["X", "B", "E"].contains(&&*event.ph) {
            let end = if event.ph == "X" { event.ts + event.dur } else { f64::INFINITY };
            let frame = (event.ph != "E")
                .then(|| *known.entry(event.name).or_insert_with_key(|name| spans.frame(frame_of(name))));
            threads.entry([text(event.pid), text(event.tid)]).or_default().push((event.ts, end, frame));
            counts[1] += 1;
        }
    });
    failure.map_or(Ok(()), Err)?;
    // A bare list may lack its end, so that a tracer can be killed.
    let is_cut = read
        .map(|()| false)
        .or_else(|error| if error.is_eof() { Ok(true) } else { Err(DecodeError::damaged(NAME, error)) })?;
    let mut profile = match (profiles.is_empty(), is_an_engines) {
        (false, _) => of_samples(profiles.into_values())?,
        (true, false) => of_spans(spans, threads.into_values()),
        (true, true) => {
            let remedy = "record with `node --cpu-prof`, or in Chrome with the category `disabled-by-default-v8.cpu_profiler`";
            return Err(DecodeError::Unsupported {
                what: "a Chrome trace with no JavaScript samples",
                remedy,
            });
        }
    };
    profile.caveats.extend(is_cut.then(|| "the trace is cut short".into()));
    Ok(profile)
}

fn of_samples(profiles: impl Iterator<Item = Joined>) -> Result<Profile, DecodeError> {
    let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Count);
    for Joined { mut nodes, mut ticks } in profiles {
        for node in &mut nodes {
            let Some(ticks) = node.id.and_then(|id| ticks.remove(&id)) else { continue };
            node.weight = ticks.values().map(|count| f64::from(*count)).sum();
            node.position_ticks =
                Some(ticks.into_iter().map(|(line, ticks)| RawTicks { line, ticks }).collect());
        }
        builder.merge(&super::cpu::tree_of(nodes)?.to_profile(ProfileKind::Cpu, Unit::Count));
    }
    Ok(builder.finish())
}

/// VizTracer writes `price (shop.py:8)`.
fn frame_of(name: &str) -> Frame {
    match names::split_parenthesised(name)
        .and_then(|(name, place)| Some((name, names::split_location(place)?)))
    {
        Some((name, (file, line))) => {
            Frame { file: names::file(file), declared_line: line, ..Frame::named(names::function(name)) }
        }
        None => Frame::named(names::function(name)),
    }
}

/// The time between two edges goes to the innermost span that is open.
fn of_spans(mut builder: ProfileBuilder, threads: impl Iterator<Item = Vec<Span>>) -> Profile {
    for mut spans in threads {
        spans.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1)));
        let last = spans
            .iter()
            .flat_map(|span| [span.0, span.1])
            .filter(|it| it.is_finite())
            .fold(f64::MIN, f64::max);
        let (mut open, mut now) = (Vec::<(f64, NodeId)>::new(), f64::MIN);
        for (start, end, frame) in spans.into_iter().chain([(last, last, None)]) {
            while let Some(&(until, stack)) = open.last() {
                builder.add(stack, (until.min(start) - now) * 1e3, 1);
                now = now.max(until.min(start));
                if open.pop_if(|_| until <= start).is_none() {
                    break;
                }
            }
            now = now.max(start);
            match frame {
                Some(frame) => {
                    open.push((end, builder.child(open.last().map_or(NodeId::ROOT, |it| it.1), frame)))
                }
                None => drop(open.pop()),
            }
        }
    }
    builder.finish()
}
