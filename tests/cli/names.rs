//! Finding a service by what its operator knows of it.

use serde_json::{Value, json};

use crate::sandbox::{AS_NOBODY, Sandbox, text};
use crate::workload::Workload;

const SERVER: &str = "import socket, sys, time\nheld = [socket.create_server(('', int(port))) for port in sys.argv[1:]]\n\
                      print('ready', flush=True)\ntime.sleep(600)\n";

/// A name that no other test's process has.
fn unique(word: &str) -> String {
    format!("{word}_{}", std::process::id())
}

fn start(sandbox: &Sandbox, module: &str, command: &str) -> Workload {
    sandbox.program_of(module, &[(&format!("{module}.py"), SERVER)]).start(command)
}

fn found(sandbox: &Sandbox, target: &str) -> Value {
    sandbox.json(&["analyze", target, "--window", "400ms"])["pid"].clone()
}

#[test]
fn a_script_or_a_module_names_its_process_in_every_command() {
    require!("python3");
    let (sandbox, name) = (Sandbox::new(), unique("tally"));
    let (app, file) = (start(&sandbox, &name, &format!("python3 {name}.py")), format!("{name}.py"));
    for target in [&name, &file, &format!("{name}/{file}"), &app.folder.join(&file).display().to_string()] {
        assert_eq!(found(&sandbox, target), app.pid(), "{target}");
    }
    let report = sandbox.json(&["investigate", &file, "-d", "1s"]);
    assert_eq!(report["pid"], app.pid());
    assert!(sandbox.stdout(&["report", report["stash"]["uri"].as_str().unwrap()]).contains("Runs"));
    for listing in [&["ps", &name][..], &["ps", "--all", "--filter", &name]] {
        let row = &sandbox.json(listing)["processes"][0];
        assert_eq!((&row["pid"], &row["script"]), (&json!(app.pid()), &json!(file)), "{listing:?}");
    }
    let tick = sandbox.stdout(&["watch", &name, "--once"]);
    let tick: Value =
        serde_json::from_str(tick.lines().find(|line| line.contains("\"tick\"")).unwrap()).unwrap();
    assert_eq!(tick["watched"], 1);

    drop(app);
    let module = start(&sandbox, &name, &format!("python3 -m {name}"));
    assert_eq!(found(&sandbox, &name), module.pid());
}

#[test]
fn an_argument_that_is_no_script_is_neither_shown_nor_found() {
    require!("python3");
    let (sandbox, name, secret) = (Sandbox::new(), unique("quiet"), unique("hunter"));
    let checkout = sandbox.program_of(&name, &[(&secret, ""), ("run.sh", "echo ready; sleep 600; true")]);
    let app = checkout.start(&format!("sh -c 'sh run.sh {secret}; true' {secret}"));
    let listed = sandbox.json(&["ps", "--all", "-n", "1000"]);
    let mut rows = listed["processes"].as_array().unwrap().iter();
    assert!(rows.any(|row| row["parent"] == app.pid() && row["script"] == "run.sh"), "{listed:#}");
    assert!(!listed.to_string().contains(&secret));
    assert!(sandbox.error(&["investigate", &secret]).contains("no process is named"));
}

#[test]
fn matches_in_one_tree_are_one_service_and_a_supervisors_jobs_are_not() {
    require!("python3");
    let (sandbox, name) = (Sandbox::new(), unique("pool"));
    let both = |before: &str| format!("sh -c '{before} {name}.py | {{ read a; {before} {name}.py; }}'");
    let wrapped = start(&sandbox, &name, &both("python3"));
    // The second is the child of a subshell, and the first of the shell.
    assert_eq!(found(&sandbox, &name), wrapped.pid());
    drop(wrapped);

    let (name, jobs) = (unique("jobs"), "timeout 600 setpriv --pdeathsig KILL python3");
    let both = format!(
        "sh -c 'setpriv --pdeathsig KILL {jobs} {name}.py | {{ read a; setpriv --pdeathsig KILL {jobs} {name}.py; }}'"
    );
    let _supervised = start(&sandbox, &name, &both);
    let message = sandbox.error(&["investigate", &name]);
    assert_eq!(message.matches(&format!("(python3 {name}.py")).count(), 2, "{message}");
}

#[test]
fn a_container_is_found_by_its_port_and_its_name() {
    require!("python3", "unshare", "ip", "hostname");
    require_root!();
    let (sandbox, port) = (Sandbox::new(), monitor_test_support::free_port());
    let contain = |name: &str| {
        let inside = format!(
            "hostname {} && ip link set lo up && exec python3 {name}.py {port}",
            name.replace('_', "-")
        );
        start(&sandbox, name, &format!("unshare --uts --net --pid --fork --mount-proc sh -c '{inside}'"))
    };
    let (name, target) = (unique("shop"), format!(":{port}"));
    let (_shop, container) = (contain(&name), name.replace('_', "-"));
    let report = sandbox.json(&["investigate", &target, "-d", "1s"]);
    assert_eq!(
        (&report["process"]["runtime"], &report["process"]["container"]),
        (&json!("python"), &json!(container))
    );
    assert_eq!(sandbox.json(&["investigate", &container, "-d", "1s"])["pid"], report["pid"]);
    let ports = sandbox.json(&["ports"]);
    let row = ports["ports"].as_array().unwrap().iter().find(|row| row["container"] == container).unwrap();
    assert!(
        row["port"] == target[1..] && row["script"] == format!("{name}.py") && row["network"].is_u64(),
        "{row}"
    );

    let _twin = contain(&unique("twin"));
    let message = sandbox.error(&["investigate", &target]);
    assert!(message.contains(&format!("in {container})")) && message.contains("in twin-"), "{message}");
    let outside = start(&sandbox, "outside", &format!("python3 outside.py {port}"));
    assert_eq!(found(&sandbox, &target), outside.pid());
}

