//! HTTP itself: start-up, guards, bodies, JSON-RPC, streams and the admin routes.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::thread;

use serde_json::{Value, json};

use crate::scene::{Subscription, expect, refused, seqs, wait_until};
use crate::server::{ADMIN, Server, reply};

/// The stream's blocks, each as its lines.
fn stream(
    server: &Server,
    reader: &Subscription,
    query: &str,
    headers: &[(&str, &str)],
) -> impl FnMut() -> Vec<String> + use<> {
    let response = server.send(
        "GET",
        &format!("/subscriptions/{}/stream?{query}", reader.id),
        &reader.token,
        headers,
        "",
    );
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    let mut lines = BufReader::new(response.into_body().into_reader()).lines().map(Result::unwrap);
    assert_eq!([lines.next().unwrap(), lines.next().unwrap()], ["retry: 3000", ""]);
    move || lines.by_ref().take_while(|line| !line.is_empty()).collect()
}

fn next_event(next: &mut impl FnMut() -> Vec<String>) -> Vec<String> {
    std::iter::repeat_with(next)
        .find(|block| block.first().is_none_or(|line| line != "event: heartbeat"))
        .unwrap()
}

fn data(block: &[String]) -> Value {
    serde_json::from_str(block.last().unwrap().strip_prefix("data: ").unwrap()).unwrap()
}

#[test]
fn start_up_says_where_what_and_the_minted_admin_token() {
    let mut server = Server::with(&["--allow-admin"]);
    server.monitor().publish(json!({}));
    server.stop();
    server.address.set_port(0);
    server.resume();
    let [listening, limits, admin] = server.lines.as_slice() else { panic!("{:?}", server.lines) };
    assert_eq!(*listening, format!("listening {}/mp/v0, protocol 0.1, monitors 1, head 2", server.base()));
    assert_eq!(
        serde_json::from_str::<Value>(limits.strip_prefix("limits ").unwrap()).unwrap()["max_limit"],
        200
    );
    expect(server.get("/admin/snapshot", admin.strip_prefix("admin token ").unwrap()), 200);
}

#[test]
fn only_allowed_hosts_and_origins_get_in() {
    let server =
        Server::with(&["--allow-host", "one.test, feed.test", "--allow-origin", "https://page.test"]);
    let status = |host| server.send("GET", "/discover", "", &[("host", host)], "").status().as_u16();
    assert_eq!(["localhost:1", "[::1]:1", "Feed.test", "127.0.0.1"].map(status), [200; 4]);
    assert_eq!(["other.test", "localhost.other.test", "localhost:1@other.test"].map(status), [403; 3]);
    for (verb, status) in [("OPTIONS", 204), ("GET", 200)] {
        let response = server.send(verb, "/monitors", "", &[("origin", "https://page.test")], "");
        assert_eq!(response.status(), status);
        assert_eq!(response.headers()["access-control-allow-origin"], "https://page.test");
    }
}

#[test]
fn a_bad_request_affects_only_itself() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let mut stalled = TcpStream::connect(server.address).unwrap();
    stalled
        .write_all(b"POST /mp/v0/monitors HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
        .unwrap();
    let send = |verb, path, body: &str| reply(server.send(verb, path, "", &[], body));
    refused(send("POST", "/monitors", "{"), 400, "INVALID");
    assert_eq!(
        refused(send("POST", "/monitors", &" ".repeat(9 << 20)), 413, "TOO_LARGE")["limit_bytes"],
        1 << 20
    );
    expect(send("POST", "/monitors", &format!("\u{feff}{{}}{}", " ".repeat((1 << 20) - 5))), 201);
    for (verb, path) in
        [("GET", "/nothing"), ("GET", "/rpc"), ("DELETE", "/monitors/x"), ("GET", "/monitors/%FF")]
    {
        refused(send(verb, path, ""), 404, "NOT_FOUND");
    }
    let deep = (0..120).fold(json!({}), |inner, _| json!({"a": inner}));
    refused(monitor.try_publish(json!({"data": deep})), 400, "INVALID");
    expect(reader.pull(""), 200);
}

#[test]
fn a_reader_that_does_not_read_holds_nobody_up() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let _unread = stream(&server, &reader, "", &[]);
    let all = [0; 16].map(|_| monitor.publish(json!({"data": {"blob": "x".repeat(1_000_000)}})));
    assert_eq!(seqs(&reader.page("limit=1")), all[..1]);
}

