use std::collections::BTreeSet;
use std::time::Duration;

use monitor_adapters::{EntryPoint, Runtime};
use monitor_model::{Code, Cut, ProfileKind, Signal, Unit, Window};

use crate::stage::{AS_NOBODY, CONTAINED, Running, Stage, eventually, is_at, latest, marked_line, skip};

const PY_SPY: &str = "py-spy";

fn stage() -> Option<Stage> {
    Stage::building("python3 -V")
}

/// Runs `check` on the fault under each Python from 3.8 that is on `PATH`.
fn on_every_python(wrapper: &str, fault: &str, check: impl Fn(&Running)) {
    let Some(stage) = stage().and_then(|stage| stage.allowing(wrapper)) else { return };
    let names = (8..=15).map(|minor| format!("python3.{minor}")).chain(["python3".into()]);
    let real_path = "-c 'import os, sys; print(os.path.realpath(sys.executable))'";
    let pythons: BTreeSet<String> =
        names.filter_map(|name| stage.output(&format!("{name} {real_path}"))).collect();
    for python in pythons {
        check(&stage.start(&format!("{wrapper} {python} worker.py {fault}")));
    }
}

fn start(fault: &str) -> Option<(Running, Stage)> {
    stage().map(|stage| (stage.start(&format!("python3 worker.py {fault}")), stage))
}

#[test]
fn the_busy_line_is_named_by_its_absolute_path_and_sleepers_are_not_counted() {
    on_every_python("", "spin", |app| {
        let profile = app.assert_busy_at("total", PY_SPY);
        assert_eq!((profile.kind, profile.unit), (ProfileKind::Cpu, Unit::Nanoseconds));
        assert!(profile.total_weight() < 1.2 * profile.duration.unwrap().as_nanos() as f64);
        let script = app.process.working_folder().unwrap().join("worker.py");
        assert!(profile.frames().iter().any(|frame| frame.file.as_deref() == script.to_str()));
        assert_eq!(app.touched.list(), ["read its Python stacks from its memory, without stopping it"]);
    });
}

#[test]
fn a_c_extension_that_lets_go_of_the_gil_is_charged_to_its_caller_in_a_container() {
    on_every_python(CONTAINED, "extension", |app| {
        assert_eq!(app.process.inner_pid(), 1);
        app.assert_busy_at("digest", PY_SPY);
    });
}

#[test]
fn a_forked_worker_is_sampled() {
    on_every_python("", "forked", |app| drop(app.assert_busy_at("forked", PY_SPY)));
}

#[test]
fn a_coroutine_is_named() {
    let Some((app, _stage)) = start("event_loop") else { return };
    app.assert_busy_at("handle", PY_SPY);
}

#[test]
fn threads_that_end_within_the_window_keep_their_time() {
    let Some((app, _stage)) = start("short_threads") else { return };
    let before = app.process.refresh().unwrap().cpu_seconds;
    let profile = latest(&app.observe_in(Signal::OnCpu, &Window::of(Duration::from_secs(2)), false)).unwrap();
    let used = app.process.refresh().unwrap().cpu_seconds - before;
    let there = profile.stacks().filter(|(stack, _)| is_at(&profile, *stack, "request"));
    assert!(there.map(|it| it.1).sum::<f64>() / 1e9 > 0.25 * used);
}

#[test]
fn another_users_interpreter_is_read() {
    let Some(stage) = Stage::building("/usr/bin/python3 -V").and_then(|it| it.allowing(AS_NOBODY)) else {
        return;
    };
    stage.start(&format!("{AS_NOBODY} /usr/bin/python3 worker.py spin")).assert_busy_at("total", PY_SPY);
}

#[test]
fn a_deadlock_gives_each_line_and_lock() {
    on_every_python("", "deadlock", |app| {
        for thread in app.stuck(2, false) {
            let place = format!("worker.py:{}) waits for the lock `second`", marked_line("lock_both"));
            assert!(thread.contains("(lock_both) at") && thread.ends_with(&place), "{thread}");
        }
    });
}

#[test]
fn an_rlock_names_its_holder_by_the_id_outside_the_container() {
    on_every_python(CONTAINED, "rlock_deadlock", |app| app.assert_deadlocked_at("lock_both", false));
}

#[test]
fn a_future_and_a_full_queue_are_stuck() {
    on_every_python("", "starved", |app| {
        let waits: BTreeSet<String> =
            app.stuck(2, false).iter().flat_map(|it| Some(it.split_once(" waits for ")?.1.into())).collect();
        assert_eq!(waits, ["room in a full queue".into(), "the result of a Future".into()].into());
    });
}