#[test]
fn a_pods_name_finds_its_service_and_not_the_process_that_holds_its_namespaces() {
    require!("python3", "unshare", "nsenter", "hostname");
    require_root!();
    let (sandbox, name) = (Sandbox::new(), unique("pod").replace('_', "-"));
    // As a runtime's own process does, the one that starts a container stays outside it.
    let contain = "unshare --pid --fork";
    let starter = sandbox.program_of("pause", &[("run", "")]).sh("cp /bin/sleep pause").start(&format!(
        "{contain} unshare --uts --net sh -c 'hostname {name}; echo ready; exec ./pause 600'"
    ));
    let pause = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", starter.pid())).unwrap();
    let join = format!("nsenter --uts --net --target {pause}");
    let _service = start(&sandbox, "member", &format!("{contain} {join} python3 member.py 8071"));
    assert_eq!(sandbox.json(&["investigate", &name, "-d", "1s"])["process"]["runtime"], "python");
}

/// The proxy is a stand-in with the name and the arguments of Docker's.
#[test]
fn a_published_port_leads_to_its_container_and_kill_takes_a_name() {
    require!("python3", "unshare", "ip", "setpriv");
    require_root!();
    let sandbox = Sandbox::new();
    sandbox.write("home/inner.py", SERVER);
    sandbox.write(
        "home/proxy.py",
        format!("import sys\nopen('/proc/self/comm', 'w').write('docker-proxy')\ndel sys.argv[2:]\n{SERVER}"),
    );
    let scene = sandbox.write(
        "scene",
        format!(
            r#"for last in 2 3; do
                unshare --net sh -c "ip link set lo up; ip addr add 172.17.0.$last dev lo; exec {AS_NOBODY} /usr/bin/python3 inner.py 8000" >said$last &
            done
            wanted=$!
            python3 proxy.py 8080 -container-ip 172.17.0.3 -container-port 8000 >said &
            until [ "$(cat said* | grep -c ready)" = 3 ]; do sleep 0.05; done
            $MONITOR kill inner.py 2>&1 | grep -c 'matches several services'
            $MONITOR kill :8080 | grep -c "^$wanted .*ended after SIGTERM"
            $MONITOR kill inner.py | grep -c 'ended after SIGTERM'"#
        ),
    );
    let output = sandbox.shell(&format!(
        "timeout -s KILL 90 unshare --pid --net --fork --kill-child --mount-proc sh {scene}"
    ));
    assert_eq!(text(&output.stdout), "1\n1\n1\n", "{}", text(&output.stderr));
}

#[test]
fn kernel_threads_are_listed_only_when_asked_for() {
    let sandbox = Sandbox::new();
    let has_one = |arguments: &[&str]| sandbox.json(arguments)["processes"].to_string().contains("kthreadd");
    // Inside a container there are none to list.
    let is_visible = std::fs::read_to_string("/proc/2/comm").is_ok_and(|name| name == "kthreadd\n");
    for listing in [&["ps", "kthreadd"][..], &["ps", "--all", "--filter", "kthreadd"]] {
        assert_eq!((has_one(listing), has_one(&[listing, &["--kernel"]].concat())), (false, is_visible));
    }
}

#[test]
fn a_name_that_only_resembles_a_process_does_not_find_it() {
    require!("python3", "node", "bash");
    let (sandbox, name) = (Sandbox::new(), unique("payments_worker"));
    let (file, inline, job) = (format!("{name}.py"), format!("{name}.js"), unique("job"));
    let script = format!("exec 2>&1; \"$1\" analyze {job}; true");
    let files =
        [(&*file, SERVER), ("idle.sh", "echo ready; sleep 600; true"), (&*format!("{job}.sh"), &*script)];
    let checkout = || sandbox.program_of(&name, &files);
    checkout().sh(&format!("cp /bin/bash {name}_eu && ln -s . current"));
    let is_missing = |target: &str| sandbox.error(&["analyze", target]).contains("no process is named");

    let long = checkout().start(&format!("./{name}_eu -euo pipefail idle.sh"));
    assert_eq!(found(&sandbox, &format!("{name}_eu")), long.pid());
    assert!(is_missing(&format!("{name}_us")));
    assert_eq!(found(&sandbox, &format!("{}/current/{name}_eu", long.folder.display())), long.pid());
    let shell = checkout().start("bash -euo pipefail idle.sh");
    assert_eq!(found(&sandbox, &format!("{name}/idle.sh")), shell.pid());

    let _node =
        checkout().start(&format!("node -e 'console.log(\"ready\"); setTimeout(() => 0, 6e5)' {inline}"));
    assert!(is_missing(&inline));

    let _app = checkout().start(&format!("python3 {file}"));
    let monitor = env!("CARGO_BIN_EXE_monitor");
    let elsewhere = format!("mkdir other; cd other; touch {file}; {monitor} analyze ./{file}");
    for line in [elsewhere, format!("sh {job}.sh {monitor}")] {
        let output = std::process::Command::new("sh")
            .args(["-c", &line])
            .current_dir(&long.folder)
            .env("HOME", sandbox.home())
            .output()
            .unwrap();
        assert!(text(&[output.stdout, output.stderr].concat()).contains("no process is named"), "{line}");
    }
}
