//! Hosts that share a real PostgreSQL and a real S3 server, through outages.

use std::fs;
use std::process::{Output, Stdio};

use monitor_test_support::{ACCESS_KEY, PASSWORD, Postgres, S3, SECRET_KEY};
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, files_under, fixture, json_of, step, text, wait_for};

const WAITING: &str = ".local/state/monitor/waiting";

struct Team {
    issues: String,
    evidence: String,
    aws: Vec<(&'static str, String)>,
}

impl Team {
    fn on(postgres: &Postgres, s3: &S3) -> Self {
        // These tests are about what is delivered, which a busy machine must not change.
        let issues = postgres.url(&postgres.new_database()) + "?connect_timeout=60";
        Self { issues, evidence: s3.new_url(), aws: s3.variables() }
    }

    fn shared() -> Option<(Self, &'static S3)> {
        let (postgres, s3) = (Postgres::shared()?, S3::shared()?);
        Some((Self::on(postgres, s3), s3))
    }

    fn joined_by(&self, mut host: Sandbox) -> Sandbox {
        host.set("MONITOR_ISSUES_STORE", &self.issues);
        host.set("MONITOR_EVIDENCE_STORE", &self.evidence);
        self.aws.iter().for_each(|(name, value)| host.set(name, value));
        host
    }

    fn host(&self) -> Sandbox {
        self.joined_by(Sandbox::new())
    }

    fn object(&self, report: &Value) -> String {
        format!("{}/bundles/{}.tar.gz", self.evidence, report["stash"]["registry_id"].as_str().unwrap())
    }
}

fn uri(report: &Value) -> &str {
    report["stash"]["uri"].as_str().unwrap()
}

fn limitation<'a>(report: &'a Value, name: &str) -> &'a str {
    step(report, name)["limitation"].as_str().unwrap_or_default()
}

fn counts(host: &Sandbox) -> Vec<u64> {
    let issues = host.json(&["issues", "list"]);
    issues.as_array().unwrap().iter().map(|issue| issue["occurrence_count"].as_u64().unwrap()).collect()
}

/// Replays a fault, and makes sure that it has arrived even if the machine was too busy for a run's deadlines.
fn report_fault(host: &Sandbox, number: u32, flags: &[&str]) -> Value {
    let report = host.replay_fault(number, flags);
    host.json(&["sync"]);
    report
}

fn assert_no_credentials(shown: &str) {
    assert!([PASSWORD, SECRET_KEY, ACCESS_KEY].iter().all(|secret| !shown.contains(secret)), "{shown}");
}

fn assert_no_credentials_in_files(host: &Sandbox) {
    for file in files_under(&host.home()) {
        assert_no_credentials(&format!("{file:?} {}", text(&fs::read(&file).unwrap())));
    }
}

fn wait_until_expired(report: &Value) {
    let end: jiff::Timestamp = report["stash"]["expires_at"].as_str().unwrap().parse().unwrap();
    wait_for("the bundle to expire", || (jiff::Timestamp::now().as_second() > end.as_second()).then_some(()));
}

#[test]
fn what_one_host_found_opens_on_any_other() {
    let Some((team, s3)) = Team::shared() else {
        return;
    };
    let first = report_fault(&team.host(), 1, &["--release", "1.3", "--environment", "staging"]);
    let second = report_fault(&team.host(), 2, &["--release", "1.4", "--environment", "production"]);

    let reader = team.host();
    let id = reader.json(&["issues", "list"])[0]["id"].as_str().unwrap().to_owned();
    let history = &reader.json(&["issues", "show", &id])["history"];
    assert_eq!((&history["hosts"][0]["count"], &history["releases"][0]["name"]), (&json!(2), &json!("1.4")));
    assert_eq!(history["environments"][1]["name"], "staging");
    assert_eq!(reader.json(&["incidents", "verify", uri(&first)])["tree_hash"], first["stash"]["tree_hash"]);
    assert!(reader.stdout(&["report", &id, "--format", "markdown"]).contains("parse"));
    assert_eq!(
        reader.json(&["diff", uri(&first), &uri(&second)[..26], "--format", "json"])["after"]["samples"],
        952
    );
    assert_eq!(files_under(&reader.home()).len(), 0);
    assert_eq!(reader.json(&["replay", uri(&first)])["finding"], first["finding"]);
    assert_eq!(uri(&report_fault(&team.host(), 2, &[])), uri(&second));
    reader.json(&["sync"]);
    assert_eq!(counts(&reader), [2]);
    assert_no_credentials_in_files(&reader);

    s3.write(&team.object(&second), &s3.read(&team.object(&first)));
    for command in [&["incidents", "verify"][..], &["replay"], &["report"]] {
        assert!(team.host().error(&[command, &[uri(&second)]].concat()).contains("does not verify"));
    }
}

