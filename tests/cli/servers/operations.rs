//! The commands that look at a machine, or act on one, with `--server`.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::sshd::Sshd;
use crate::sandbox::{AS_NOBODY, Sandbox};

/// Adds the server `island`: a pid namespace in which monitor is process 1, and root's `sleep` is 2.
fn add_island(server: &Sshd, here: &Sandbox) {
    let inside = r#"'sleep 600 & exec "$0" "$@"' "$MONITOR" "$@""#;
    server.add_script(here, "island", &format!("exec unshare --pid --fork --mount-proc sh -c {inside}"));
}

#[test]
fn each_command_answers_for_the_server_with_its_settings() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let here = server.client();
    server.far.stdout(&["config", "set", "thresholds.memory", "71"]);
    assert_eq!(here.json(&["alerts", "--server", "web"])["memory"]["threshold"].as_f64(), Some(71.0));
    let commands = [
        "snapshot -i 0s",
        "snapshot -i 0s --json",
        "ps",
        "ps sshd",
        "doctor",
        "ports",
        "alerts history",
        "alerts processes",
    ];
    for (earlier, command) in (1..).zip(commands) {
        let arguments: Vec<_> = command.split(' ').chain(["--server", "web"]).collect();
        assert!(!here.stdout(&arguments).trim().is_empty(), "{command}");
        assert_eq!(server.connection_count(), earlier + 1, "{command}");
    }
}

#[test]
fn a_profile_comes_back_as_a_file_here() {
    require!("sshd", "ssh", "gcc");
    let server = Sshd::start();
    let (here, workload) = (server.client(), server.far.start("indexer-c", "./app words"));
    let (pid, file) = (workload.pid().to_string(), here.path("before.pb.gz"));
    let profile = ["profile", &pid, "-t", "cpu", "-d", "1s", "--server", "web"];
    let capture = here.json(&[&profile[..], &["-o", file.to_str().unwrap()]].concat());
    assert_eq!((&capture["artifact"]["path"], &capture["path"]), (&json!(file), &json!(file)));
    let digest = monitor_model::hex(&Sha256::digest(std::fs::read(&file).unwrap()));
    assert_eq!(capture["artifact"]["sha256"], digest);
    assert!(!capture.to_string().contains("monitor-ssh-"), "{capture:#}");
    assert_eq!(here.json(&["replay", file.to_str().unwrap()])["finding"]["symptom"], "cpu");
    assert!(here.json(&profile)["path"].as_str().unwrap().starts_with(here.home().to_str().unwrap()));
    assert!(server.left_behind().is_empty());
}

#[test]
fn a_kill_is_verified_there_and_the_protections_hold_there() {
    require!("sshd", "ssh", "gcc", "unshare", "setpriv");
    require_root!();
    let server = Sshd::start();
    let here = server.client();
    add_island(&server, &here);
    // Only once it is seen to be a namespace of its own are its protections tried.
    let listed = here.json(&["ps", ".", "--server", "island"]);
    let mut pids: Vec<_> =
        listed["processes"].as_array().unwrap().iter().map(|row| row["pid"].as_u64().unwrap()).collect();
    pids.sort_unstable();
    assert_eq!(pids, [1, 2]);
    for pid in ["1", "2"] {
        assert!(
            here.error(&["kill", pid, "--server", "island"]).contains("refused, and nothing was signalled")
        );
    }
    assert!(here.error(&["investigate", "1", "--server", "island"]).contains("is protected"));

    let workload = server.far.start("indexer-c", &format!("{AS_NOBODY} ./app words"));
    let report = here.json(&["kill", &workload.pid().to_string(), "--server", "web"]);
    assert_eq!(report["results"][0]["outcome"], "terminated", "{report:#}");
}
