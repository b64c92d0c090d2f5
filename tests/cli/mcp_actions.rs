//! The default tools on real processes.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::mcp::{sleeper, unprivileged};
use crate::sandbox::{MONITOR, Sandbox, files_under, json_of, wait_for};
use crate::workload::NODE;

#[test]
fn four_calls_lead_from_the_machine_to_the_line_and_its_bundle() {
    require!("node");
    let sandbox = Sandbox::new();
    let (workload, mut agent) =
        (sandbox.start("shop-js", &format!("{NODE} server.js render")), sandbox.agent(&[]));
    let (pid, snapshot) = (workload.pid(), agent.call("monitor_snapshot", json!({"compact": true})));
    assert!(snapshot["next"][0].as_str().unwrap().starts_with("monitor_analyze"), "{snapshot}");
    let listed = agent.call("monitor_processes", json!({"limit": 200}));
    let row = listed["processes"].as_array().unwrap().iter().find(|row| row["pid"] == pid).unwrap();
    assert!(row["cpu_percent"].as_f64().unwrap() > 0.0 && listed["reason"] == "top_cpu");
    let analysis = agent.call("monitor_analyze", json!({"pid": pid, "window_seconds": 0}));
    assert_eq!(
        [&analysis["window_seconds"], &analysis["pid"], &analysis["healthy"]],
        [&json!(4), &json!(pid), &json!(false)]
    );
    assert!(analysis["diagnoses"][0]["next_actions"][0].as_str().unwrap().starts_with("monitor_investigate"));
    let report = agent.call("monitor_investigate", json!({"pid": pid, "confirm": true, "run_id": "run-7"}));
    workload.assert_blamed(&report, "cpu", &["renderCatalog"]);
    assert_eq!((&report["investigated"], &report["occurrence"]["run_id"]), (&json!(true), &json!("run-7")));

    let uri = report["stash"]["uri"].as_str().unwrap();
    let mut read = |uri: String| agent.request("resources/read", json!({"uri": uri}));
    assert!(read(uri.into())["result"]["contents"][0]["text"].as_str().unwrap().contains("renderCatalog"));
    assert_eq!(read(format!("{uri}/manifest.json"))["result"]["contents"][0]["mimeType"], "application/json");
    assert!(read(format!("{uri}/profile.data"))["result"]["contents"][0]["blob"].is_string());
    assert_eq!(read(format!("{uri}/../entry.json"))["error"]["code"], -32602);
    for elsewhere in [
        "monitor://incidents/000000000000",
        "monitor://incidents/..",
        report["stash"]["local_path"].as_str().unwrap(),
    ] {
        assert_eq!(read(elsewhere.into())["error"]["code"], -32002);
    }
}

#[test]
fn a_report_fits_sixteen_kilobytes_whatever_the_names() {
    require!("node");
    let sandbox = Sandbox::new();
    let name = |number| format!("f{number}{}", "é".repeat(1500));
    let define = |number| {
        format!("function {}(n) {{ let x = 0; while (n--) x += Math.sin(n); return x; }}\n", name(number))
    };
    let calls: String = (0..30)
        .map(|number| format!("{}({});\n", name(number), if number == 0 { 3e5 } else { 2e4 }))
        .collect();
    let checkout = sandbox.checkout("shop-js");
    let source = format!(
        "{}setInterval(() => {{ {calls} }}, 1); console.log('ready');",
        (0..30).map(define).collect::<String>()
    );
    std::fs::write(checkout.folder.join("long.js"), source).unwrap();
    let workload = checkout.start(&format!("{NODE} long.js"));
    let arguments =
        json!({"pid": workload.pid(), "confirm": true, "no_save": true, "release": "\u{1}".repeat(5000)});
    let report = sandbox.agent(&[]).call("monitor_investigate", arguments);
    assert!(report.to_string().len() <= 16_000 && report["cuts"][0].is_string());
    assert_eq!(
        (report["steps"].as_array().unwrap().len(), &report["finding"]["culprit"]["line"]),
        (7, &json!(1))
    );
    assert_eq!((report.get("stash"), &report["occurrence"]["evidence"]), (None, &json!([])));
}

