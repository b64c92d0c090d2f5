//! The lines of `watch`, `publish`, `ack` and `tools`.

use std::io::{self, BufRead, BufReader};
use std::thread;

use monitor_feed::{
    Cancel, Client, Error, Publication, WatchEnd, WatchOptions, ack, publish, watch, write_tools,
};
use serde_json::{Value, json};

use crate::scene::{Subscription, expect, seqs, wait_until};
use crate::server::Server;

fn watch_once(
    server: &Server,
    reader: &Subscription,
    configure: impl FnOnce(&mut WatchOptions),
) -> (WatchEnd, Vec<String>) {
    let mut options = WatchOptions::new(&reader.id);
    (options.once, options.wait) = (true, 0);
    configure(&mut options);
    let mut out = Vec::new();
    let end = watch(&Client::new(&server.base(), &reader.token).unwrap(), &options, &mut out, &Cancel::new());
    (end.unwrap(), String::from_utf8(out).unwrap().lines().map(str::to_owned).collect())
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
    let (end, lines) = watch_once(&server, &reader, |_| {});
    let fields = "type=test.a subject=- tier=unverified origin=agent actor=agent:owner redelivered=false";
    assert_eq!(lines, [format!("OBS seq={seq} {fields} data={{\"value\":\"{}...", "é".repeat(387))]);
    assert_eq!((end, &reader.page("")["cursor"]), (WatchEnd::Done, &json!(seq + 1)));
}

#[test]
fn what_could_not_be_printed_is_not_acknowledged() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let seq = monitor.publish(json!({}));
    let client = Client::new(&server.base(), &reader.token).unwrap();
    let mut full: &mut [u8] = &mut [0; 10];
    assert!(matches!(
        watch(&client, &WatchOptions::new(&reader.id), &mut full, &Cancel::new()),
        Err(Error::Output(_))
    ));
    assert_eq!(seqs(&reader.page("")), [seq]);
}

#[test]
fn without_acks_it_prints_next_and_reads_on() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    _ = [0; 2].map(|_| monitor.publish(json!({})));
    let (_, lines) =
        watch_once(&server, &reader, |options| (options.no_ack, options.catch_up) = (true, true));
    assert_eq!(openings(&lines), ["CATCHUP seq=3", "CATCHUP seq=4", "NEXT 5"]);
    let (_, lines) = watch_once(&server, &reader, |options| (options.no_ack, options.limit) = (true, 1));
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
    let (_, lines) = watch_once(&server, &reader, |_| {});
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
    assert_eq!(openings(&watch_once(&server, &reader, |_| {}).1), ["EXPIRED retention_floor=4", "OBS seq=4"]);

    let token = std::mem::replace(&mut reader.token, "wrong".to_owned());
    let (end, lines) = watch_once(&server, &reader, |options| options.catch_up = true);
    assert!(lines[0].starts_with("CATCHUP-ERROR {") && lines[1].starts_with("ERROR 401 {"), "{lines:?}");
    assert_eq!(end, WatchEnd::Failed);

    reader.token = token;
    expect(reader.post("retire", json!({})), 200);
    assert_eq!(
        watch_once(&server, &reader, |it| it.once = false),
        (WatchEnd::Retired, vec!["RETIRED".to_owned()])
    );
}

#[test]
fn watch_outlasts_a_restart_and_ends_when_cancelled() {
    let mut server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let (client, options) =
        (Client::new(&server.base(), &reader.token).unwrap(), WatchOptions::new(&reader.id));
    let (path, owner) = (format!("/monitors/{}", monitor.id), monitor.token);
    let ((output, mut out), cancel) = (io::pipe().unwrap(), Cancel::new());
    let theirs = cancel.clone();
    let watcher = thread::spawn(move || watch(&client, &options, &mut out, &theirs).unwrap());
    let mut lines =
        BufReader::new(output).lines().map(Result::unwrap).filter(|line| !line.starts_with("HEAD "));

    server.stop();
    assert!(lines.next().unwrap().starts_with("DOWN "));
    server.resume();
    server.post(&format!("{path}/observations"), &owner, json!({"type": "test.a"}));
    assert!(lines.next().unwrap().starts_with("UP "));
    assert!(lines.next().unwrap().starts_with("OBS seq=3 "));
    wait_until(|| server.get(&format!("{path}/state"), "").body["counters"]["delivered"] == 4);
    cancel.cancel();
    assert_eq!((watcher.join().unwrap(), lines.next()), (WatchEnd::Cancelled, None));
}

#[test]
fn publish_and_ack_print_the_reply() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let mut out = Vec::new();
    let owner = Client::new(&format!("{}/mp/v0/", server.base()), &format!("{}\n", monitor.token)).unwrap();
    let published = publish(&owner, &Publication::new(&monitor.id, "test.a"), &mut out).unwrap().body;
    assert_eq!(
        json!([published["observation"]["tier"], published["observation"]["origin"]]),
        json!(["measured", "probe"])
    );
    let refusal = ack(&owner, &reader.id, 2, &mut out).unwrap();
    assert!(refusal.is_error());
    assert_eq!(String::from_utf8(out).unwrap(), format!("{published}\n{}\n", refusal.body));
    assert_eq!(
        ack(&Client::new(&server.base(), &reader.token).unwrap(), &reader.id, 2, &mut io::sink())
            .unwrap()
            .body["cursor"],
        2
    );
}

#[test]
fn a_bad_base_or_token_is_refused_before_anything_is_sent() {
    for (base, token) in [
        ("localhost:1", "t"),
        ("ftp://localhost", "t"),
        ("http://localhost", "a\nb"),
        ("http://localhost", ""),
    ] {
        assert!(matches!(Client::new(base, token), Err(Error::BadOption { .. })), "{base} {token:?}");
    }
}

#[test]
fn tools_are_listed_as_lines_or_json() {
    let (mut lines, mut listed) = (Vec::new(), Vec::new());
    write_tools(false, &mut lines).unwrap();
    write_tools(true, &mut listed).unwrap();
    assert!(lines.starts_with(b"monitor_discover     Show"));
    assert_eq!(lines.lines().count(), 13);
    assert_eq!(
        serde_json::from_slice::<Value>(&listed).unwrap()["tools"][12]["inputSchema"]["type"],
        "object"
    );
}
