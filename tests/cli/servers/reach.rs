//! A server that has no settings, no monitor and no source.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use serde_json::json;

use super::sshd::{Sshd, configure_ssh};
use crate::sandbox::{AS_NOBODY, MONITOR, Sandbox, step, text, which};

/// A machine that has the server's key, and the server as a destination.
fn newcomer(server: &Sshd) -> (Sandbox, String) {
    let here = server.client();
    configure_ssh(&here, &format!("IdentityFile {}", server.far.path("user_key").display()));
    let user = text(&Command::new("id").arg("-un").output().unwrap().stdout);
    (here, format!("{}@127.0.0.1:{}", user.trim(), server.port))
}

/// Offers `script` as the static binary for an architecture.
fn offer(here: &mut Sandbox, architecture: &str, script: &str) {
    here.write(&format!("bin/monitor-{architecture}"), format!("#!/bin/sh\n{script}\n"));
    here.set("PATH", format!("{}:{}", here.path("bin").display(), std::env::var("PATH").unwrap()));
}

#[test]
fn monitor_is_pushed_once_and_a_changed_copy_is_never_run() {
    require!("sshd", "ssh", "gcc");
    let server = Sshd::start();
    let ((here, destination), workload) = (newcomer(&server), server.far.start("indexer-c", "./app words"));
    assert!(here.error(&["ps", "--server", &destination]).contains("add --push"));
    assert!(server.left_behind().is_empty());

    let report = here.investigate(&workload, &["--server", &destination, "--push"]);
    workload.assert_blamed(&report, "cpu", &["count_words"]);
    assert_eq!(
        (&report["server"], &report["occurrence"]["host"]),
        (&json!(destination), &json!("127.0.0.1"))
    );
    let [copy] = &server.left_behind()[..] else { panic!("{:?}", server.left_behind()) };
    let (file, folder) = (copy.metadata().unwrap(), copy.parent().unwrap().metadata().unwrap());
    assert_eq!((file.mode() & 0o777, folder.mode() & 0o777), (0o700, 0o700));
    assert_eq!(file.len(), fs::metadata(MONITOR).unwrap().len());

    let ports = ["ports", "--server", &format!("ssh://{destination}"), "--push"];
    assert!(here.json(&ports)["ports"].is_array());
    assert_eq!(copy.metadata().unwrap().ino(), file.ino(), "it was sent again");
    let mark = server.far.path("ran");
    fs::write(copy, format!("#!/bin/sh\ntouch {mark:?}\n")).unwrap();
    assert!(here.json(&ports)["ports"].is_array() && !mark.exists());
}

