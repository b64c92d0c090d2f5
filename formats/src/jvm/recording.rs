//! A flight recording as a profile: of its CPU samples, its waits for locks, or its allocations.

use foldhash::HashMap;
use monitor_model::{NodeId, Profile, ProfileBuilder, ProfileKind, Unit};

use super::flight::{Chunk, Value};
use super::old_objects::stack_of;
use crate::input::Input;
use crate::{DecodeError, Format};

pub(crate) const NAME: &str = "jfr";

pub(crate) const FORMAT: Format =
    Format { name: NAME, recognises: |input| input.bytes.starts_with(b"FLR\0"), decode };

/// The usual time between two samples of a thread.
const NANOSECONDS_A_SAMPLE: f64 = 20e6;
/// Each event, the profile that it goes to, and the field that weighs it.
const EVENTS: &[(&str, usize, &str)] = &[
    ("jdk.ExecutionSample", CPU, ""),
    ("jdk.CPUTimeSample", CPU_TIME, ""),
    ("jdk.JavaMonitorEnter", LOCKS, "duration"),
    ("jdk.ThreadPark", LOCKS, "duration"),
    ("jdk.ObjectAllocationSample", SAMPLED, "weight"),
    ("jdk.ObjectAllocationInNewTLAB", ALLOCATED, "tlabSize"),
    ("jdk.ObjectAllocationOutsideTLAB", ALLOCATED, "allocationSize"),
];
const CPU: usize = 0;
const CPU_TIME: usize = 1;
const LOCKS: usize = 2;
const SAMPLED: usize = 3;
const ALLOCATED: usize = 4;

fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let (cpu, heap) = ((ProfileKind::Cpu, Unit::Count), (ProfileKind::Heap, Unit::Bytes));
    let mut builders = [cpu, cpu, (ProfileKind::Blocked, Unit::Nanoseconds), heap, heap]
        .map(|(kind, unit)| ProfileBuilder::new(kind, unit));
    let (mut stacks, mut stacks_of) = (HashMap::<(usize, u64), NodeId>::default(), 0);
    let event_of = |name: &str| EVENTS.iter().find(|(known, ..)| *known == name);
    let chunks = Chunk::each_event(
        input.bytes,
        |name| event_of(name).is_some(),
        |chunk, name, event| {
            let Some((&(_, profile, field), key)) = event_of(name).zip(chunk.key(event, "stackTrace")) else {
                return;
            };
            if std::mem::replace(&mut stacks_of, chunk.number) != chunk.number {
                stacks.clear();
            }
            if name != "jdk.ThreadPark" || parks_on_a_lock(chunk, event) {
                let builder = &mut builders[profile];
                let stack =
                    *stacks.entry((profile, key)).or_insert_with(|| builder.stack_of(stack_of(chunk, event)));
                let weight = chunk.number(event, &[field]).map_or(1.0, |it| it as i64 as f64);
                builder.add(
                    stack,
                    if profile == LOCKS { weight * 1e9 / chunk.ticks_a_second } else { weight },
                    1,
                );
            }
        },
    );
    let [cpu, cpu_time, locks, sampled, allocated] = builders.map(ProfileBuilder::finish);
    // Where a recording has both of a pair, they measure one thing twice.
    let either = |first: Profile, second| if first.is_empty() { second } else { first };
    let mut profiles = vec![either(cpu, cpu_time), locks, either(sampled, allocated)];
    if profiles[1].total_weight() > profiles[0].total_weight() * NANOSECONDS_A_SAMPLE {
        profiles.swap(0, 1);
    }
    profiles.retain(|profile| !profile.is_empty());
    let Some(chosen) = profiles.iter().position(|it| input.wanted.is_none_or(|kind| kind == it.kind)) else {
        return Err(match (chunks, input.wanted) {
            (None, _) => DecodeError::damaged(NAME, "a chunk is cut or malformed"),
            (_, Some(kind)) => DecodeError::OtherKind { asked: kind.noun() },
            _ => DecodeError::NoSamples { format: NAME },
        });
    };
    let mut profile = profiles.remove(chosen);
    let others = profiles.iter().filter(|_| input.wanted.is_none()).map(|other| match other.kind {
        ProfileKind::Cpu => "the recording also has CPU samples, which --type cpu reads",
        ProfileKind::Heap => "the recording also has allocations, which --type heap reads",
        _ => "the recording also has waits for locks, which --type lock reads",
    });
    profile.caveats.extend(
        others
            .chain(
                chunks.is_none().then_some("the recording is cut short, or damaged after its first chunks"),
            )
            .map(String::from),
    );
    profile.duration = chunks.and_then(|durations| {
        durations.into_iter().try_fold(std::time::Duration::ZERO, std::time::Duration::checked_add)
    });
    Ok(profile)
}

/// Threads idle on conditions, latches and pools.
fn parks_on_a_lock(chunk: &Chunk, event: &Value) -> bool {
    let class = chunk.text(event, &["parkedClass", "name", "string"]).unwrap_or_default();
    class.contains("locks/Reentrant") || class.contains("locks/StampedLock")
}
