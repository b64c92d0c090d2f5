//! Frames that are no code of the program: the labels, markers and signal handlers of profilers. And names that hold a place.

use monitor_model::{Frame, NodeId, Profile, ProfileBuilder, ProfileKind};

use crate::names;

/// dotnet-trace ends every stack in one of these two.
const ON_CPU: &str = "CPU_TIME";
const IN_NATIVE_CODE: &str = "UNMANAGED_CODE_TIME";
const LABELS: &[&str] = &[
    ON_CPU,
    IN_NATIVE_CODE,
    "BLOCKED_TIME",
    "(Non-Activities)",
    "(Activities)",
    "Threads",
    "[self]",
    "[await]",
    "[out-of-context]",
    "[truncated]",
    "__restore_rt",
    "_sigtramp",
];
const LABEL_STARTS: &[&str] = &["Thread (", "Process32 ", "Process64 ", "Activity ", "thread (", "process "];
/// All from one of these inwards is the profiler taking the sample.
const SAMPLING: &[&str] = &[
    "pprof::profiler::perf_signal_handler",
    "perf_signal_handler",
    "<pprof::backtrace::",
    "pprof::backtrace::",
    "ProfileHandler::SignalHandler",
    "CpuProfiler::prof_handler",
    "prof_backtrace",
    "_rjem_je_prof_",
    "je_prof_",
];

enum Fate {
    Stays,
    Becomes(Frame),
    Goes,
    /// With all that it calls.
    Ends,
}

fn fate(frame: &Frame) -> Fate {
    let renamed = with_its_place(frame);
    let name = &*renamed.as_ref().unwrap_or(frame).function;
    let is_threads = name.starts_with('[') && name.ends_with(']') && name.contains("tid=");
    let is_label = LABELS.contains(&name)
        || is_threads
        || (frame.line.is_none() && LABEL_STARTS.iter().any(|start| name.starts_with(start)));
    match renamed {
        _ if is_label => Fate::Goes,
        _ if SAMPLING.iter().any(|start| name.starts_with(start)) => Fate::Ends,
        Some(renamed) => Fate::Becomes(renamed),
        None => Fate::Stays,
    }
}

/// The frame without what its name says of its file or its module.
fn with_its_place(frame: &Frame) -> Option<Frame> {
    // Pyroscope: `cart.rb:12 - price`.
    let placed = frame
        .function
        .split_once(" - ")
        .and_then(|(place, name)| Some((names::split_location(place)?, name)));
    let mut renamed = placed.map(|((file, line), name)| Frame {
        function: names::function(name),
        file: frame.file.clone().or_else(|| names::file(file)),
        line: frame.line.or(line),
        ..frame.clone()
    });
    let now = renamed.as_ref().unwrap_or(frame);
    // rbspy gives a function in C no file, or that of its caller.
    if let Some(name) = now.function.strip_suffix(" [c function]") {
        renamed = Some(Frame::named(if name == "(unknown)" { Frame::UNKNOWN } else { name }));
    } else if let Some((module, name)) = now.function.split_once('!').filter(|(module, name)| {
        now.file.is_none() && !module.contains([' ', ':', '#']) && (*name == "?" || name.contains('.'))
    }) {
        // .NET: `Shop!Shop.Cart.Total(int32)`.
        let name = if name == "?" { Frame::UNKNOWN } else { name.split('(').next().unwrap_or(name) };
        renamed = Some(Frame { module: names::verbatim(module), ..Frame::named(name) });
    }
    renamed
}

pub(crate) fn removed_from(profile: Profile) -> Profile {
    let fates: Vec<Fate> = profile.frames().iter().map(fate).collect();
    if fates.iter().all(|fate| matches!(fate, Fate::Stays)) {
        return profile;
    }
    let is_called = |name: &str, node: &monitor_model::Node| &*profile.frame(node.frame).function == name;
    // Nearly all its time in native code is a wait.
    let has_cpu_time = profile.nodes().iter().any(|node| node.weight > 0.0 && is_called(ON_CPU, node));
    let mut builder =
        ProfileBuilder::new(if has_cpu_time { ProfileKind::Cpu } else { profile.kind }, profile.unit);
    let kept = |(fate, frame): (&Fate, &Frame)| match fate {
        Fate::Stays => Some(builder.frame(frame.clone())),
        Fate::Becomes(frame) => Some(builder.frame(frame.clone())),
        Fate::Goes | Fate::Ends => None,
    };
    let ids: Vec<_> = fates.iter().zip(profile.frames()).map(kept).collect();
    let (mut stacks, mut native) = (Vec::<(NodeId, bool)>::with_capacity(profile.nodes().len()), 0.0);
    for node in profile.nodes() {
        let (parent, has_ended) = node.parent.index().map_or((NodeId::ROOT, false), |parent| stacks[parent]);
        let has_ended = has_ended || matches!(fates[node.frame.index()], Fate::Ends);
        let stack = ids[node.frame.index()]
            .filter(|_| !has_ended)
            .map_or(parent, |frame| builder.child(parent, frame));
        if has_cpu_time && is_called(IN_NATIVE_CODE, node) {
            native += node.weight;
        } else if stack == NodeId::ROOT && node.weight > 0.0 {
            // Without these samples, the shares of all the others would rise.
            let unknown = builder.stack_of([Frame::named(Frame::UNKNOWN)]);
            builder.add(unknown, node.weight, 0);
        } else {
            builder.add(stack, node.weight, 0);
        }
        stacks.push((stack, has_ended));
    }
    builder.set_samples(profile.samples());
    let mut cleaned = builder.finish();
    cleaned.caveats.extend((native > 0.0).then(|| {
        format!(
            "{:.0}% of its threads' time was in native code, which is mostly waiting, and is left out",
            100.0 * native / profile.total_weight()
        )
    }));
    (cleaned.duration, cleaned.extent) = (profile.duration, profile.extent);
    cleaned
}
