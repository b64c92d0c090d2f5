//! Stacks by stopping threads, and the state in which that leaves them.

use monitor_model::{Code, ProfileKind, Window};
use monitor_sampler::{sample_by_ptrace, thread_stacks};

use crate::profiles::*;
use crate::workshop::{GCC, Running, Workshop, wait_until};

#[track_caller]
fn assert_left_alone(target: &Running) {
    assert!(target.statuses("TracerPid").iter().all(|tracer| tracer == "0"));
    assert!(target.statuses("State").iter().all(|state| !state.starts_with(['t', 'T'])));
}

#[test]
fn only_running_threads_are_counted_and_all_are_left_running_and_untraced() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick crowd 20");
    let sampled = until(|it| it.profile.samples() >= 20, |window| sample_by_ptrace(&target.process, window));
    assert_share(&sampled, 0.95, |stack| has_hot(stack, "checksum") && has(stack, "work_forever"));
    assert_left_alone(&target);
}

#[test]
fn every_signal_arrives_and_the_exit_status_stays_the_parents() {
    let Some(shop) = Workshop::building(GCC) else { return };
    // It exits with 7 on the last of 500 queued signals.
    let mut target = shop.start("./sick signals");
    assert!(sample_by_ptrace(&target.process, &Window::endless()).unwrap().profile.samples() > 0);
    assert_eq!(target.child.wait().unwrap().code(), Some(7));
}

#[test]
fn each_blocked_thread_gives_its_own_line() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick crowd 200");
    wait_until("they are parked", || {
        target.statuses("Name").iter().filter(|name| *name == "parked").count() == 201
    });
    let mut threads = target.process.thread_ids().unwrap();
    threads.sort_unstable();
    let not_the_targets = shop.start("./sick idle");
    let sampled =
        thread_stacks(&target.process, &[&threads[..], &[not_the_targets.process.pid()]].concat()).unwrap();
    let tasks = &sampled.profile.tasks;
    assert_eq!((sampled.profile.kind, sampled.profile.total_weight()), (ProfileKind::Blocked, 202.0));
    assert!(tasks.iter().map(|task| task.id as u32).eq(threads));
    let parked = tasks.iter().filter(|task| task.name.as_deref() == Some("parked"));
    assert!(parked.filter(|task| has_hot(&frames(&sampled, task.stack), "park")).count() >= 195);
    assert_left_alone(&target);
}

#[test]
fn a_stopped_target_gives_its_stack_and_stays_stopped() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick idle");
    target.wait_for_state('S');
    target.stop();
    assert!(sample_by_ptrace(&target.process, &moment()).unwrap().profile.is_empty());
    assert_blames(&thread_stacks(&target.process, &[target.process.pid()]).unwrap(), "park");
    target.wait_for_state('T');
    assert_eq!(target.statuses("TracerPid"), ["0"]);
}

#[test]
fn a_thread_in_uninterruptible_sleep_is_reported_and_let_go() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick uninterruptible");
    wait_until("it sleeps", || target.statuses("State").iter().any(|state| state.starts_with('D')));
    let sampled = thread_stacks(&target.process, &target.process.thread_ids().unwrap()).unwrap();
    assert_eq!(sampled.profile.tasks.len(), 1);
    assert!(
        limitation(&sampled, Code::Timeout).unwrap().contains(&format!("thread {}", target.process.pid()))
    );
    assert_left_alone(&target);
}
