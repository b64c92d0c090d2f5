//! What threads wait for, and which descriptors pile up.

use std::net::TcpListener;

use monitor_host::{Meter, Process};
use monitor_model::{DescriptorGroup, ThreadState, Wait};

use crate::stage::{OWN_PIDS, Stage, wait_until};

fn expect_waits(stage: &Stage, process: &Process) {
    let (began, (mut meter, mut measured)) = (std::time::Instant::now(), Meter::start(process, 0.0));
    wait_until("all four threads are still", || {
        meter.read(&mut measured, began.elapsed().as_secs_f64());
        meter.look_at_threads(&mut measured);
        let is_still =
            |one: &ThreadState| one.still_seconds > 0.0 && !matches!(one.wait, Wait::Nothing | Wait::Disk);
        measured.threads.len() == 4 && measured.threads.iter().all(is_still)
    });
    let named = |name: &str| measured.threads.iter().find(|thread| thread.name == name).unwrap();
    assert_eq!(named("subject").wait, Wait::Event);
    assert_eq!(named("waiter").wait, Wait::Mutex { owner: process.pid() });
    assert_eq!(named("joiner").wait, Wait::Join { thread: named("waiter").id });
    assert_eq!(named("locker").wait, Wait::FileLock { path: stage.path("subject.c").display().to_string() });
}

#[test]
fn a_mutex_a_join_and_a_file_lock_name_what_they_wait_for() {
    let Some(stage) = Stage::new() else { return };
    let target = stage.start("./subject waits subject.c");
    expect_waits(&stage, &target.process());
}

#[test]
fn threads_in_a_container_are_named_by_their_ids_outside_it() {
    let Some(stage) = Stage::as_root() else { return };
    let wrapper = stage.start(&format!("{OWN_PIDS} ./subject waits subject.c"));
    expect_waits(&stage, &wrapper.wrapped());
}

#[test]
fn leaked_descriptors_are_grouped_by_file_and_by_peer() {
    let Some(stage) = Stage::new() else { return };
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let peer = server.local_addr().unwrap();
    let mut target = stage.start(&format!("./subject leak subject.c {}", peer.port()));
    (0..2).for_each(|_| target.prompt());
    let (mut meter, mut measured) = Meter::start(&target.process(), 0.0);
    (0..10).for_each(|_| target.prompt());
    assert!(meter.read(&mut measured, 1.0));
    meter.look_around(&mut measured);
    let counts: Vec<_> = measured.readings.iter().map(|reading| reading.descriptors.unwrap()).collect();
    assert_eq!(counts[1] - counts[0], 20);
    let leaks =
        [stage.path("subject.c").display().to_string(), format!("TCP connections to {peer}, in ESTABLISHED")];
    assert_eq!(measured.descriptors[..2], leaks.map(|what| DescriptorGroup { what, before: 2, after: 12 }));
}
