//! Stacks without perf events, and the state in which taking them leaves a target.

use monitor_model::{ProfileKind, Window};
use monitor_sampler::Method;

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
    let sampled =
        until(|it| it.profile.samples() >= 20, |window| sample(&target.process, Method::Ptrace, window));
    assert_share(&sampled, 0.95, |stack| has_hot(stack, "checksum") && has(stack, "work_forever"));
    assert_left_alone(&target);
}

#[test]
fn every_signal_arrives_and_the_exit_status_stays_the_parents() {
    let Some(shop) = Workshop::building(GCC) else { return };
    // It exits with 7 on the last of 500 queued signals.
    let mut target = shop.start("./sick signals");
    assert!(sample(&target.process, Method::Ptrace, &Window::endless()).unwrap().profile.samples() > 0);
    assert_eq!(target.child.wait().unwrap().code(), Some(7));
}

#[test]
fn each_blocked_thread_gives_its_own_line() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick crowd 200");
    wait_until("they are parked", || {
        target.statuses("Name").iter().filter(|name| *name == "parked").count() == 201
    });
    let sampled = waiting_stacks(&target.process).unwrap();
    let tasks = &sampled.profile.tasks;
    assert_eq!(sampled.profile.kind, ProfileKind::Blocked);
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
    assert!(sample(&target.process, Method::Ptrace, &moment()).unwrap().profile.is_empty());
    assert_blames(&waiting_stacks(&target.process).unwrap(), "park");
    target.wait_for_state('T');
    assert_eq!(target.statuses("TracerPid"), ["0"]);
}

#[test]
fn a_thread_in_uninterruptible_sleep_gives_its_stack() {
    let Some(shop) = Workshop::building(GCC) else { return };
    let target = shop.start("./sick uninterruptible");
    wait_until("it sleeps", || target.statuses("State").iter().any(|state| state.starts_with('D')));
    let tasks = waiting_stacks(&target.process).unwrap().profile.tasks;
    assert_eq!(tasks.len(), target.process.thread_ids().unwrap().len());
    assert_left_alone(&target);
}

#[test]
fn a_thread_that_keeps_entering_epoll_wait_never_sees_it_fail() {
    let source = "#include <stdio.h>\n#include <sys/epoll.h>\n\
        int main(void) { struct epoll_event event; int set = epoll_create1(0); puts(\"ready\"); fflush(stdout);\n\
        for (;;) { for (volatile int i = 0; i < 9000; i++); if (epoll_wait(set, &event, 1, 1) < 0) return 1; } }";
    let Some(shop) =
        Workshop::building(&format!("cat > poller.c <<'END'\n{source}\nEND\ngcc -O2 -o poller poller.c"))
    else {
        return;
    };
    let target = shop.start("./poller");
    sample(&target.process, Method::Ptrace, &Window::of(std::time::Duration::from_secs(4))).unwrap();
    assert!(target.process.is_alive());
}