#[test]
fn json_rpc_takes_batches_and_finds_the_token() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let publish = |id, params: Value| {
        let params = crate::scene::over(json!({"id": monitor.id, "type": "test.a"}), params);
        json!({"jsonrpc": "2.0", "id": id, "method": "monitors/publish", "params": params})
    };
    let batch = json!([
        publish(1, json!({"bearer": monitor.token})),
        publish(2, json!({"bearer": "wrong", "_meta": {"ai.mentu/bearer": monitor.token}})),
        publish(3, json!({})),
        {"jsonrpc": "2.0", "id": "four", "method": "admin/compact", "params": {"bearer": ADMIN, "upto_seq": 1}},
        5,
    ]);
    let answers = expect(server.post("/rpc", "", batch), 200);
    let summary = answers
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["id"], it["result"]["seq"], it["error"]["code"]]));
    assert_eq!(
        summary.collect::<Value>(),
        json!([[1, 3, null], [2, 4, null], [3, null, -32005], ["four", null, -32006], [null, null, -32003]])
    );
    assert_eq!(answers[2]["error"]["data"]["code"], "UNAUTHORIZED");
    let pull =
        json!({"id": 1, "method": "feeds/pull", "params": {"subscription": reader.id, "bearer": "wrong"}});
    assert_eq!(seqs(&server.post("/rpc", &reader.token, pull).body["result"]), [3, 4]);
}

#[test]
fn a_stream_sends_the_backlog_then_news_then_heartbeats_then_its_failure() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let old = monitor.publish(json!({"subject": "two\nlines"}));
    let mut next = stream(&server, &reader, "", &[]);
    let block = next();
    assert_eq!(block[..2], [format!("id: {old}"), "event: observation".to_owned()]);
    assert_eq!(data(&block)["subject"], "two\nlines");
    let new = monitor.publish(json!({}));
    assert_eq!(next_event(&mut next)[0], format!("id: {new}"));
    let beat = next();
    assert_eq!(
        (beat[0].as_str(), data(&beat)),
        ("event: heartbeat", json!({"head": new, "cursor": new + 1}))
    );
    assert_eq!(seqs(&reader.page("")), [old, new]);
    expect(reader.post("retire", json!({})), 200);
    let failure = next_event(&mut next);
    assert_eq!((failure[0].as_str(), &data(&failure)["retired"]), ("event: error", &json!(true)));
    assert!(next().is_empty());
}

#[test]
fn a_stream_starts_after_the_last_event_id_else_at_the_cursor() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let [_, second, third] = [0; 3].map(|_| monitor.publish(json!({})));
    let query = format!("cursor={second}");
    assert_eq!(stream(&server, &reader, &query, &[])()[0], format!("id: {second}"));
    assert_eq!(
        stream(&server, &reader, &query, &[("last-event-id", &second.to_string())])()[0],
        format!("id: {third}")
    );
    refused(server.get(&format!("/subscriptions/{}/stream", reader.id), ""), 401, "UNAUTHORIZED");
}

#[test]
fn stopping_answers_a_waiting_pull() {
    let mut server = Server::start();
    let (client, id, owner) = {
        let monitor = server.monitor();
        let reader = monitor.subscribe("reader");
        (monitor_feed::Client::new(&server.base(), &reader.token).unwrap(), reader.id, monitor.id)
    };
    let waiting = thread::spawn(move || client.pull(&id, None, 50, 1));
    wait_until(|| {
        !server.get(&format!("/monitors/{owner}/state"), "").body["ages"]["since_last_pull_s"].is_null()
    });
    server.stop();
    assert_eq!(expect(waiting.join().unwrap().unwrap(), 200)["observations"], json!([]));
}

#[test]
fn admin_routes_need_the_flag_and_the_token() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let closed = Server::with(&[]);
    refused(closed.post("/admin/compact", ADMIN, json!({"upto_seq": 1})), 404, "NOT_FOUND");
    refused(server.post("/admin/compact", &monitor.token, json!({"upto_seq": 1})), 401, "UNAUTHORIZED");
    refused(server.get("/admin/snapshot", ""), 401, "UNAUTHORIZED");
    _ = [0; 3].map(|_| monitor.publish(json!({"data": {"blob": "x".repeat(600_000)}})));
    let snapshot = expect(server.get("/admin/snapshot", ADMIN), 200);
    assert_eq!(seqs(&snapshot), [1, 2, 3, 4, 5]);
    assert_eq!(snapshot["subscriptions"][0]["id"], reader.id);
}