#[test]
fn waiting_for_a_busy_worker_is_not_being_stuck() {
    let Some((app, _stage)) = start("awaits_work") else { return };
    app.assert_busy_at("total", PY_SPY);
    assert_eq!(app.stuck_now(false), [""; 0]);
}

#[test]
fn no_idle_form_is_stuck() {
    on_every_python("", "parked", |app| assert_eq!(app.stuck_now(false), [""; 0]));
}

#[test]
fn a_cut_or_an_exit_ends_an_endless_capture_with_what_it_has() {
    for exits in [false, true] {
        let Some((app, _stage)) = start("spin") else { return };
        let window = Window::endless();
        let seen = std::thread::scope(|scope| {
            let capture = scope.spawn(|| app.observe_in(Signal::OnCpu, &window, false));
            eventually("it is being read", || app.touched.list().pop());
            let cpu = || app.process.refresh().unwrap().cpu_seconds;
            let before = cpu();
            eventually("it has worked", || (cpu() > before + 0.3).then_some(()));
            if exits {
                app.process.signal(monitor_host::Signal::KILL).unwrap()
            } else {
                window.cut(Cut::Interrupted)
            }
            capture.join().unwrap()
        });
        let profile = latest(&seen).unwrap();
        assert!(profile.stacks().any(|(stack, _)| is_at(&profile, stack, "total")));
    }
}

#[test]
fn the_entry_point_is_a_script_or_a_module_and_never_a_command() {
    let Some(stage) = stage() else { return };
    let entry = |arguments: &str| {
        let app = stage.start(&format!("python3 {arguments} parked"));
        Runtime::of(&app.process).entry_point(&app.process)
    };
    let script = Some(stage.path("worker.py"));
    assert_eq!(entry("-X utf8 worker.py"), EntryPoint { script: script.clone(), name: None });
    assert_eq!(entry("-um worker"), EntryPoint { script, name: Some("worker".into()) });
    assert_eq!(entry("-c 'import worker'"), EntryPoint::default());
}

#[test]
fn an_interpreter_that_is_too_new_is_named_as_the_cause() {
    let Some(stage) = Stage::building("gcc -rdynamic -o python3 future_python.c") else { return };
    let limitation = stage.start("./python3").observe(Signal::Threads, false).refusals.remove(0);
    assert_eq!(limitation.code, Code::Unsupported);
    assert!(limitation.message.contains("Python 3.99 is too new"), "{limitation}");
}

/// A stage with `embedder` and a copy of libpython, and the command that starts it.
fn embedding() -> Option<(Stage, String)> {
    let stage = Stage::building("python3 -V; gcc -g -o embedder embedder.c -ldl")?;
    let ask = |what: &str| {
        stage.output(&format!("python3 -c 'import sysconfig as s; print(s.get_config_var(\"{what}\"))'"))
    };
    let (folder, name, home) = (ask("LIBDIR")?, ask("INSTSONAME")?, ask("prefix")?);
    let copied = stage.output(&format!("cp {folder}/{name} .")).filter(|_| name.contains(".so"));
    copied.or_else(|| skip("python3 has no shared library"))?;
    Some((stage, format!("env PYTHONHOME={home} PYTHONPATH=. ./embedder ./{name}")))
}

#[test]
fn an_embedded_interpreter_is_read_until_its_library_is_replaced() {
    let Some((stage, embedder)) = embedding() else { return };
    let app = stage.start(&format!("{embedder} 'import sys; sys.argv = [0, \"spin\"]; import worker'"));
    app.assert_busy_at("total", PY_SPY);
    stage.output("rm libpython*").unwrap();
    let limitation = app.observe(Signal::Threads, false).refusals.remove(0);
    assert!(limitation.message.contains("was replaced or deleted"), "{limitation}");
}

#[test]
fn a_program_that_is_busy_outside_its_interpreter_goes_to_the_next_profiler() {
    let Some((stage, embedder)) = embedding() else { return };
    let app = stage.start(&embedder);
    let seen = app.observe_in(Signal::OnCpu, &Window::of(Duration::from_secs(4)), true);
    assert_eq!(seen.refusals[0].message, "its busy threads run no Python code");
    assert!(latest(&seen).unwrap().frames().iter().any(|frame| &*frame.function == "main"));
}
