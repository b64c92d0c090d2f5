use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::time::Duration;

use monitor_adapters::{EntryPoint, Runtime};
use monitor_model::{Code, Cut, Limitation, Signal, Window};

use crate::stage::{AS_NOBODY, CONTAINED, Running, Stage, eventually, latest, served_by};

const ATTACH: &str = "jvm-attach";
const COMPILE: &str = "javac -J-XX:TieredStopAtLevel=1 -g -d . Shop.java";
const SHOP: &str = "-Xmx256m shop.Shop";

/// A JVM. One that is killed leaves its files behind, so they are removed for it.
struct Jvm(Running, Vec<PathBuf>);

impl Jvm {
    fn start(stage: &Stage, command: &str) -> Self {
        let app = stage.start(command);
        let names = [".java_pid", ".attach_pid"].map(|name| format!("/tmp/{name}{}", app.process.pid()));
        Self(app, names.map(PathBuf::from).into())
    }

    fn socket(&self) -> &PathBuf {
        &self.1[0]
    }

    fn trigger(&self) -> &PathBuf {
        &self.1[1]
    }

    fn was_signalled(&self) -> bool {
        self.0.touched.list().iter().any(|what| what.contains("SIGQUIT"))
    }

    #[track_caller]
    fn refusal(&self) -> Limitation {
        let mut seen = self.0.observe(Signal::Threads, true);
        assert!(latest(&seen).is_none() && !self.was_signalled() && self.0.process.is_alive());
        seen.refusals.remove(0)
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        self.1.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

fn start(fault: &str) -> Option<(Jvm, Stage)> {
    Stage::building(COMPILE).map(|stage| (Jvm::start(&stage, &format!("java {SHOP} {fault}")), stage))
}

#[test]
fn the_busy_line_is_named_and_a_thread_in_accept_is_idle() {
    let Some((jvm, _stage)) = start("tokenize") else { return };
    let profile = jvm.0.assert_busy_at("tokenize", "memory");
    assert!(profile.frames().iter().any(|frame| frame.file.as_deref() == Some("shop/Shop.java")));
    assert!(!profile.frames().iter().any(|frame| &*frame.function == "sun.nio.ch.Net.accept"));
    assert!(!jvm.was_signalled() && latest(&jvm.0.observe(Signal::Threads, true)).is_some());
    assert!(jvm.0.touched.list().iter().any(|what| what.contains("cannot be closed")));
    assert!(!jvm.trigger().exists());
}

#[test]
fn nothing_is_done_to_it_without_attach() {
    let Some((jvm, _stage)) = start("idle") else { return };
    for signal in [Signal::Threads, Signal::LiveHeap] {
        assert_eq!(jvm.0.observe(signal, false).refusals[0].code, Code::AttachRequired);
    }
    assert!(jvm.0.observe(Signal::Generations, false).chunks[0].tenured_bytes.is_some());
    assert!(!jvm.was_signalled() && !jvm.socket().exists());
}

#[test]
fn deadlocks_name_their_holders_and_contention_is_no_hang() {
    let Some(stage) = Stage::building(COMPILE) else { return };
    let start = |fault: &str| Jvm::start(&stage, &format!("java {SHOP} {fault}"));
    for fault in ["monitors", "locks"] {
        start(fault).0.assert_deadlocked_at(fault, true);
    }
    let stuck = start("abandoned").0.stuck(1, true);
    assert!(stuck[0].split_once("held by").unwrap().1.contains("(main)"), "{stuck:?}");
    assert_eq!(start("contend").0.stuck_now(true), [""; 0]);
}

#[test]
fn the_live_heap_grows_with_a_leak_and_not_with_garbage() {
    let Some(stage) = Stage::building(COMPILE) else { return };
    for (fault, leaks) in [("leak", true), ("garbage", false)] {
        let seen = Jvm::start(&stage, &format!("java {SHOP} {fault}")).0.observe(Signal::LiveHeap, true);
        let [first, _, .., last] = seen.counts()[..] else { panic!("{seen:?}") };
        assert_eq!(last.value - first.value > 200_000.0, leaks, "{seen:?}");
        assert_eq!(seen.notes().concat().contains("shop.Shop$Session"), leaks, "{seen:?}");
    }
}

#[test]
fn captures_at_once_all_serve_and_hold_no_setting() {
    let Some(stage) = Stage::building(COMPILE) else { return };
    let jvm = Jvm::start(&stage, &format!("env TOKEN=hush-hush java -Dtoken=hush-hush {SHOP} tokenize"));
    let (app, window) = (&jvm.0, &Window::of(Duration::from_secs(1)));
    std::thread::scope(|scope| {
        for signal in [Signal::Threads, Signal::LiveHeap] {
            scope.spawn(move || {
                let seen = app.observe_in(signal, window, true);
                assert_eq!(served_by(&seen), ATTACH);
                assert!(!format!("{seen:?}").contains("hush-hush"));
            });
        }
    });
}

#[test]
fn a_cut_ends_an_endless_capture_with_what_it_has() {
    let Some((jvm, _stage)) = start("tokenize") else { return };
    let (app, window) = (&jvm.0, Window::endless());
    let seen = std::thread::scope(|scope| {
        let capture = scope.spawn(|| app.observe_in(Signal::Threads, &window, true));
        eventually("it is being dumped", || app.touched.list().into_iter().find(|it| it.contains("dumps")));
        let cpu = || app.process.refresh().unwrap().cpu_seconds;
        let before = cpu();
        eventually("it has worked", || (cpu() > before + 0.5).then_some(()));
        window.cut(Cut::Interrupted);
        capture.join().unwrap()
    });
    let has_threads = seen.chunks.iter().any(|chunk| chunk.timeline.is_some());
    assert!(served_by(&seen) == ATTACH && has_threads, "{seen:?}");
}

#[test]
fn a_jvm_under_xrs_is_never_signalled() {
    let Some(stage) = Stage::building(COMPILE) else { return };
    let jvm = Jvm::start(&stage, &format!("java -Xrs {SHOP} monitors"));
    // It listens from the start, because it cannot be asked to.
    eventually("it listens", || jvm.socket().exists().then_some(()));
    jvm.0.assert_deadlocked_at("monitors", true);
    fs::remove_file(jvm.socket()).unwrap();
    assert!(jvm.refusal().message.contains("-Xrs"));
}

#[test]
fn a_jvm_with_attach_disabled_is_never_signalled_however_that_was_set() {
    let Some(stage) = Stage::building(&format!("{COMPILE}; echo -XX:+DisableAttachMechanism > off")) else {
        return;
    };
    for java in [
        "java -XX:+DisableAttachMechanism",
        "java -XX:-UsePerfData @off",
        "java -XX:-UsePerfData -XX:VMOptionsFile=off",
        "env JAVA_TOOL_OPTIONS=-XX:+DisableAttachMechanism java -XX:-UsePerfData",
    ] {
        let jvm = Jvm::start(&stage, &format!("{java} {SHOP} idle 2>/dev/null"));
        assert!(jvm.refusal().message.contains("DisableAttachMechanism"), "{java}");
    }
    // With the file gone, only its counters still show it.
    let jvm = Jvm::start(&stage, &format!("java @off {SHOP} idle"));
    fs::remove_file(stage.path("off")).unwrap();
    assert!(jvm.refusal().message.contains("DisableAttachMechanism"));
}

#[test]
fn links_and_sockets_that_are_not_its_own_are_left_alone() {
    let Some((jvm, stage)) = start("idle") else { return };
    symlink(stage.path("made"), jvm.trigger()).unwrap();
    assert_eq!(jvm.refusal().code, Code::PortNotOwned);
    assert!(!stage.path("made").exists() && jvm.trigger().is_symlink());
    fs::remove_file(jvm.trigger()).unwrap();

    let elsewhere = UnixListener::bind(stage.path("socket")).unwrap();
    elsewhere.set_nonblocking(true).unwrap();
    symlink(stage.path("socket"), jvm.socket()).unwrap();
    assert_eq!(jvm.refusal().code, Code::PortNotOwned);
    assert!(elsewhere.accept().is_err());
    fs::remove_file(jvm.socket()).unwrap();

    let impostor = UnixListener::bind(jvm.socket()).unwrap();
    assert_eq!(jvm.refusal().code, Code::PortNotOwned);
    assert_eq!(std::io::read_to_string(impostor.accept().unwrap().0).unwrap(), "");
}

#[test]
fn another_users_jvm_is_reached_inside_its_container() {
    let stage = Stage::building(COMPILE).and_then(|it| it.allowing(CONTAINED)?.allowing(AS_NOBODY));
    let Some(stage) = stage else { return };
    // The stage may be under the /tmp that is about to be covered.
    let enter = "mount -t tmpfs none /tmp; cp -r shop /tmp; cd /tmp; ip link set lo up || true";
    let start =
        |fault| stage.start(&format!("{CONTAINED} sh -ec '{enter}; exec {AS_NOBODY} java {SHOP} {fault}'"));
    let app = start("monitors");
    assert_eq!((app.process.inner_pid(), app.process.uid()), (1, Some(65534)));
    app.assert_deadlocked_at("monitors", true);
    assert!(!app.process.proc_path("root/tmp/.attach_pid1").exists());
    start("tokenize").assert_busy_at("tokenize", "memory");
}

#[test]
fn a_runtime_image_with_no_tools_is_enough() {
    let Some(stage) = Stage::building(&format!("{COMPILE}; jlink --add-modules java.base --output jre"))
    else {
        return;
    };
    assert!(!stage.path("jre/bin/jcmd").exists());
    let jvm = Jvm::start(&stage, &format!("jre/bin/java {SHOP} tokenize"));
    jvm.0.assert_busy_at("tokenize", "memory");
    assert!(jvm.0.observe(Signal::LiveHeap, true).counts().len() >= 3);
}

#[test]
fn the_entry_point_is_the_jar_or_the_main_class() {
    let Some(stage) = Stage::building(&format!("{COMPILE}; jar cfe shop.jar shop.Shop shop")) else { return };
    let entry = |arguments: &str| {
        let jvm = Jvm::start(&stage, &format!("java {arguments} idle"));
        Runtime::of(&jvm.0.process).entry_point(&jvm.0.process)
    };
    assert_eq!(entry("-jar shop.jar"), EntryPoint { script: Some(stage.path("shop.jar")), name: None });
    assert_eq!(entry("-cp shop.jar shop.Shop"), EntryPoint { script: None, name: Some("Shop".into()) });
}
