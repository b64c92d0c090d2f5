use monitor_model::{Profile, ProfileKind, Task};

use crate::samples::{GO_DEBUG1, GO_DEBUG2, JDK17};
use crate::stacks::{frame, listed, path, read};

const JDK8: &str = include_str!("../recorded/jdk8-jstack.txt");
const JDK25: &str = include_str!("../recorded/jdk25-jstack.txt");

fn thread<'a>(profile: &'a Profile, name: &str) -> &'a Task {
    profile.tasks.iter().find(|task| task.name.as_deref() == Some(name)).unwrap()
}

fn holder<'a>(profile: &'a Profile, name: &str) -> Option<&'a str> {
    let id = thread(profile, name).held_by?;
    profile.tasks.iter().find(|task| task.id == id).unwrap().name.as_deref()
}

#[test]
fn grouped_goroutines_weigh_their_count() {
    let profile = read(GO_DEBUG1);
    assert!(listed(&profile).contains(&"main.(*pool).wait@./main.go:12 3".into()));
    assert_eq!((profile.kind, profile.samples()), (ProfileKind::Tasks, 4));
}

#[test]
fn a_goroutine_is_a_task_whose_outermost_frame_started_it() {
    let profile = read(GO_DEBUG2);
    let waiting: Vec<&Task> = profile.tasks.iter().filter(|task| task.state == "chan receive").collect();
    assert_eq!(waiting.iter().map(|task| task.id).collect::<Vec<_>>(), [21, 22, 23]);
    assert_eq!(
        path(&profile, waiting[0].stack),
        "created by main.main@./main.go:17;main.(*pool).wait@./main.go:12"
    );
}

#[test]
fn sigquit_output_keeps_inlined_frames_and_skips_registers() {
    let profile = read(include_str!("../recorded/go-sigquit.txt"));
    assert_eq!((profile.tasks.len(), frame(&profile, "runtime.mPark").line), (12, Some(1967)));
    assert!(profile.frames().iter().all(|frame| frame.file.is_some()));
}

#[test]
fn a_panic_is_found_in_a_log() {
    let profile = read(
        "{\"level\":\"info\"}\npanic: boom\n\ngoroutine 9 [select, 5 minutes, locked to thread]:\n\
         main.run[...]({0x1, 0x2})\n\tC:/my app/main.go:4 +0x1c\n...12 frames elided...\nmain.main()\n\tC:/my app/main.go:9 +0x1\n\
         [originating from goroutine 1]:\nmain.other(...)\n\t/a.go:1 +0x1\nexit status 2",
    );
    assert_eq!(listed(&profile), ["main.main@C:/my app/main.go:9;main.run[...]@C:/my app/main.go:4 1"]);
    assert_eq!((profile.kind, &*profile.tasks[0].state), (ProfileKind::Crash, "panic: boom"));
}

#[test]
fn java_frames_name_their_folder_and_module() {
    let profile = read(JDK17);
    let expected = "java.lang.Thread.run@java/lang/Thread.java:840;bank.Bank$$Lambda.run;\
                    bank.Bank.lambda$main$0@bank/Bank.java:11;bank.Bank.transfer@bank/Bank.java:9";
    assert_eq!(path(&profile, thread(&profile, "pay").stack), expected);
    assert_eq!(frame(&profile, "java.lang.Thread.sleep").module.as_deref(), Some("java.base"));
    assert_eq!((profile.kind, profile.samples()), (ProfileKind::Blocked, 8));
}

#[test]
fn java_threads_name_the_holder_of_what_they_wait_for() {
    let profile = read(JDK17);
    let pay = thread(&profile, "pay");
    assert_eq!((pay.id, &*pay.state), (0x255b, "BLOCKED"));
    assert_eq!(pay.waits_for.as_deref(), Some("java.lang.Object <0x000000069ec19720>"));
    let holders = ["pay", "re\"fund", "audit", "listener"].map(|name| holder(&profile, name));
    assert_eq!(holders, [Some("re\"fund"), Some("pay"), Some("main"), None]);
}

#[test]
fn old_and_new_jdks_name_holders_without_the_list_of_synchronizers() {
    for dump in [JDK8, JDK25] {
        let profile = read(dump);
        let holders = ["left", "right", "notified"].map(|name| holder(&profile, name));
        assert_eq!(holders, [Some("right"), Some("left"), Some("main")]);
    }
}

#[test]
fn a_thread_in_object_wait_does_not_hold_its_monitor() {
    let wants_the_bell =
        JDK17.replace("waiting to lock <0x000000069ec19720>", "waiting to lock <0x000000069ec19730>");
    assert_eq!(holder(&read(wants_the_bell), "pay"), None);
}

#[test]
fn a_virtual_threads_frames_sit_on_its_carriers() {
    let profile = read(JDK25);
    let stack = path(&profile, thread(&profile, "ForkJoinPool-1-worker-1").stack);
    assert!(stack.starts_with("java.util.concurrent.ForkJoinWorkerThread.run"), "{stack}");
    assert!(stack.ends_with("bank.Locks.spin@bank/Locks.java:10"), "{stack}");
}

#[test]
fn several_dumps_add_their_weights_and_keep_the_latest_tasks() {
    let profile = read(format!("0\n{JDK17}{}", JDK17.replace("Bank.java:9", "Bank.java:7")));
    assert_eq!((profile.samples(), profile.tasks.len()), (16, 16));
    assert!(path(&profile, thread(&profile, "pay").stack).ends_with(":7"));

    let profile = read(format!("{GO_DEBUG2}\n{}", GO_DEBUG2.replace("chan receive", "select")));
    assert_eq!((profile.samples(), profile.tasks.len(), &*profile.tasks[1].state), (8, 4, "select"));
}
