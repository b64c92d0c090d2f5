//! `monitor top` and the other views that need a terminal, each among the processes of its own pid namespace.

use rustix::process::Signal;

use crate::sandbox::{AS_NOBODY, Sandbox, json_of};
use crate::screen::Screen;

const IDLE: &str = "import socket, time\nheld = b'x' * 90_000_000\nlistener = socket.create_server(('', 8071))\n\
                    print('ready', flush=True)\ntime.sleep(600)\n";

/// A script that starts each of `services` as a job, and then monitor, in namespaces that end with it.
fn among(sandbox: &Sandbox, services: &[&str], arguments: &str) -> String {
    let folder = sandbox.checkout("indexer-c").built().folder;
    sandbox.write(folder.join("idle.py").to_str().unwrap(), IDLE);
    let start = |(index, service)| {
        format!("setsid {service} >said{index} &\nuntil grep -qs ready said{index}; do sleep 0.05; done\n")
    };
    let starts: String = services.iter().enumerate().map(start).collect();
    let script = sandbox
        .write("scene", format!("cd {folder:?}\nip link set lo up\n{starts}$MONITOR {arguments}\nexit"));
    format!("exec unshare --pid --net --fork --kill-child --mount-proc sh {script}")
}

fn top(sandbox: &Sandbox, services: &[&str]) -> Screen {
    sandbox.on_a_terminal(&among(sandbox, services, "top"))
}

