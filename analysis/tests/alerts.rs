//! The watcher's rules, on histories with a known shape.

use monitor_analysis::alerts::{Limits, Who, cpu_spike, of_machine, rss_growth, stays_sick};
use monitor_model::{HeapHabit, MachineUsage, Partition, ProcessIdentity, Reading, Symptom};

const WHO: Who<'_> = Who { pid: 7, name: "app" };
const MIB: f64 = 1_048_576.0;

fn history(seconds: u32, shape: impl Fn(f64) -> Reading) -> Vec<Reading> {
    (0..=seconds).map(f64::from).map(|at_seconds| Reading { at_seconds, ..shape(at_seconds) }).collect()
}

fn memory(mebibytes: f64) -> Reading {
    Reading { rss_bytes: ((50.0 + mebibytes) * MIB) as u64, ..Reading::default() }
}

fn cpu(cpu_seconds: f64) -> Reading {
    Reading { cpu_seconds, ..memory(0.0) }
}

/// The second at which a process that is watched from its start first counts as sick, within four minutes.
fn falls_sick(heap: HeapHabit, shape: impl Fn(f64) -> Reading) -> Option<(usize, Symptom)> {
    let (all, identity) = (history(240, shape), ProcessIdentity { heap, ..ProcessIdentity::default() });
    (0..all.len()).find_map(|now| Some((now, stays_sick(&all[..=now], now as f64, 10.0, &identity)?.symptom)))
}

#[test]
fn a_symptom_counts_once_it_has_lasted() {
    let since = |start: f64, t: f64| (t - start).max(0.0);
    assert_eq!(falls_sick(HeapHabit::Exact, |t| cpu(since(100.0, t))), Some((110, Symptom::Cpu)));
    assert_eq!(falls_sick(HeapHabit::Exact, |t| memory(since(100.0, t))), Some((110, Symptom::Memory)));
    assert_eq!(falls_sick(HeapHabit::Exact, |t| memory(t + 400.0 * t.min(2.0))), Some((13, Symptom::Memory)));
    assert_eq!(falls_sick(HeapHabit::Elastic, |t| memory(since(100.0, t))), Some((155, Symptom::Memory)));
    let threads = |t| Reading { threads: Some(since(20.0, t) as u32), ..memory(since(20.0, t)) };
    assert_eq!(falls_sick(HeapHabit::Exact, threads), Some((30, Symptom::Tasks)));
}

#[test]
fn a_slow_leak_in_steps_shows_over_minutes() {
    let found = falls_sick(HeapHabit::Exact, |t| Reading { descriptors: Some(t as u32 / 15), ..memory(0.0) });
    assert!(matches!(found, Some((120..=150, Symptom::Descriptors))), "{found:?}");
}

#[test]
fn false_alarms_never_count() {
    assert_eq!(falls_sick(HeapHabit::Exact, |_| memory(0.0)), None, "idle");
    assert_eq!(falls_sick(HeapHabit::Exact, |t| cpu((t - 50.0).clamp(0.0, 4.0))), None, "a burst");
    assert_eq!(falls_sick(HeapHabit::Exact, |t| memory(5.0 * (t % 8.0))), None, "a sawtooth");
    assert_eq!(
        falls_sick(HeapHabit::Elastic, |t| memory(5.0 * (t % 40.0))),
        None,
        "a collector's slow sawtooth"
    );
    assert_eq!(
        falls_sick(HeapHabit::Elastic, |t| memory(30.0 * t.min(35.0))),
        None,
        "a heap finding its size"
    );
    assert_eq!(
        falls_sick(HeapHabit::Exact, |t| memory(20.0 * (t - 30.0).clamp(0.0, 5.0))),
        None,
        "a cache that filled"
    );
    assert_eq!(
        falls_sick(HeapHabit::Exact, |t| memory(300.0 * (1.0 - (-t / 15.0).exp()))),
        None,
        "a warm-up"
    );
    assert_eq!(falls_sick(HeapHabit::Exact, |t| memory(32.0 * (1.0 + 2.5 * t).ln())), None, "a long warm-up");
    let mapped_file = |t| Reading { anonymous_bytes: Some(1 << 20), ..memory(t) };
    assert_eq!(falls_sick(HeapHabit::Exact, mapped_file), None, "reading a mapped file");
}

#[test]
fn a_spike_is_half_a_core_and_three_times_what_came_before() {
    let spikes = |earlier: u32, usual: f64, now: f64| {
        let end = f64::from(earlier);
        cpu_spike(WHO, &history(earlier + 1, |t| cpu(usual * t.min(end) + now * (t - end).max(0.0))))
    };
    assert_eq!(spikes(3, 0.125, 0.5).unwrap().detail, "app (pid 7): cpu 50%, from a median of 12%");
    assert!(spikes(2, 0.0, 1.0).or(spikes(9, 0.0, 0.49)).or(spikes(9, 0.4, 1.0)).is_none());
}

#[test]
fn rss_growth_needs_a_rate_and_a_line() {
    let grows = |shape: fn(f64) -> f64| rss_growth(WHO, &history(9, |t| memory(shape(t)))).is_some();
    assert!(grows(|t| 0.05 * t));
    assert!(
        !grows(|t| 0.04 * t) && !grows(|t| 9.0 * (t % 3.0)) && !grows(|t| if t > 4.0 { 99.0 } else { 0.0 })
    );
}

#[test]
fn the_machine_alerts_at_its_thresholds_unless_they_are_off() {
    let mut usage = MachineUsage::default();
    (usage.cpu.usage_percent, usage.memory.usage_percent) = (Some(93.14), Some(99.0));
    (usage.memory.swap_used, usage.memory.swap_total) = (Some(5), Some(10));
    let disk = |mount: &str, used, read_only| Partition {
        mount_point: mount.into(),
        usage_percent: Some(used),
        read_only,
        ..Partition::default()
    };
    usage.disk.partitions =
        vec![disk("/", 90.0, false), disk("/home", 89.9, false), disk("/image", 100.0, true)];
    let alerts = of_machine(&usage, Limits { cpu: 90.0, memory: 0.0, disk: 90.0 });
    let details: Vec<_> = alerts.iter().map(|alert| (alert.rule.as_str(), alert.detail.as_str())).collect();
    let expected = [
        ("cpu_threshold", "cpu 93.1% >= 90%"),
        ("swap_pressure", "swap 50.0% >= 50%"),
        ("disk_fill", "disk / 90.0% >= 90%"),
    ];
    assert_eq!(details, expected);
}
