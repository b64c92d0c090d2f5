//! The user's SSH config says how to get there, and can never make monitor accept a changed key.

use super::sshd::{Sshd, add_table, configure_ssh, new_key};
use crate::sandbox::{MONITOR, Sandbox};

fn assert_answers(here: &Sandbox, name: &str) {
    assert!(here.json(&["investigate", "--server", name])["processes"].is_array());
}

fn assert_refused(here: &Sandbox, name: &str, words: &str) {
    let message = here.error(&["investigate", "--server", name]);
    assert!(message.contains(words), "{message}");
}

#[test]
fn a_new_key_is_saved_and_a_changed_one_is_refused_whatever_the_config_says() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    for (config, kind) in [
        ("", "ed25519"),
        ("StrictHostKeyChecking no\nLogLevel QUIET", "ecdsa"),
        ("StrictHostKeyChecking no\nUserKnownHostsFile /dev/null", "ed25519"),
        ("NoHostAuthenticationForLocalhost yes", "ed25519"),
    ] {
        let here = server.client();
        configure_ssh(&here, config);
        assert_answers(&here, "web");
        new_key(&server.far.path("host_key"), kind);
        assert_refused(&here, "web", "has a changed host key");
    }
}

#[test]
fn a_config_that_forbids_new_keys_is_obeyed() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let here = server.client();
    configure_ssh(&here, "StrictHostKeyChecking yes");
    assert_refused(&here, "web", "has a host key that is not known");
    assert!(!here.path("known_hosts").exists());
    let key = std::fs::read_to_string(server.far.path("host_key.pub")).unwrap();
    here.write("known_hosts", format!("[127.0.0.1]:{} {key}", server.port));
    assert_answers(&here, "web");
}

#[test]
fn an_alias_behind_two_jump_hosts_is_reached_and_their_keys_are_held_to_the_same_rule() {
    require!("sshd", "ssh");
    let [outer, inner, server] = [(); 3].map(|()| Sshd::start());
    let here = server.client();
    let section = |alias, sshd: &Sshd| {
        format!(
            "Host {alias}\nHostName 127.0.0.1\nPort {}\nIdentityFile {:?}\n",
            sshd.port,
            sshd.far.path("user_key")
        )
    };
    let for_people =
        "ProxyJump outer,inner\nRequestTTY force\nRemoteCommand false\nHost *\nStrictHostKeyChecking no";
    let sections = [section("outer", &outer), section("inner", &inner), section("shop", &server)];
    configure_ssh(&here, &(sections.concat() + for_people));
    add_table(&here, "shop", &format!("bin = {MONITOR:?}"));
    assert_answers(&here, "shop");
    assert_eq!([&outer, &inner, &server].map(Sshd::connection_count), [1; 3]);
    new_key(&outer.far.path("host_key"), "ed25519");
    assert_refused(&here, "shop", "has a changed host key");
}