#[test]
fn the_sickest_comes_first_and_a_key_names_its_line() {
    require!("unshare", "ip", "gcc", "python3");
    require_root!();
    let sandbox = Sandbox::new();
    let mut screen = top(&sandbox, &["python3 idle.py", "sh -c './app deadlock; true'"]);
    screen.wait_for(&["app (2)", "blocked"]);
    let idle = ["python3 idle.py", "8071", "MiB"];
    assert_eq!(screen.wait_for(&["app (2)"]) + 1, screen.wait_for(&idle));

    screen.press("ss");
    screen.wait_for(&["by memory"]);
    assert_eq!(screen.wait_for(&idle) + 1, screen.wait_for(&["app (2)"]));
    screen.press("/:8071\r");
    screen.wait_until_gone("app (2)");
    screen.wait_for(&idle);
    screen.press("/blocked\rt");
    screen.wait_for(&["└ sh"]);
    screen.wait_for(&["  └ app", "blocked"]);

    screen.press("\r");
    screen.wait_for(&["at indexer.c:"]);
    screen.wait_for(&["▶", "pthread_mutex_lock("]);
    screen.press("r");
    screen.wait_for(&["PID", "SERVICE"]);
    screen.resize(3, 10);
    screen.press("r");
    screen.resize(60, 100);
    screen.wait_for(&["Verdict"]);
    screen.press("qq");
    assert!(screen.finish().success());
    screen.wait_for(&["Issue", "ISS-"]);
    assert_eq!(sandbox.json(&["issues", "list"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_kill_needs_a_yes_and_passes_the_same_protection() {
    require!("unshare", "ip", "gcc", "setpriv");
    require_root!();
    let sandbox = Sandbox::new();
    let theirs = format!("{AS_NOBODY} sh -c 'echo ready; exec sleep 600'");
    let mut screen = top(&sandbox, &["./app deadlock", &theirs]);
    screen.wait_for(&["app"]);
    screen.press("/app\rx");
    screen.wait_for(&["Send SIGTERM to app (pid"]);
    screen.press("y");
    screen.wait_for(&["Refused, and nothing was signalled"]);
    screen.press("/sleep\r");
    screen.wait_for(&["sleep", "%"]);
    screen.press("X");
    screen.wait_for(&["Send SIGKILL to sleep (pid"]);
    screen.press("\rxy");
    screen.wait_for(&["ended after SIGTERM"]);
    screen.wait_for(&["of 2 services"]);
    screen.press("\x03");
    assert!(screen.finish().success());
}

#[test]
fn a_kill_is_for_the_process_that_the_row_is_named_after() {
    require!("unshare", "ip", "gcc", "setpriv");
    require_root!();
    let sandbox = Sandbox::new();
    let wrapped = format!("{AS_NOBODY} sh -c 'echo ready; sleep 600; exec tail -f /dev/null'");
    let mut screen = top(&sandbox, &[&wrapped]);
    screen.wait_for(&["sleep (2)"]);
    screen.press("/sleep\rx");
    screen.wait_for(&["Send SIGTERM to sleep (pid"]);
    screen.press("y");
    screen.wait_for(&["ended after SIGTERM"]);
    screen.press("/tail\r");
    screen.wait_for(&["tail", "%"]);
    screen.press("\x03");
    assert!(screen.finish().success());
}

#[test]
fn the_settings_choose_the_layout_and_the_colours_and_a_name_stays_text() {
    require!("unshare", "ip", "gcc", "python3");
    require_root!();
    for (layout, theme, header, background) in [
        ("dashboard", "auto", 2, vt100::Color::Default),
        ("vertical", "dark", 1, vt100::Color::Idx(234)),
        ("horizontal", "light", 1, vt100::Color::Idx(231)),
        ("minimal", "auto", 0, vt100::Color::Default),
    ] {
        let sandbox = Sandbox::new();
        sandbox.stdout(&["config", "set", "display.layout", layout]);
        sandbox.stdout(&["config", "set", "display.theme", theme]);
        let renamed = r#"sh -c 'printf "\033[2Jx" >/proc/self/comm; echo ready; sleep 600 & wait'"#;
        let mut screen = top(&sandbox, &[renamed]);
        screen.wait_for(&[r"\u{1b}[2Jx", "%"]);
        assert_eq!(screen.wait_for(&["PID", "SERVICE", "SYMPTOM"]), header);
        assert_eq!(screen.lines()[header].contains('│'), layout == "horizontal");
        assert_eq!(screen.parser().screen().cell(15, 0).unwrap().bgcolor(), background);
        screen.press("q");
        assert!(screen.finish().success());
    }
}

#[test]
fn a_signal_puts_the_terminal_back() {
    let sandbox = Sandbox::new();
    let mut screen = sandbox.on_a_terminal("exec $MONITOR top");
    screen.wait_for(&["PID", "SERVICE"]);
    screen.signal(Signal::TERM);
    assert!(screen.finish().success());
}

#[test]
fn with_no_target_the_same_table_is_printed_once() {
    require!("unshare", "ip", "gcc", "python3");
    require_root!();
    let sandbox = Sandbox::new();
    let mut screen =
        sandbox.on_a_terminal(&among(&sandbox, &["python3 idle.py", "./app deadlock"], "investigate"));
    assert!(screen.finish().success());
    screen.wait_for(&["Choose one: monitor investigate"]);
    assert_eq!((screen.wait_for(&["app", "blocked"]), screen.wait_for(&["python3 idle.py", "8071"])), (1, 2));
}

#[test]
fn the_cpu_of_children_that_have_exited_is_their_services() {
    require!("unshare", "ip", "gcc");
    require_root!();
    let sandbox = Sandbox::new();
    let forks = "sh -c 'echo ready; while :; do timeout 0.05 ./app words; done'";
    let listed = json_of(&sandbox.shell(&among(&sandbox, &[forks], "top")));
    let service = &listed["services"][0];
    // The shell itself uses next to none, and no child lasts from one reading to the next.
    assert!(
        service["name"] == "sh" && service["processes"][0]["cpu_percent"].as_f64().unwrap() > 5.0,
        "{listed:#}"
    );
}

#[test]
fn the_watcher_prints_short_lines_on_a_terminal() {
    require!("gcc");
    let sandbox = Sandbox::new();
    sandbox.stdout(&["config", "set", "intervals.sick_for", "1s"]);
    let app = sandbox.start("indexer-c", "./app deadlock");
    let mut screen = sandbox.on_a_terminal(&format!("exec $MONITOR watch {} --investigate", app.pid()));
    screen.wait_for(&["watching  1 process on"]);
    screen.wait_for(&["stays_sick"]);
    screen.wait_for(&["found  app (pid", "blocked in", "indexer.c:", "new ISS-"]);
    screen.press("\x03");
    assert!(screen.finish().success() && !screen.lines().concat().contains("\"type\""));
}