#[test]
fn a_list_is_filtered_by_place_time_and_words() {
    let host = Sandbox::new();
    let name =
        host.replay_fault(1, &["--release", "1.4", "--environment", "staging"])["occurrence"]["host"].clone();
    let found = |flags: &[&str]| host.json(&[&["issues", "list"], flags].concat()).as_array().unwrap().len();
    for (flag, matching, other) in [
        ("--host", name.as_str().unwrap(), "elsewhere"),
        ("--release", "1.4", "1.3"),
        ("--environment", "Staging", "production"),
        ("--since", "1h", "0s"),
        ("--since", "2001-02-03", "2999-01-01T00:00:00+02:00"),
        ("--search", "PARSE shop", "parse blog"),
    ] {
        assert_eq!([found(&[flag, matching]), found(&[flag, other])], [1, 0], "{flag}");
    }
    assert!(host.error(&["issues", "list", "--since", "2026"]).contains("write it like"));
}

#[test]
fn hosts_that_report_a_new_fault_at_once_make_one_issue() {
    let Some((team, _)) = Team::shared() else {
        return;
    };
    let hosts: Vec<_> = (0..32).map(|_| team.host()).collect();
    let start = |(number, host): (u32, &Sandbox)| {
        let mut command = host.command(&["replay", &host.fault_file(number), "--service", "shop"]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let runs: Vec<_> = (0..).zip(&hosts).map(start).collect();
    let outputs: Vec<Output> = runs.into_iter().map(|run| run.wait_with_output().unwrap()).collect();
    for (host, output) in hosts.iter().zip(&outputs) {
        let was_recorded = json_of(output)["novelty"].is_string();
        assert_eq!(host.json(&["sync"])["occurrences"], u8::from(!was_recorded));
    }
    assert_eq!(counts(&hosts[0]), [32]);
}

#[test]
fn an_outage_loses_nothing_and_doubles_nothing() {
    let (Some(mut postgres), Some(mut s3)) = (Postgres::start(), S3::start()) else {
        return;
    };
    let team = Team::on(&postgres, &s3);
    let (mut host, reader) = (team.host(), team.host());
    let before = report_fault(&host, 0, &[]);
    let assert_waits = |report: &Value, cause: &str| {
        assert_eq!(
            (&report["finding"]["culprit"]["func"], &report["verdict"]),
            (&json!("parse"), &json!("partial"))
        );
        let said = limitation(report, "issue");
        assert!(said.contains("waiting on this machine") && said.contains(cause), "{said}");
        assert_no_credentials(&report.to_string());
    };

    s3.set_frozen(true);
    let report = host.replay_fault(1, &["--ttl", "1s"]);
    assert_waits(&report, "cannot reach the evidence store");
    assert!(limitation(&report, "stash").contains("no answer within"));
    s3.kill();
    assert_waits(&host.replay_fault(2, &[]), "refused");
    assert!(reader.error(&["incidents", "verify", uri(&before)]).contains("cannot reach the evidence store"));
    assert!(host.error(&["sync"]).contains("cannot reach the evidence store"));
    assert_eq!(counts(&reader), [1], "a bundle was cited before it was uploaded");

    // Not even a run without the team's settings may expire what is waiting.
    wait_until_expired(&report);
    let mut alone = host.command(&["incidents", "prune", "--json"]);
    alone.env_remove("MONITOR_ISSUES_STORE").env_remove("MONITOR_EVIDENCE_STORE");
    assert_eq!(json_of(&alone.output().unwrap())["kept"], json!([report["stash"]["registry_id"]]));

    s3.start_again();
    postgres.set_frozen(true);
    host.set("MONITOR_ISSUES_STORE", team.issues.replace("?connect_timeout=60", ""));
    assert_waits(&host.replay_fault(3, &[]), "no answer within");
    host.set("MONITOR_ISSUES_STORE", &team.issues);
    postgres.kill();
    assert_waits(&host.replay_fault(4, &["--no-save"]), "cannot reach the issue store");
    for read in [&["issues", "list", "--json"][..], &["issues", "show", "ISS-1"], &["report", "ISS-1"]] {
        let error = reader.error(read);
        assert!(error.contains("cannot reach the issue store") && error.contains("refused"), "{error}");
        assert_no_credentials(&error);
    }
    assert!(host.stdout(&["report", uri(&before)]).contains("cannot reach"));
    assert_no_credentials_in_files(&host);

    postgres.start_with(None);
    let waiting = host.home().join(WAITING);
    let parcels: Vec<_> =
        files_under(&waiting).into_iter().map(|file| (fs::read(&file).unwrap(), file)).collect();
    let syncs = [(); 3].map(|()| host.command(&["sync", "--json"]).stdout(Stdio::piped()).spawn().unwrap());
    let sent = syncs.map(|sync| json_of(&sync.wait_with_output().unwrap())["occurrences"].as_u64().unwrap());
    assert_eq!((sent.iter().sum(), counts(&reader), files_under(&waiting).len()), (4u64, vec![5], 0));
    assert_eq!(reader.json(&["incidents", "verify", uri(&report)])["verified"], true);

    // As if each had been killed between its delivery and the clearing of its file.
    parcels.iter().for_each(|(content, file)| fs::write(file, content).unwrap());
    host.json(&["sync"]);
    assert_eq!((counts(&reader), files_under(&waiting).len()), (vec![5], 0));
}

#[test]
fn the_next_run_delivers_what_waits_and_a_damaged_file_holds_up_nothing() {
    let Some(postgres) = Postgres::shared() else {
        return;
    };
    let (mut host, url) = (Sandbox::new(), postgres.url(&postgres.new_database()) + "?connect_timeout=60");
    host.set("MONITOR_ISSUES_STORE", format!("{url}&sslmode=mistyped"));
    assert!(limitation(&host.replay_fault(1, &[]), "issue").contains("sslmode must be"));
    let damaged = host.write(&format!("home/{WAITING}/occurrences/0-cut.json"), "{\"schema_v");
    host.write(
        &format!("home/{WAITING}/occurrences/1-v1.json"),
        fs::read(fixture("waiting/v1.json")).unwrap(),
    );

    let scratch = host.path("scratch.db");
    assert!(host.error(&["sync", "--store", scratch.to_str().unwrap()]).contains("another issue store"));
    host.set("MONITOR_ISSUES_STORE", url);
    // A run gives the backlog only so much time.
    let mut runs = 0;
    wait_for("a run to catch up", || {
        runs += 1;
        host.replay_fault(1 + runs, &[]);
        (files_under(&host.home().join(WAITING)).len() == 1).then_some(())
    });
    assert_eq!(counts(&host), [u64::from(runs) + 2]);
    assert!(host.error(&["sync"]).contains(&damaged));
    fs::write(&damaged, r#"{"schema_version": 2}"#).unwrap();
    assert!(host.error(&["sync"]).contains("a newer monitor wrote") && fs::exists(&damaged).unwrap());
}

#[test]
fn a_local_history_moves_whole_and_once() {
    let Some((team, s3)) = Team::shared() else {
        return;
    };
    let local = Sandbox::new();
    assert!(local.error(&["sync", "--all"]).contains("MONITOR_ISSUES_STORE"));
    let reports = [local.replay_fault(1, &["--ttl", "1s"]), local.replay_fault(2, &[])];
    for (service, action) in [("blog", "resolve"), ("mail", "ignore")] {
        let report = local.json(&["replay", &local.fault_file(3), "--service", service]);
        local.json(&["issues", action, report["issue"]["id"].as_str().unwrap()]);
    }
    let history = |host: &Sandbox| {
        let show = |issue: &Value| {
            host.json(&["issues", "show", issue["id"].as_str().unwrap()])["occurrences"].take()
        };
        let issues = host.json(&["issues", "list"]);
        (issues.as_array().unwrap().iter().map(show).collect::<Vec<_>>(), issues)
    };
    let (before, host) = (history(&local), team.joined_by(local));
    wait_until_expired(&reports[0]);
    assert_eq!(
        host.json(&["incidents", "prune"])["removed"],
        json!([]),
        "an open local issue lost its evidence"
    );

    let moved = host.json(&["sync", "--all"]);
    assert_eq!((&moved["bundles"], &moved["history"]["occurrences"]), (&json!(4), &json!(4)));
    s3.write(&team.object(&reports[1]), b"changed");
    let again = host.json(&["sync", "--all"]);
    assert_eq!((&again["bundles"], &again["history"]["occurrences"]), (&json!(1), &json!(0)));
    let other = team.host();
    assert_eq!(history(&other), before);
    assert!(
        reports.iter().all(|report| other.json(&["incidents", "verify", uri(report)])["verified"] == true)
    );
}

#[test]
fn any_host_expires_shared_evidence_but_never_what_an_open_issue_needs() {
    let Some((team, s3)) = Team::shared() else {
        return;
    };
    let reports = [1, 2, 3].map(|number| report_fault(&team.host(), number, &["--ttl", "25s"]));
    wait_until_expired(&reports[2]);
    let stored = || {
        reports
            .each_ref()
            .map(|report| s3.keys(&team.evidence).iter().any(|key| team.object(report).ends_with(key)))
    };
    let (host, id) = (team.host(), team.host().json(&["issues", "list"])[0]["id"].take());
    let id = id.as_str().unwrap();

    let stranger = host.path("another-team.db");
    host.json(&["incidents", "prune", "--store", stranger.to_str().unwrap()]);
    assert_eq!(stored(), [true; 3]);
    host.json(&["incidents", "prune"]);
    assert_eq!(stored(), [true, false, true]);
    assert_eq!(host.json(&["issues", "show", id])["occurrences"][1]["evidence"][0]["expired"], true);
    host.json(&["issues", "resolve", id]);
    host.json(&["incidents", "prune"]);
    assert_eq!(s3.keys(&team.evidence), [""; 0]);
}

#[test]
fn the_flag_wins_over_the_variable_and_that_over_the_settings() {
    let Some((team, s3)) = Team::shared() else {
        return;
    };
    let mut host = Sandbox::new();
    let settings = format!("[stores]\nissues = {:?}\nevidence = {:?}\n", team.issues, team.evidence);
    host.write("home/.config/monitor/config.toml", &settings);
    host.set("AWS_ENDPOINT_URL", &team.aws[0].1);
    host.set("AWS_EC2_METADATA_SERVICE_ENDPOINT", &team.aws[0].1);
    let report = host.replay_fault(1, &[]);
    assert!(limitation(&report, "stash").contains("there are no credentials"));
    team.aws.iter().for_each(|(name, value)| host.set(name, value));
    host.json(&["sync"]);
    assert!(!s3.read(&team.object(&report)).is_empty());
    assert_eq!(counts(&host), [1]);

    host.set("MONITOR_ISSUES_STORE", host.path("other.db"));
    assert_eq!(counts(&host), [0; 0]);
    assert_eq!(host.json(&["issues", "list", "--store", &team.issues])[0]["occurrence_count"], 1);
    for mistyped in
        [format!("host=127.0.0.1 password={PASSWORD}"), team.issues.replace("postgres:", "postgress:")]
    {
        assert_no_credentials(&host.error(&["issues", "list", "--store", &mistyped]));
    }
    host.write("home/.config/monitor/config.toml", settings + "isues = 1\n");
    assert!(host.error(&["issues", "list"]).contains("isues"));
}

#[test]
fn doctor_tests_both_stores_and_leaves_nothing() {
    let Some((team, s3)) = Team::shared() else { return };
    let local = Sandbox::new();
    let stores = local.json(&["doctor", "--require", "stores"])["stores"].take();
    assert_eq!([&stores["issues"]["kind"], &stores["evidence"]["kind"]], ["sqlite", "files"]);

    let mut host = team.host();
    let checkup = host.json(&["doctor", "--require", "stores"]);
    assert_eq!(checkup["stores"]["evidence"]["location"], team.evidence);
    assert_no_credentials(&checkup.to_string());
    assert_eq!(s3.keys(&team.evidence), [""; 0]);

    host.set("AWS_ACCESS_KEY_ID", "reader");
    host.set("MONITOR_ISSUES_STORE", team.issues.replace(PASSWORD, &format!("{PASSWORD}x")));
    let output = host.run(&["doctor", "--require", "stores"]);
    let shown = text(&output.stdout) + &text(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    assert!(shown.contains("AccessDenied") && shown.contains("authentication"), "{shown}");
    assert_no_credentials(&shown);
}

#[test]
fn a_deletion_reaches_both_shared_stores_and_the_history_that_was_moved() {
    let Some((team, s3)) = Team::shared() else { return };
    let local = Sandbox::new();
    let id = local.replay_fault(1, &[])["issue"]["id"].take();
    let host = team.joined_by(local);
    host.json(&["sync", "--all"]);
    report_fault(&team.host(), 2, &[]);
    let done = host.json(&["issues", "delete", id.as_str().unwrap(), "--yes"]);
    assert_eq!((done["bundles"].as_array().unwrap().len(), &done["left"]), (2, &json!([])));
    assert_eq!(counts(&team.host()), [0; 0]);
    assert!(s3.keys(&team.evidence).iter().all(|key| key.contains("expiry/")));
    assert!(host.files_holding("parse").is_empty());
}
