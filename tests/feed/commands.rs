//! The commands' flags, lines and exit codes.

use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::running::Running;
use crate::sandbox::{self, Sandbox, json_of};
use crate::scene::{Subscription, expect, refused, seqs, wait_until};
use crate::server::{Server, reply};

fn code_and_lines(command: &mut Command) -> (i32, Vec<String>) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), sandbox::text(&output.stdout).lines().map(str::to_owned).collect())
}

fn watch_once(reader: &Subscription, flags: &[&str]) -> (i32, Vec<String>) {
    code_and_lines(reader.command(&["watch", "--once", "--wait", "0"]).args(flags))
}

/// Each line's first two words.
fn openings(lines: &[String]) -> Vec<String> {
    lines.iter().map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn watch_prints_a_batch_and_then_acknowledges_it() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let seq = monitor.publish(json!({"data": {"value": "é".repeat(500)}}));
    let (end, lines) = watch_once(&reader, &[]);
    let fields = "type=test.a subject=- tier=unverified origin=agent actor=agent:owner redelivered=false";
    assert_eq!(lines, [format!("OBS seq={seq} {fields} data={{\"value\":\"{}...", "é".repeat(387))]);
    assert_eq!((end, &reader.page("")["cursor"]), (0, &json!(seq + 1)));
}

#[test]
fn what_could_not_be_printed_is_not_acknowledged() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let seq = monitor.publish(json!({}));
    // Unlike a closed pipe, it stays shut if another test's child has inherited the other end.
    let (out, other_end) = UnixStream::pair().unwrap();
    out.shutdown(Shutdown::Write).unwrap();
    assert!(reader.command(&["watch"]).stdout(OwnedFd::from(out)).status().unwrap().success());
    drop(other_end);
    assert_eq!(seqs(&reader.page("")), [seq]);
}

#[test]
fn without_acks_it_prints_next_and_reads_on() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    _ = [0; 2].map(|_| monitor.publish(json!({})));
    let (_, lines) = watch_once(&reader, &["--no-ack", "--catch-up"]);
    assert_eq!(openings(&lines), ["CATCHUP seq=3", "CATCHUP seq=4", "NEXT 5"]);
    let (_, lines) = watch_once(&reader, &["--no-ack", "--limit", "1"]);
    assert_eq!(openings(&lines), ["OBS seq=3", "NEXT 4"]);
    assert_eq!(reader.page("")["cursor"], 0);
}

#[test]
fn a_publisher_cannot_forge_a_line_or_a_field() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let forged = "x\nRETIRED\r\u{1b}[2J\u{9b}\u{2028}\u{202e}";
    monitor.publish(json!({"subject": forged, "actor": "a tier=src", "data": {forged: forged}}));
    let (_, lines) = watch_once(&reader, &[]);
    let [line] = lines.as_slice() else { panic!("{lines:?}") };
    assert!(line.bytes().all(|byte| matches!(byte, b' '..=b'~')), "{line:?}");
    assert_eq!(line.split_once(" data=").unwrap().0.matches(" tier=").count(), 1);
    let subject = line.split(' ').find_map(|field| field.strip_prefix("subject=")).unwrap();
    assert_eq!(serde_json::from_str::<Value>(subject).unwrap(), forged);
}

#[test]
fn watch_reports_expiry_errors_and_retirement() {
    let server = Server::start();
    let monitor = server.monitor();
    let mut reader = monitor.subscribe("reader");
    server.compact(monitor.publish(json!({})));
    monitor.publish(json!({}));
    assert_eq!(openings(&watch_once(&reader, &[]).1), ["EXPIRED retention_floor=4", "OBS seq=4"]);

    let token = std::mem::replace(&mut reader.token, "wrong".to_owned());
    let (end, lines) = watch_once(&reader, &["--catch-up", "--ack-on-print"]);
    assert!(lines[0].starts_with("CATCHUP-ERROR {") && lines[1].starts_with("ERROR 401 {"), "{lines:?}");
    assert_eq!(end, 1);

    reader.token = token;
    expect(reader.post("retire", json!({})), 200);
    assert_eq!(code_and_lines(&mut reader.command(&["watch"])), (1, vec!["RETIRED".to_owned()]));
}

#[test]
fn watch_outlasts_a_restart_and_ends_on_a_signal() {
    let mut server = Server::start();
    let monitor = server.monitor();
    let watcher = Running::start(&mut monitor.subscribe("reader").command(&["watch"]));
    let (path, owner) = (format!("/monitors/{}", monitor.id), monitor.token);
    server.stop();
    assert!(watcher.line().starts_with("DOWN "));
    server.resume();
    server.post(&format!("{path}/observations"), &owner, json!({"type": "test.a"}));
    assert!(watcher.line().starts_with("UP "));
    assert!(watcher.line().starts_with("OBS seq=3 "));
    wait_until(|| server.get(&format!("{path}/state"), "").body["counters"]["delivered"] == 4);
    assert!(watcher.terminate().success());
}

