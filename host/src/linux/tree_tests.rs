//! The machine's readers on small `/proc` and `/sys` trees, for hardware and limits that a test machine lacks.

use std::fs;
use std::time::Duration;

use monitor_model::{Availability, MachineUsage};
use tempfile::TempDir;

use super::Machine;
use super::container::is_container;
use crate::counters::Interval;
use crate::machine::usage;
use crate::temperature::temperature;

const SERVER: &str = include_str!("../../tests/fixtures/server.tree");
const CONTAINER_V1: &str = include_str!("../../tests/fixtures/container-v1.tree");
const CONTAINER_V2: &str = include_str!("../../tests/fixtures/container-v2.tree");

/// Each file of `tree` is a line `==> path`, and then its text.
fn write(root: &TempDir, tree: &str) {
    for (name, text) in tree.split("==> ").filter_map(|file| file.split_once('\n')) {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

fn planted(tree: &str) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    write(&root, tree);
    root
}

/// The machine over two seconds in which `changes` happen.
fn usage_of(tree: &str, changes: &str) -> MachineUsage {
    let root = planted(tree);
    let mut machine = Machine::at(root.path());
    let before = machine.counters();
    write(&root, changes);
    let mut after = machine.counters();
    after.at = before.at + Duration::from_secs(2);
    usage(&mut machine, Interval { before: &before, after: &after })
}

#[test]
fn waiting_for_a_disk_is_not_cpu_use() {
    let stat = "==> proc/stat\ncpu  1200 0 1050 8050 100 0 0 0 0 0\n\
                cpu0 700 0 500 4000 0 0 0 0 0 0\ncpu1 500 0 550 4050 100 0 0 0 0 0\n";
    let cpu = usage_of(SERVER, stat).cpu;
    assert_eq!((cpu.usage_percent, cpu.per_core_usage), (Some(62.5), vec![100.0, 25.0]));
    assert_eq!((cpu.core_count, cpu.thread_count, cpu.frequency_mhz), (Some(1), Some(2), Some(3400.0)));
}

#[test]
fn a_limit_above_the_machines_memory_is_not_the_total() {
    let memory = usage_of(SERVER, "").memory;
    assert_eq!((memory.total_bytes, memory.usage_percent), (Some(16_384_000_000), Some(25.0)));
    assert_eq!((memory.swap_used, memory.memory_pressure), (Some(1_024_000_000), Some(1.25)));
}

#[test]
fn a_limit_on_monitor_alone_is_not_the_machine() {
    let unit = "==> proc/self/cgroup\n0::/monitor-watch.service\n\
                ==> sys/fs/cgroup/monitor-watch.service/memory.max\n1000\n\
                ==> sys/fs/cgroup/monitor-watch.service/memory.current\n10\n\
                ==> sys/fs/cgroup/monitor-watch.service/cpu.max\n10000 100000\n";
    let first = "==> proc/1/cgroup\n0::/init.scope\n";
    for machine in [SERVER, CONTAINER_V2] {
        let (limited, plain) = (usage_of(&[machine, first, unit].concat(), ""), usage_of(machine, ""));
        assert_eq!((limited.memory, limited.cgroup), (plain.memory, plain.cgroup));
    }
}

#[test]
fn traffic_is_counted_once_and_a_new_device_makes_no_spike() {
    let MachineUsage { network, disk, .. } = usage_of(
        SERVER,
        "==> proc/net/dev\neno1:9000 51 0 0 0 0 0 0 7200 71 0 0 0 0 0 0\n\
         br0: 8000 41 0 0 0 0 0 0 6200 61 0 0 0 0 0 0\neno2: 500000 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n\
         ==> proc/diskstats\n259 0 nvme0n1 11 0 104 4 21 0 208 9\n253 0 dm-0 11 0 104 4 21 0 208 9\n",
    );
    assert_eq!((network.bytes_recv_per_sec, network.bytes_sent_per_sec), (Some(2000), Some(100)));
    assert_eq!((network.bytes_recv, network.packets_sent), (Some(509_000), Some(71)));
    assert_eq!(
        (disk.read_per_sec, disk.write_per_sec, disk.read_bytes),
        (Some(1024), Some(2048), Some(53_248))
    );
}

#[test]
fn version_2_limits_are_what_is_measured_against() {
    let MachineUsage { cpu, memory, cgroup, network, .. } =
        usage_of(CONTAINER_V2, "==> sys/fs/cgroup/cpu.stat\nusage_usec 4900000\n");
    assert_eq!((cpu.usage_percent, cgroup.cpu_quota_cores), (Some(90.0), Some(0.5)));
    assert!(cpu.metric_states.get("usage_percent").unwrap().reason.as_ref().unwrap().contains("quota"));
    let sizes = [memory.total_bytes, memory.used_bytes, memory.available_bytes, memory.free_bytes];
    assert_eq!(sizes, [1_000_000, 750_000, 250_000, 100_000].map(Some));
    assert_eq!((memory.swap_total, memory.swap_used), (Some(500_000), Some(100_000)));
    assert_eq!((memory.usage_percent, memory.memory_pressure), (Some(75.0), Some(12.5)));
    assert_eq!(
        (network.bytes_sent, cpu.frequency_mhz, cpu.load_avg_15),
        (Some(7000), Some(2600.0), Some(0.3))
    );
}

#[test]
fn version_1_limits_count_only_as_far_as_the_machine_reaches() {
    let MachineUsage { cpu, memory, .. } =
        usage_of(CONTAINER_V1, "==> sys/fs/cgroup/cpu,cpuacct/cpuacct.usage\n4000000000\n");
    assert_eq!(cpu.usage_percent, Some(75.0));
    assert_eq!((memory.usage_percent, memory.available_bytes), (Some(25.0), Some(204_800)));
    assert_eq!((memory.swap_total, memory.swap_used), (Some(1_000_000), Some(50_000)));
    assert_eq!(memory.metric_states.get("memory_pressure").unwrap().state, Availability::Unsupported);
}

#[test]
fn only_file_systems_that_hold_data_are_listed_and_each_once() {
    let partitions = usage_of(CONTAINER_V2, "").disk.partitions;
    let listed: Vec<_> = partitions
        .iter()
        .map(|one| {
            (one.mount_point.as_str(), one.filesystem.as_str(), one.read_only, one.total_bytes.is_some())
        })
        .collect();
    let expected =
        [("/", "overlay", false, true), ("/gone", "nfs4", false, false), ("/my data", "ext4", true, true)];
    assert_eq!(listed, expected);
    assert_eq!(partitions[1].state.state, Availability::Unavailable);
}

#[test]
fn with_nothing_to_read_each_value_is_left_out_with_its_reason() {
    let json = serde_json::to_value(usage_of("", "")).unwrap();
    for group in ["cpu", "memory", "network", "disk"] {
        let values = json[group].as_object().unwrap().values();
        assert_eq!(values.filter(|value| value.is_number()).count(), 0, "{}", json[group]);
        let states = json[group]["metric_states"].as_object().unwrap();
        assert!(states.len() >= 5, "{group}");
        assert!(
            states.values().all(|one| one["state"] != "observed" && one["reason"].is_string()),
            "{group}"
        );
    }
}

#[test]
fn what_is_no_amount_is_left_out() {
    for word in ["nan", "inf", "-1"] {
        let changes = format!("==> proc/loadavg\n{word} 1 1\n==> proc/pressure/memory\nsome avg10={word}\n");
        let MachineUsage { cpu, memory, .. } = usage_of(SERVER, &changes);
        assert_eq!((cpu.load_avg_1, memory.memory_pressure), (None, None));
    }
}

#[test]
fn sensors_are_read_from_chips_then_zones_and_never_estimated() {
    let read = |tree| temperature(Machine::at(planted(tree).path()).sensors());
    let server = read(SERVER);
    assert_eq!([server.cpu_package, server.cpu_cores, server.gpu], [61.5, 58.3, 44.0].map(Some));
    assert_eq!(
        (server.fan_rpm, server.fan_mode.as_deref(), &*server.source),
        (Some(1180), Some("auto"), "hwmon")
    );
    let board = read(CONTAINER_V1);
    assert_eq!((board.cpu_package, board.gpu, &*board.source), (Some(48.3), None, "thermal"));
    let none = read(CONTAINER_V2);
    assert_eq!((none.available, none.cpu_package, &*none.source), (false, None, "none"));
}

#[test]
fn the_machine_says_what_it_is() {
    let root = planted(CONTAINER_V2);
    let machine = Machine::at(root.path());
    assert_eq!((machine.uptime_seconds(), machine.boot_second()), (Ok(5025), Ok(1_750_000_000)));
    assert_eq!(machine.distribution(), "alpine");
}

#[test]
fn a_container_is_known_by_a_marker_its_group_or_its_pid_namespace() {
    let judge = |tree: &str, namespace: &str| {
        let root = planted(tree);
        std::os::unix::fs::symlink(namespace, root.path().join("proc/self/ns/pid")).unwrap();
        is_container(root.path())
    };
    let (first, other) = ("pid:[4026531836]", "pid:[4026532301]");
    let with = |tree: &str, more: &str| format!("{tree}==> proc/self/ns/net\n{more}");
    assert!(!judge(&with(SERVER, ""), first));
    assert!(judge(&with(SERVER, ""), other));
    assert!(judge(&with(CONTAINER_V1, ""), first));
    assert!(judge(&with(CONTAINER_V2, ""), first));
    assert!(!judge(
        &with(SERVER, "==> proc/sys/kernel/osrelease\n5.15.153.1-microsoft-standard-WSL2\n"),
        other
    ));
}
