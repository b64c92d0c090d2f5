//! `monitor config`, and the commands that read the settings.

use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn a_value_that_is_set_is_read_back_and_no_credential_is_printed() {
    let sandbox = Sandbox::new();
    let defaults = json!({"thresholds.cpu": 90, "thresholds.memory": 85, "thresholds.disk": 90});
    assert_eq!(sandbox.json(&["config", "get", "thresholds"]), defaults);
    assert_eq!(sandbox.stdout(&["config", "set", "thresholds.cpu", "72.5"]), "thresholds.cpu: 90 -> 72.5\n");
    assert_eq!(sandbox.stdout(&["config", "get", "thresholds.cpu"]), "72.5\n");
    let printed = sandbox.stdout(&["config", "set", "webhook.url", "https://example.com/s3cret"])
        + &sandbox.stdout(&["config", "get"]);
    assert!(printed.contains("webhook.url = https://example.com/***") && !printed.contains("s3cret"));
    assert!(sandbox.error(&["config", "get", "thresholds.cup"]).contains("the nearest is thresholds.cpu"));
}

#[test]
fn the_flag_outranks_the_variable_which_outranks_the_usual_file() {
    let mut sandbox = Sandbox::new();
    let usual = sandbox.settings("thresholds.cpu = 1");
    assert_eq!(sandbox.stdout(&["config", "path"]).trim_end(), usual);
    let [variable, flag] =
        [2, 3].map(|cpu| sandbox.write(&format!("{cpu}.toml"), format!("thresholds.cpu = {cpu}")));
    sandbox.set("MONITOR_CONFIG", variable);
    assert_eq!(sandbox.stdout(&["config", "get", "thresholds.cpu"]), "2\n");
    assert_eq!(sandbox.stdout(&["config", "get", "thresholds.cpu", "--config", &flag]), "3\n");
}

#[test]
fn bundles_live_as_long_as_the_settings_say_unless_a_flag_differs() {
    let sandbox = Sandbox::new();
    sandbox.settings("retention.evidence = '36h'");
    let reports =
        [sandbox.json(&["stash"]), sandbox.replay_fault(1, &[]), sandbox.replay_fault(2, &["--ttl", "2w"])];
    let ttls = reports.map(|report| {
        sandbox.json(&["incidents", "show", report["stash"]["uri"].as_str().unwrap()])["manifest"]["ttl"]
            .clone()
    });
    assert_eq!(ttls, ["36h", "36h", "2w"]);
}

#[test]
fn a_broken_file_stops_the_commands_that_need_it_and_can_still_be_found_and_mended() {
    let sandbox = Sandbox::new();
    let file = sandbox.settings("# ours\n[thresholds]\ncpu = 900\n");
    for command in
        [&["config", "get"][..], &["watch", "--once", "--name", "-"], &["replay", &sandbox.fault_file(1)]]
    {
        assert!(sandbox.error(command).starts_with(&format!("Error: {file}:3: thresholds.cpu must be")));
    }
    assert_eq!(sandbox.stdout(&["config", "path"]).trim_end(), file);
    sandbox.stdout(&["config", "set", "thresholds.cpu", "9"]);
    assert_eq!(std::fs::read_to_string(file).unwrap(), "version = 1\n\n# ours\n[thresholds]\ncpu = 9\n");
}

#[test]
fn a_misused_feed_command_exits_2_after_global_flags_too_and_any_other_1() {
    let sandbox = Sandbox::new();
    let exit = |line: &str| sandbox.run(&line.split(' ').collect::<Vec<_>>()).status.code();
    let lines =
        ["feed ack", "feed", "feed nothing", "--config x feed serve --bad", "--config feed issues --bad"];
    assert_eq!(lines.map(exit), [2, 2, 2, 2, 1].map(Some));
}
