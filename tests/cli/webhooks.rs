//! A new issue reaches its receiver, whatever becomes of the watcher.

use serde_json::json;

use crate::sandbox::{Sandbox, files_under, wait_for};
use crate::watcher::{QUICK, Receiver};

const POSTS: &str = "home/.local/state/monitor/waiting/posts";

#[test]
fn an_issue_that_the_receiver_refused_is_posted_by_the_next_watcher() {
    require!("gcc");
    let (sandbox, down, up) =
        (Sandbox::new(), Receiver::answering(&["503 Down"; 99]), Receiver::answering(&[]));
    let workload = sandbox.start("indexer-c", "./app words");
    let flags = ["--investigate", "--duration", "1s", "--pid", &workload.pid().to_string()];
    sandbox.settings(&format!("{QUICK}[webhook]\nurl = '{}'", down.url));
    let watcher = sandbox.watch(&flags);
    let (_, refused) = down.nth(0);
    drop(watcher);
    assert_eq!(sandbox.files_holding("s3cret").len(), 1, "only the settings may hold the URL");

    sandbox.settings(&format!("{QUICK}[webhook]\nurl = '{}'", up.url));
    let _watcher = sandbox.watch(&flags);
    let (_, body) = up.nth(0);
    assert_eq!(body, refused);
    assert!(body["text"].as_str().unwrap().contains("count_words"), "{body}");
    wait_for("the queue to empty", || files_under(&sandbox.path(POSTS)).is_empty().then_some(()));
}

#[test]
fn an_issue_that_was_recorded_as_its_watcher_died_is_posted_too() {
    require!("gcc");
    let (sandbox, receiver) = (Sandbox::new(), Receiver::answering(&[]));
    let report = sandbox.replay_fault(0, &[]);
    let capture = &sandbox.json(&["incidents", "show", report["stash"]["uri"].as_str().unwrap()])["manifest"]
        ["capture_id"];
    let letter = json!({"schema_version": 1, "state": "expected", "capture_id": capture, "alert": {"rule": "stays_sick"}});
    sandbox.write(&format!("{POSTS}/settings/1-left.json"), letter.to_string());
    sandbox.settings(&format!("{QUICK}[webhook]\nurl = '{}'", receiver.url));
    let _watcher = sandbox.watch(&["--investigate", "--name", "no-such-service"]);
    let (_, body) = receiver.nth(0);
    assert_eq!(
        (&body["issue"]["id"], &body["evidence_uri"]),
        (&report["issue"]["id"], &report["stash"]["uri"])
    );
}

#[test]
fn a_receiver_is_trusted_by_the_certificates_that_the_environment_names() {
    require!("openssl", "python3");
    let server = "import http.server, ssl\nclass Hook(http.server.BaseHTTPRequestHandler):\n    \
                  def do_POST(self):\n        self.send_response(204); self.end_headers(); open('posted', 'w')\n\
                  tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER); tls.load_cert_chain('hook.crt', 'hook.key')\n\
                  server = http.server.HTTPServer(('127.0.0.1', 0), Hook)\n\
                  server.socket = tls.wrap_socket(server.socket, server_side=True)\n\
                  print('ready', flush=True); server.serve_forever()\n";
    let make =
        "openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let mut sandbox = Sandbox::new();
    let receiver = sandbox.program_of("hook", &[("hook.py", server)])
        .sh(&format!("{make} -subj /CN=ca -keyout ca.key -out ca.crt -addext basicConstraints=critical,CA:TRUE"))
        .sh(&format!("{make} -subj /CN=hook -keyout hook.key -out hook.crt -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"))
        .start("python3 hook.py");
    sandbox.settings("thresholds = { cpu = 0, memory = 0.01, disk = 0 }");
    let url = format!("https://127.0.0.1:{}/", receiver.ports().first().unwrap());
    let flags = ["--pid", &receiver.pid().to_string(), "--webhook", &url];
    sandbox.watch(&flags).warning("a delivery failed");
    assert!(!receiver.folder.join("posted").exists());
    sandbox.set("SSL_CERT_FILE", receiver.folder.join("ca.crt"));
    let _watcher = sandbox.watch(&flags);
    wait_for("the post", || receiver.folder.join("posted").exists().then_some(()));
}