#[test]
fn kill_says_only_what_it_saw_and_never_escalates() {
    let sandbox = Sandbox::new();
    let (stubborn, mut agent) =
        (unprivileged(&sandbox, "trap \"\" TERM; echo ready; exec sleep 600"), sandbox.agent(&[]));
    let spared = agent.call("monitor_kill", json!({"pid": stubborn.pid(), "confirm": true}));
    assert!(
        spared["killed"] == false
            && spared["outcome"] == "still_running"
            && spared["next_action"].is_string()
    );
    stubborn.assert_running_freely();
    let ended = agent.call("monitor_kill", json!({"pid": stubborn.pid(), "confirm": true, "force": true}));
    assert_eq!(
        [&ended["killed"], &ended["outcome"], &ended["signal"]],
        [&json!(true), &json!("terminated"), &json!("SIGKILL")]
    );
    let dead = agent.error("monitor_analyze", json!({"pid": stubborn.pid()}), "not_found");
    assert_eq!((&dead["healthy"], &dead["diagnoses"]), (&json!(false), &json!([])));
}

#[test]
fn kill_refuses_roots_processes_itself_groups_and_threads() {
    require_root!();
    require!("unshare");
    let sandbox = Sandbox::new();
    // The server is pid 1 of its own namespace, a sleeper of root's is 2, and its first thread is 3.
    let mut command = sandbox.program("unshare");
    command.args([
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-c",
        "sleep 600 & exec \"$0\" mcp serve",
        MONITOR,
    ]);
    let mut agent = Agent::of(command);
    for pid in [1, 2] {
        let reply = agent.call("monitor_kill", json!({"pid": pid, "confirm": true, "force": true}));
        assert_eq!(reply["reason"], monitor_model::KillReport::REFUSAL);
    }
    for pid in [0, -1, 3] {
        assert_eq!(
            agent.error("monitor_kill", json!({"pid": pid, "confirm": true}), "invalid_argument")["killed"],
            false
        );
    }
    assert_eq!(agent.call("monitor_processes", json!({}))["total"], 2);
}

/// An X server of the test's own.
struct Screen(Child);

impl Screen {
    fn for_sandbox(sandbox: &mut Sandbox) -> Self {
        let mut command = Command::new("Xvfb");
        command.args(["-displayfd", "1", "-screen", "0", "320x240x24", "-nolisten", "tcp", "-noreset"]);
        let mut screen = Self(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let number = BufReader::new(screen.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        sandbox.set("DISPLAY", format!(":{number}"));
        screen
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // SIGTERM lets it remove its socket.
        let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
        let _ = self.0.wait();
    }
}

fn assert_plays(video: &Path) {
    let probe = Command::new("ffprobe")
        .args(["-v", "error", "-count_frames", "-show_streams", "-of", "json"])
        .arg(video)
        .output();
    let stream: Value = json_of(&probe.unwrap())["streams"][0].take();
    assert!(stream["width"] == 320 && stream["nb_read_frames"] != "0", "{stream}");
}

#[test]
fn a_recording_is_a_real_video_or_a_refusal() {
    let mut sandbox = Sandbox::new();
    let subject = sleeper(&sandbox);
    let arguments = json!({"pid": subject.pid(), "confirm": true, "duration": 2});
    let refusal = sandbox.agent(&[]).call("monitor_record", arguments.clone());
    assert!(
        refusal["recording"] == false && refusal["refused"] == true && refusal["reason"].is_string(),
        "{refusal}"
    );

    require!("Xvfb", "ffmpeg", "ffprobe");
    let _screen = Screen::for_sandbox(&mut sandbox);
    let mut agent = sandbox.agent(&[]);
    let recording = agent.call("monitor_record", arguments);
    let video = Path::new(recording["bundle_id"].as_str().unwrap());
    assert_plays(video);
    let file = video.metadata().unwrap();
    assert_eq!(
        (&recording["artifact_bytes"], file.permissions().mode() & 0o777),
        (&json!(file.len()), 0o600)
    );

    let report = agent.call(
        "monitor_investigate",
        json!({"pid": subject.pid(), "confirm": true, "duration": 2, "record": true}),
    );
    assert_plays(&Path::new(report["stash"]["local_path"].as_str().unwrap()).join("screen.mp4"));

    let arguments = json!({"pid": subject.pid(), "confirm": true, "duration": 300});
    agent.send("tools/call", json!({"name": "monitor_record", "arguments": arguments}));
    let videos = || files_under(video.parent().unwrap());
    wait_for("the recorder to start", || (videos().len() == 2).then_some(()));
    agent.close_stdin();
    assert!(agent.exit_status().success());
    videos().iter().for_each(|video| assert_plays(video));
}
