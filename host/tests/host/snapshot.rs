use std::time::Duration;

use monitor_host::{MachineMeter, SnapshotOptions, descendants, list_processes, snapshot};
use monitor_model::{Availability, Cut, Snapshot, Window};

use crate::stage::Stage;

fn over(interval: Duration, run: &Window) -> Snapshot {
    snapshot(&SnapshotOptions { interval, temperature_source: false }, run)
}

#[test]
fn a_snapshot_sees_a_busy_process_and_survives_json() {
    let Some(stage) = Stage::new() else { return };
    let busy = stage.start("./subject spin");
    let full = over(Duration::from_millis(500), &Window::endless());
    assert!(full.capture.state.is_observed() && full.capture.interval_ms >= 500, "{:?}", full.capture);
    assert!(full.cpu.usage_percent > Some(0.0) && full.cpu.history.len() == 2, "{:?}", full.cpu);
    assert!(full.memory.used_bytes > Some(0) && full.memory.used_bytes <= full.memory.total_bytes);
    assert!(full.disk.partitions.iter().any(|one| one.mount_point == "/" && one.total_bytes > Some(0)));
    assert!(full.processes.iter().any(|row| row.pid == busy.pid() && row.cpu_percent > Some(0.0)));
    assert!(full.capabilities.get("temperature").unwrap().reason.as_ref().unwrap().contains("turned off"));
    assert_eq!(serde_json::from_str::<Snapshot>(&serde_json::to_string(&full).unwrap()).unwrap(), full);
}

#[test]
fn without_an_interval_rates_are_left_out_and_levels_are_not() {
    let cut = Window::endless();
    cut.cut(Cut::Interrupted);
    let instant = over(Duration::ZERO, &Window::endless());
    assert_eq!((instant.cpu.usage_percent, instant.network.bytes_recv_per_sec), (None, None));
    assert!(instant.processes.iter().all(|row| row.cpu_percent.is_none()));
    for full in [instant, over(Duration::from_secs(3600), &cut)] {
        assert!(full.capture.state.state == Availability::Unavailable && full.memory.total_bytes.is_some());
    }
}

/// The second run must also be able to exit while the server still holds its request.
#[test]
fn a_dead_mount_costs_one_waiter_and_hides_no_other_file_system() {
    let Some(stage) = Stage::as_root().and_then(|stage| stage.needing("test -w /dev/fuse")) else { return };
    if !stage.is_second_run() {
        stage.run("mkdir dead");
        let server = stage.start("unshare --mount ./subject dead-mount dead");
        return stage.run_again_under(&format!("nsenter --mount --target {}", server.pid()));
    }
    let mut meter = MachineMeter::new();
    let first = over(Duration::ZERO, &Window::endless()).disk;
    for disk in std::iter::once(first).chain((0..20).map(|_| meter.tick().disk)) {
        let dead = disk.partitions.iter().find(|one| one.filesystem == "fuse.dead").unwrap();
        assert!(dead.total_bytes.is_none() && dead.state.reason.as_ref().unwrap().contains("no answer"));
        assert!(disk.partitions.iter().any(|one| one.mount_point == "/" && one.total_bytes.is_some()));
    }
    assert_eq!(descendants(std::process::id(), &list_processes()).len(), 1);
    let me = monitor_host::Process::open(std::process::id()).unwrap();
    crate::stage::wait_until("only the waiter is left", || me.thread_ids().unwrap().len() <= 3);
}