#[test]
fn publish_and_ack_print_the_reply_and_fail_when_refused() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let (base, token) = (format!("{}/mp/v0/", server.base()), format!("{}\n", monitor.token));
    let publish = |token: &str| {
        let mut command = server.sandbox.command(&["feed", "publish", "--base", &base, "--token", token]);
        command.args([
            "--monitor",
            &monitor.id,
            "--type",
            "test.a",
            "--subject",
            "s",
            "--data",
            r#"{"n": 1}"#,
        ]);
        command
    };
    let event = &json_of(&publish(&token).output().unwrap())["observation"];
    assert_eq!(
        json!([event["tier"], event["origin"], event["subject"], event["data"]["n"]]),
        json!(["measured", "probe", "s", 1])
    );
    // One token in 64 begins with a hyphen.
    let (code, lines) = code_and_lines(&mut publish("-wrong"));
    assert!(code == 1 && lines[0].contains("UNAUTHORIZED"), "{lines:?}");
    assert_eq!(json_of(&reader.command(&["ack", "--cursor", "2"]).output().unwrap())["cursor"], 2);
    let (code, lines) = code_and_lines(&mut reader.command(&["ack", "--cursor", "1"]));
    assert!(code == 1 && lines[0].contains("CURSOR_BACKWARDS"), "{lines:?}");
}

#[test]
fn misuse_exits_2_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    for (arguments, expected) in [
        ("", "Usage"),
        ("dance", "dance"),
        ("watch --base http://127.0.0.1:1", "--token"),
        ("ack --base ftp://127.0.0.1 --token t --subscription s --cursor 1", "--base must be"),
        ("ack --base http://127.0.0.1:1 --token= --subscription s --cursor 1", "the token must be"),
        ("publish --base http://127.0.0.1:1 --token t --monitor m --type a.b --data [1]", "--data"),
        ("subscribe reader --base nowhere", "--base must be"),
        ("serve --port 0 --host 0.0.0.0", "set --registration-token"),
        ("serve --port 0 --host 0.0.0.0 --registration-token=", "not empty"),
        ("serve --port 0 --allow-admin=", "not empty"),
        ("serve --port 0 --max-body 0", "1 or more"),
    ] {
        let output = sandbox.command(&["feed"]).args(arguments.split_whitespace()).output().unwrap();
        let message = sandbox::text(&output.stderr);
        assert!(output.status.code() == Some(2) && message.contains(expected), "{arguments}: {message}");
    }
    assert_eq!(sandbox::files_under(&sandbox.home()).len(), 0);
}

#[test]
fn tokens_from_the_environment_work_and_are_never_shown() {
    let mut sandbox = Sandbox::new();
    for kind in ["TOKEN", "ADMIN_TOKEN", "REGISTRATION_TOKEN"] {
        sandbox.set(&format!("MONITOR_FEED_{kind}"), format!("hush-{kind}"));
    }
    for command in ["serve", "watch", "ack", "lease", "publish"] {
        assert!(!sandbox.stdout(&["feed", command, "--help"]).contains("hush"));
    }
    let server = Server::new(sandbox, None, &["--allow-admin"]);
    assert!(!server.lines.concat().contains("hush"));
    expect(server.get("/admin/snapshot", "hush-ADMIN_TOKEN"), 200);
    refused(server.post("/monitors", "", json!({})), 401, "UNAUTHORIZED");
    expect(server.post("/monitors", "hush-REGISTRATION_TOKEN", json!({})), 201);
}

#[test]
fn serve_keeps_to_its_limits_and_its_port() {
    let server = Server::with(&["--max-body", "500", "--retire-after-mute", "77"]);
    let large = reply(server.send("POST", "/monitors", "", &[], &" ".repeat(501)));
    assert_eq!(refused(large, 413, "TOO_LARGE")["limit_bytes"], 500);
    assert_eq!(server.get("/discover", "").body["limits"]["retire_after_mute_seconds_default"], 77);
    let message = server.sandbox.error(&["feed", "serve", "--port", &server.address.port().to_string()]);
    assert!(message.contains("cannot listen on"), "{message}");
}

#[test]
fn tools_are_listed_as_lines_or_json() {
    let sandbox = Sandbox::new();
    let lines = sandbox.stdout(&["feed", "tools"]);
    assert!(lines.starts_with("monitor_discover     Show"));
    assert_eq!(lines.lines().count(), 13);
    assert_eq!(sandbox.json(&["feed", "tools"])["tools"][12]["inputSchema"]["type"], "object");
}
