use std::time::Duration;

use monitor_host::{ProcessError, process_details, process_details_of, process_rows};
use monitor_model::{Cut, Window};

use crate::stage::{NOBODY, Stage, wait_until};

const INTERVAL: Duration = Duration::from_millis(400);

#[test]
fn the_first_call_measures_cpu_and_lists_every_user() {
    let Some(stage) = Stage::as_root() else { return };
    let busy = stage.start("./subject spin");
    let idle = stage.start("setpriv --reuid=424242 --regid=424242 --clear-groups ./subject");
    wait_until("it rests", || idle.process().summary().state == 'S');
    let rows = process_rows(INTERVAL, &Window::endless());
    let [busy, idle, me] = [busy.pid(), idle.pid(), std::process::id()]
        .map(|pid| rows.iter().find(|row| row.pid == pid).unwrap());
    assert!(busy.cpu_percent > Some(0.0) && idle.cpu_percent == Some(0.0), "{busy:?} {idle:?}");
    assert_eq!((busy.user.as_deref(), busy.is_system, &*busy.status), (Some("root"), true, "running"));
    assert_eq!((idle.user.as_deref(), idle.is_system, idle.parent), (Some("424242"), false, me.pid));
    assert!(me.is_protected && !idle.is_protected && idle.memory > Some(0) && idle.io_read_bytes.is_some());
    assert!(rows.is_sorted_by(|a, b| a.cpu_percent >= b.cpu_percent));
}

#[test]
fn cpu_that_was_not_measured_is_left_out() {
    let cut = Window::endless();
    cut.cut(Cut::Interrupted);
    for rows in [process_rows(Duration::ZERO, &Window::endless()), process_rows(Duration::MAX, &cut)] {
        let me = rows.iter().find(|row| row.pid == std::process::id()).unwrap();
        assert!(me.cpu_percent.is_none() && me.metric_states.get("cpu_percent").unwrap().reason.is_some());
    }
}

#[test]
fn arguments_can_be_searched_and_are_never_written() {
    let Some(stage) = Stage::new() else { return };
    stage.run("cp subject 'my subject'");
    let plain = stage.start("'./my subject' rest --token=swordfish");
    let titled = stage.start("bash -c 'exec -a \"worker --token=swordfish\" ./subject'");
    let all = process_details(Duration::ZERO, &Window::endless());
    for (subject, program, file) in [(plain, "./my subject", "my subject"), (titled, "worker", "subject")] {
        let details = all.iter().find(|details| details.pid == subject.pid()).unwrap();
        assert_eq!((&*details.cmd, details.exe.as_ref()), (program, stage.path(file).as_path()));
        assert_eq!(stage.path(""), std::path::Path::new(&details.cwd));
        assert!(
            details.command_line.expose().contains("--token=swordfish") && details.descriptors >= Some(3)
        );
        assert!(!format!("{details:?} {}", serde_json::json!(details)).contains("swordfish"));
    }
}

#[test]
fn details_tell_the_real_user_from_the_effective_one_and_show_zombies() {
    let Some(stage) = Stage::as_root() else { return };
    let of = |pid| process_details_of(pid, Duration::ZERO, &Window::endless());
    let raised = stage.start("setpriv --ruid=65534 ./subject");
    let details = of(raised.pid()).unwrap();
    assert_eq!((&*details.user, details.uid, details.effective_uid), ("65534", Some(65534), Some(0)));
    let parent = stage.start(&format!("{NOBODY} ./subject zombie"));
    let zombie = of(parent.said).unwrap();
    assert_eq!(
        (&*zombie.state, zombie.is_zombie, &*zombie.exe, zombie.ppid),
        ("Zombie", true, "?", Some(parent.pid()))
    );
    assert!(matches!(of(0), Err(ProcessError::NotFound(0))));
}