#[test]
fn a_push_that_cannot_work_says_why_and_leaves_nothing() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let (mut here, destination) = newcomer(&server);
    let push = |here: &Sandbox| here.error(&["ports", "--server", &destination, "--push"]);
    let other = if cfg!(target_arch = "x86_64") { "aarch64" } else { "x86_64" };
    server.add_program("uname", "echo Darwin arm64");
    assert!(push(&here).contains("no static monitor for Darwin arm64"));
    server.add_program("uname", &format!("echo Linux {other}"));
    assert!(push(&here).contains(&format!("needs the static binary monitor-{other}")));

    offer(&mut here, other, "echo \"libc.so.6: version GLIBC_2.99 not found\" >&2; exit 1");
    server.add_program("head", &format!(r#"{:?} "$@" | tr e f"#, which("head").unwrap()));
    assert!(push(&here).contains("arrived with another SHA-256"));
    assert!(server.left_behind().is_empty());
    fs::remove_file(server.far.path("bin/head")).unwrap();
    assert!(push(&here).contains("the copy does not start: exit status 1: libc.so.6"));

    server.add_program("monitor", &format!(r#"exec {MONITOR:?} "$@""#));
    assert!(here.json(&["ports", "--server", &destination, "--push"])["ports"].is_array());
}

#[test]
fn a_push_goes_past_an_installed_monitor_of_another_version() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let (mut here, destination) = newcomer(&server);
    offer(&mut here, std::env::consts::ARCH, &format!(r#"exec {MONITOR:?} "$@""#));
    let greets =
        |protocol| format!(r#"echo '@monitor {{"protocol":{protocol},"version":"0.0.9"}}'; read -r call"#);
    let lacking =
        format!(r#"{}; echo '@monitor {{"unsupported":{{"why":"no such operation"}}}}'"#, greets(2));
    for (installed, problem) in [(greets(1), "too old"), (lacking, "too old"), (greets(3), "too new")] {
        server.add_program("monitor", &installed);
        assert!(here.error(&["ports", "--server", &destination]).contains(problem));
        assert!(here.json(&["ports", "--server", &destination, "--push"])["ports"].is_array());
    }
}

#[test]
fn sudo_gives_roots_rights_and_its_refusals_are_named() {
    require!("sshd", "ssh", "gcc", "sudo", "unshare", "setpriv");
    require_root!();
    let server = Sshd::start();
    let ((mut here, destination), workload) =
        (newcomer(&server), server.far.start("indexer-c", "./app words"));
    offer(&mut here, std::env::consts::ARCH, &format!(r#"exec {MONITOR:?} "$@""#));
    // The real sudo, called by an ordinary user, with rules that only it sees.
    let rules = server.far.write("sudoers", "");
    fs::set_permissions(&rules, fs::Permissions::from_mode(0o440)).unwrap();
    let sudo = format!(
        r#"mount --bind {rules} /etc/sudoers && exec {AS_NOBODY} {} "$@""#,
        which("sudo").unwrap().display()
    );
    server.add_program("sudo", &format!(r#"exec unshare --mount sh -c '{sudo}' sh "$@""#));
    let allow = |rule: &str| {
        server
            .far
            .write("sudoers", format!("Defaults !fqdn, !syslog, !mail_no_user, env_keep+=TMPDIR\n{rule}\n"))
    };
    let ports = ["ports", "--server", &destination, "--sudo"];

    allow("nobody ALL=(ALL) ALL");
    assert!(here.error(&[&ports[..], &["--push"]].concat()).contains("a sudo that wants a password"));
    allow("nobody ALL=(ALL) NOPASSWD: /usr/bin/true");
    assert!(here.error(&ports).contains("sudo"));
    allow("nobody ALL=(ALL) NOPASSWD: ALL");
    assert!(here.error(&ports).contains("has no monitor"));
    let flags = ["--server", &destination, "--sudo", "--push"];
    workload.assert_blamed(&here.investigate(&workload, &flags), "cpu", &["count_words"]);
    let mut screen = here.on_a_terminal(&format!("exec $MONITOR investigate {}", flags.join(" ")));
    screen.wait_for(&[&format!("Choose one: monitor {} investigate", flags.join(" "))]);
    assert!(screen.finish().success());
}

#[test]
fn a_checkout_here_supplies_the_source_and_makes_no_second_issue() {
    require!("sshd", "ssh", "gcc", "git");
    let server = Sshd::start();
    let here = server.client();
    let workload = server.far.checkout("indexer-c").built().sh("rm indexer.c").start("./app words");
    let commit = "git init -q && git add . && git -c user.name=dev -c user.email=dev@example.com commit -qm 'Count words'";
    let checkout = here
        .checkout("indexer-c")
        .sh(&format!("echo '{{\"name\":\"other\"}}' >package.json; {commit}"))
        .folder;

    let bare = here.investigate(&workload, &["--server", "web"]);
    assert_eq!(step(&bare, "correlate")["limitation_code"], "source_unavailable");
    let report = here.investigate(&workload, &["--server", "web", "--codebase", checkout.to_str().unwrap()]);
    let code = &report["correlations"][0];
    assert!(code["source"].to_string().contains("CULPRIT count_words"), "{:#}", report["steps"]);
    assert_eq!(
        (&code["last_commit"]["subject"], &step(&report, "correlate")["limitation_code"]),
        (&json!("Count words"), &json!("companion_missing"))
    );
    assert_eq!(
        (&report["issue"]["id"], &report["issue"]["occurrence_count"]),
        (&bare["issue"]["id"], &json!(2))
    );
    fs::remove_dir_all(&checkout).unwrap();
    assert!(
        here.stdout(&["report", report["stash"]["uri"].as_str().unwrap()]).contains("CULPRIT count_words")
    );
}

#[test]
fn what_ran_on_the_server_is_quoted_and_not_a_checkout_that_has_moved_on() {
    require!("sshd", "ssh", "gcc");
    let server = Sshd::start();
    let (here, workload) = (server.client(), server.far.start("indexer-c", "./app words"));
    let checkout = here.checkout("indexer-c").sh("sed -i s/strlen/mended/ indexer.c").folder;
    let report = here.investigate(&workload, &["--server", "web", "--codebase", checkout.to_str().unwrap()]);
    assert!(
        report["correlations"][0]["source"].to_string().contains("strlen"),
        "{:#}",
        report["correlations"]
    );
}
