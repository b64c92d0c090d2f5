//! Each way in which a server fails has its own message. Other versions of monitor are played by scripts.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::process::Stdio;

use rustix::net::{AddressFamily, SocketType};
use rustix::process::Signal;

use super::sshd::{Sshd, add_table, new_key};
use crate::sandbox::{MONITOR, Sandbox, files_under, text, wait_for};

const GREETS: &str = r#"echo '@monitor {"protocol":2,"version":"0.0.9"}'; read -r call"#;

/// Servers that fail: each one's name, a part of its message, and its reason over MCP. The sockets hold ports.
pub(super) fn broken_servers(server: &Sshd, here: &Sandbox) -> (Vec<[&'static str; 3]>, OwnedFd) {
    // Bound and not listening: closed, and nobody else's.
    let closed = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&closed, &"127.0.0.1:0".parse::<std::net::SocketAddr>().unwrap()).unwrap();
    let closed = TcpListener::from(closed);
    add_table(here, "closed", &format!("host = '127.0.0.1'\nport = {}", closed.local_addr().unwrap().port()));
    let at_server = format!("host = '127.0.0.1'\nport = {}", server.port);
    new_key(&here.path("stranger"), "ed25519");
    add_table(here, "stranger", &format!("{at_server}\nkey = {:?}", here.path("stranger")));
    add_table(here, "keyless", &format!("{at_server}\nkey = {:?}", here.path("absent")));
    server.add_server(here, "bare", "~/bin/monitor; true");
    for (name, script) in [
        ("ancient", r#"exec "$MONITOR" no-such-command"#.to_owned()),
        ("older", r#"echo '@monitor {"protocol":0,"version":"0.0.1"}'; cat"#.into()),
        ("lacking", format!(r#"{GREETS}; echo '@monitor {{"unsupported":{{"why":"no such operation"}}}}'"#)),
        ("newer", r#"echo '@monitor {"protocol":3,"version":"9.0.0","more":1}'; cat"#.into()),
        ("dying", format!("{GREETS}; kill -KILL $$")),
        ("short", format!(r#"{GREETS}; echo '@monitor {{"done":{{"result":null,"attachment_bytes":99}}}}'"#)),
        ("chatty", "exec yes".into()),
        ("flooding", format!("{GREETS}; exec cat /dev/zero")),
        (
            "huge",
            format!(
                r#"{GREETS}; echo '@monitor {{"done":{{"result":null,"attachment_bytes":999999999999}}}}'"#
            ),
        ),
        (
            "forging",
            format!(
                r#"{GREETS}; echo '@monitor {{"done":{{"result":null,"attachment_bytes":4}}}}'; echo abc"#
            ),
        ),
        (
            "escaping",
            format!(
                r#"{GREETS}; printf '%s\n' '@monitor {{"failed":{{"code":7,"message":"a\u001b[2Jb"}}}}'"#
            ),
        ),
    ] {
        server.add_script(here, name, &script);
    }
    let expected = vec![
        ["nowhere", "not found in config", "server_not_found"],
        ["closed", "cannot be reached (ssh: connect to host 127.0.0.1", "server_unreachable"],
        ["stranger", "refused the login", "authentication_refused"],
        ["keyless", "is not set up right: its key", "ssh_misconfigured"],
        ["bare", "has no monitor at \"~/bin/monitor; true\"", "remote_monitor_missing"],
        ["ancient", "runs a monitor that is too old", "remote_monitor_too_old"],
        ["older", "runs a monitor that is too old (version 0.0.1)", "remote_monitor_too_old"],
        ["lacking", "runs a monitor that is too old (version 0.0.9: no such", "remote_monitor_too_old"],
        ["newer", "runs monitor 9.0.0, which is too new", "remote_monitor_too_new"],
        ["dying", "dropped the connection", "connection_dropped"],
        ["short", "dropped the connection", "connection_dropped"],
        ["chatty", "sent an answer that cannot be used (it is over 1", "bad_answer"],
        ["flooding", "sent an answer that cannot be used (it is over 32", "bad_answer"],
        ["huge", "sent an answer that cannot be used (it is over 257", "bad_answer"],
        ["forging", "sent an answer that cannot be used (its bundle does not verify", "bad_answer"],
        ["escaping", "says: a\\u{1b}[2Jb", "failed_on_server"],
        ["web", "says: ", "failed_on_server"],
    ];
    (expected, closed.into())
}

/// Above the kernel's largest.
pub(super) const NO_SUCH_PID: u32 = 5_000_000;

#[test]
fn each_failure_has_its_own_message_and_nothing_is_recorded() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let here = server.client();
    let (expected, _ports) = broken_servers(&server, &here);
    // On the command line, a name that the settings lack is a host.
    for [name, words, _] in expected.into_iter().filter(|[.., reason]| *reason != "server_not_found") {
        let message = here.error(&["investigate", &NO_SUCH_PID.to_string(), "--server", name]);
        assert!(message.starts_with(&format!("Error: server \"{name}\" {words}")), "{message}");
    }
    assert!(files_under(&here.home()).is_empty());
}

#[test]
fn a_host_that_never_answers_is_given_up() {
    require!("sshd", "ssh");
    let (here, silent) = (Sshd::start().client(), TcpListener::bind("127.0.0.1:0").unwrap());
    add_table(
        &here,
        "silent",
        &format!("host = '127.0.0.1'\nport = {}", silent.local_addr().unwrap().port()),
    );
    let message = here.error(&["investigate", "--server", "silent"]);
    assert!(message.contains("cannot be reached") && message.contains("timed out"), "{message}");
}

#[test]
fn a_login_that_hangs_is_given_up() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let here = server.client();
    server.add_script(&here, "hung", "read -r never");
    let message = here.error(&["investigate", "--server", "hung"]);
    assert!(message.contains("did not start monitor within 25 s"), "{message}");
}

#[test]
fn a_link_that_goes_silent_counts_as_dropped() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let here = server.client();
    server.add_script(&here, "quiet", &format!("{GREETS}; touch ~/asked; read -r never"));
    let monitor = here.command(&["ports", "--server", "quiet"]).stderr(Stdio::piped()).spawn().unwrap();
    wait_for("the call to arrive", || server.far.home().join("asked").exists().then_some(()));
    server.signal(Signal::STOP);
    let message = text(&monitor.wait_with_output().unwrap().stderr);
    assert!(message.contains("dropped the connection (the link went silent"), "{message}");
}

#[test]
fn a_missing_client_or_a_broken_ssh_config_is_said() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let mut here = server.client();
    here.write("ssh_config", "Misspelt yes\n");
    assert!(here.error(&["investigate", "--server", "web"]).contains("line 1: Bad configuration option"));
    here.set("PATH", here.home());
    assert!(here.error(&["investigate", "--server", "web"]).contains("install the OpenSSH client"));
}

#[test]
fn a_bundle_that_was_changed_on_the_way_or_is_of_another_run_is_refused() {
    require!("sshd", "ssh", "gcc");
    let server = Sshd::start();
    let (here, workload) = (server.client(), server.far.start("indexer-c", "./app words"));
    let bundle = server.far.replay_fault(1, &[])["stash"]["local_path"].as_str().unwrap().to_owned();
    let sends = format!(
        r#"{GREETS}; tar -C {bundle} -cf "$0.tar" .
        echo '@monitor {{"done":{{"result":null,"attachment_bytes":'$(wc -c < "$0.tar")'}}}}'; cat "$0.tar""#
    );
    server.add_script(&here, "other", &sends);
    let refusal = || here.error(&["investigate", &workload.pid().to_string(), "--server", "other"]);
    assert!(refusal().contains("not of the investigation that was asked for"), "{}", refusal());
    std::fs::write(format!("{bundle}/profile.data"), "main;serve;other 901\nmain;serve;log 50\n").unwrap();
    assert!(refusal().contains("does not verify") && refusal().contains("profile.data"), "{}", refusal());
    assert!(files_under(&here.home()).is_empty());
}

#[test]
fn a_key_that_the_server_makes_read_only_can_look_and_not_act() {
    require!("sshd", "ssh", "gcc");
    let server = Sshd::start();
    let (here, workload) = (server.client(), server.far.start("indexer-c", "./app words"));
    let key = std::fs::read_to_string(server.far.path("user_key.pub")).unwrap();
    server
        .far
        .write("authorized_keys", format!("restrict,command=\"{MONITOR} answer-ssh --read-only\" {key}"));
    assert!(here.json(&["investigate", "--server", "web"])["processes"].is_array());
    let message = here.error(&["investigate", &workload.pid().to_string(), "--server", "web"]);
    assert!(message.contains("this login is read-only"), "{message}");
}
