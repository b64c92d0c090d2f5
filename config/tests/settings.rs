//! The settings file, read and changed on a real file system.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test by panicking")]

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;

use monitor_config::{Editor, Refusal, Settings, SettingsError, SettingsFile};
use serde_json::{Value, json};
use tempfile::TempDir;

const V1: &str = include_str!("fixtures/v1.toml");

fn at(path: &Path) -> SettingsFile {
    SettingsFile::locate(Some(path), |name| (name == "HOME").then(|| "/home/app".into()))
}

fn holding(content: impl AsRef<[u8]>) -> (TempDir, SettingsFile) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.toml");
    fs::write(&path, content).unwrap();
    (folder, at(&path))
}

fn content(file: &SettingsFile) -> String {
    fs::read_to_string(file.path().unwrap()).unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

fn refusal(file: &SettingsFile, changes: &[(&str, Value)], editor: Editor) -> Refusal {
    let before = content(file);
    let Err(SettingsError::Refused(refusal)) = file.change(changes, editor) else {
        panic!("{changes:?} passed")
    };
    assert_eq!(content(file), before);
    refusal
}

#[test]
fn version_1_is_read_and_no_credential_is_shown() {
    let settings = holding(V1).1.read().unwrap();
    let expected = json!({
        "thresholds.cpu": 95.5, "thresholds.memory": 80, "thresholds.disk": 0,
        "intervals.tick": "500ms", "intervals.sick_for": "20s",
        "intervals.alert_cooldown": "2m", "intervals.investigation_cooldown": "1h",
        "retention.evidence": "30d", "retention.alerts": "never",
        "retention.disk_cap": "500MB", "retention.metrics": "10m",
        "webhook.url": "https://hooks.example.com/***",
        "display.theme": "dark", "display.layout": "minimal", "machine.accept_container": true,
        "stores.issues": "postgres://monitor:***@db.example.com/ops?sslmode=require",
        "stores.evidence": "s3://incidents/shop", "stores.metadata_credentials": true,
        "servers.web.host": "web1.example.com", "servers.web.user": "deploy", "servers.web.port": 2222,
        "servers.web.key": "/home/app/.ssh/deploy", "servers.web.bin": "/opt/monitor/bin/monitor",
        "servers.web.local": false, "servers.web.sudo": false, "servers.web.push": false,
        "servers.here.sudo": false, "servers.here.push": false,
        "servers.here.host": "here", "servers.here.user": null, "servers.here.port": null,
        "servers.here.key": null, "servers.here.bin": "monitor", "servers.here.local": true,
    });
    assert_eq!(json!(settings.values()), expected);
    assert!(!format!("{settings:?}").contains("s3cret"));
    assert!(settings.webhook.unwrap().expose().ends_with("/s3cret"));
}

#[test]
fn a_password_stays_hidden_wherever_it_is_in_a_url() {
    for url in
        ["u:s3/cret@db/x", "u:s3?cret@db/x", "u:s3@cret@db", "db/x?password=s3@cret", "db?password=s3&cret"]
    {
        let settings = holding(format!("stores.issues = 'postgres://{url}'")).1.read().unwrap();
        let shown = settings.stores.issues.unwrap().to_string();
        assert!(!shown.contains("s3") && !shown.contains("cret"), "{shown}");
    }
}

#[test]
fn the_file_reads_the_same_however_it_was_saved() {
    let windows = format!("\u{feff}{}", V1.replace('\n', "\r\n"));
    let forms = [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        V1.replace('\n', "\r").into_bytes(),
    ];
    let expected = holding(V1).1.read().unwrap();
    for form in forms {
        let (_folder, file) = holding(form);
        assert_eq!(file.read().unwrap(), expected);
        file.change(&[("thresholds.disk", json!(1))], Editor::User).unwrap();
        assert_eq!(content(&file).replace('\r', ""), V1.replace("disk = 0", "disk = 1"));
    }
}

#[test]
fn a_packed_file_or_an_unmarked_encoding_is_refused_by_name() {
    let utf16 = V1.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for form in [gzip(V1.as_bytes()), utf16, b"# a\xf1o\n".to_vec()] {
        assert!(holding(form).1.read().unwrap_err().to_string().contains("save it as plain UTF-8"));
    }
}

#[test]
fn only_the_usual_file_may_be_missing_and_none_may_be_huge() {
    let (folder, bomb) = holding(vec![b'#'; 2 << 20]);
    assert!(bomb.read().unwrap_err().to_string().contains("larger than"));
    let usual = SettingsFile::locate(None, |name| (name == "HOME").then(|| folder.path().into()));
    assert_eq!(usual.read().unwrap(), Settings::default());
    assert!(matches!(at(&folder.path().join("typo.toml")).read(), Err(SettingsError::Read { .. })));
    assert!(at(folder.path()).read().unwrap_err().to_string().contains("not a regular file"));
}

#[test]
fn a_mistake_names_its_file_line_and_key() {
    for (text, expected) in [
        ("[thresholds]\n\ncpu = 101", ":3: thresholds.cpu must be a percentage"),
        (
            "[thresholds]\nmemroy = 1",
            ":2: thresholds.memroy is not a setting; the nearest is thresholds.memory",
        ),
        ("[treshold]\ndisk = 1", ":1: treshold is not a setting; the nearest is thresholds.disk"),
        ("\ntick = '1s'", ":2: tick is not a setting; the nearest is intervals.tick"),
        ("[servers.a]\nprot = 22", ":2: servers.a.prot is not a setting; the nearest is servers.a.port"),
        ("[intervals]\ntick = 5 s3cret", ":2: intervals.tick is not valid TOML"),
        ("[display]\ntheme = 'dark'\ntheme = 'dark'", ":3: display.theme is not valid TOML"),
        ("retention = { evidence = 30 }", ":1: retention.evidence must be a duration with its unit"),
        ("[servers.a]\npassword = 's3cret'", ":2: servers.a.password cannot hold a password"),
        ("[servers.a]\nhost = '-v'", ":2: servers.a.host must be a plain name"),
        ("[[servers]]\nname = 'a'", ":1: servers must be a table"),
        ("[webhook]\nurl = 'ftp://example.com/s3cret'", ":2: webhook.url must be an http"),
        ("future = 1\nversion = 2", ":2: version is 2, and this monitor reads 1"),
    ] {
        let (_folder, file) = holding(text);
        let message = file.read().unwrap_err().to_string();
        assert!(message.starts_with(&format!("{}{expected}", file.path().unwrap().display())), "{message}");
        assert!(!message.contains("s3cret"), "{message}");
    }
}

#[test]
fn a_change_keeps_comments_and_links_and_is_private() {
    let (folder, real) = holding(V1);
    let link = folder.path().join("link.toml");
    symlink("config.toml", &link).unwrap();
    let changes = [("thresholds.cpu", json!("70")), ("thresholds.memory", json!(80))];
    let outcome = at(&link).change(&changes, Editor::Tool).unwrap();
    assert_eq!(json!(outcome), json!({"changed": {"thresholds.cpu": {"from": 95.5, "to": 70}}}));
    assert_eq!(content(&real), V1.replace("95.5", "70"));
    assert!(link.is_symlink());
    assert_eq!(link.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn servers_and_values_can_be_added_to_any_style_of_file_and_taken_out() {
    for text in
        ["", "# only a comment", "servers = { a = { port = 1 } }", "servers.a.port = 1\nthresholds.disk = 5"]
    {
        let (_folder, file) = holding(text);
        let changes = [("servers.db.example.com.port", json!("22")), ("thresholds.cpu", json!(0.01))];
        file.change(&changes, Editor::User).unwrap();
        let settings = file.read().unwrap();
        assert_eq!((settings.servers["db.example.com"].port, settings.thresholds.cpu), (Some(22), 0.01));
        let changes = [("servers.db.example.com", Value::Null), ("thresholds.cpu", Value::Null)];
        file.change(&changes, Editor::User).unwrap();
        assert_eq!(file.read().unwrap(), holding(text).1.read().unwrap());
        assert!(content(&file).starts_with("version = 1\n"));
    }
}

#[test]
fn a_refused_request_changes_nothing() {
    let (_folder, file) = holding(V1);
    let with = |key| [("thresholds.cpu", json!(1)), (key, json!("x"))];
    assert_eq!(refusal(&file, &[], Editor::Tool), Refusal::Empty);
    assert_eq!(
        refusal(&file, &with("api_Token"), Editor::Tool),
        Refusal::SecretName { refused_keys: vec!["api_Token".into()] }
    );
    for key in ["webhook.url", "stores.issues", "servers.web.bin", "machine.accept_container", "thresholds"] {
        let Refusal::NotWritable { refused_keys, writable_keys } = refusal(&file, &with(key), Editor::Tool)
        else {
            panic!("{key}");
        };
        assert!(refused_keys == [key] && writable_keys.contains(&"intervals.tick"));
    }
    assert!(matches!(refusal(&file, &with("intervals.tick"), Editor::Tool), Refusal::InvalidValue { .. }));
    assert!(matches!(refusal(&file, &with("intervals.tock"), Editor::User), Refusal::UnknownKey { .. }));
}

#[test]
fn a_broken_file_is_mended_one_key_at_a_time() {
    let (_folder, file) = holding("[thresholds]\ncpu = 900\nmem = 1\n");
    let outcome = file.change(&[("thresholds.cpu", json!(9))], Editor::User).unwrap();
    assert!(outcome.remaining_mistake.unwrap().contains("thresholds.mem is not a setting"));
    file.change(&[("thresholds.mem", Value::Null)], Editor::User).unwrap();
    assert_eq!(file.read().unwrap().thresholds.cpu, 9.0);
}

#[test]
fn changes_made_at_once_are_all_kept() {
    let (_folder, file) = holding("");
    std::thread::scope(|scope| {
        for port in 1..=12 {
            let file = &file;
            scope.spawn(move || {
                file.change(&[(&format!("servers.s{port}.port"), json!(port))], Editor::User).unwrap()
            });
        }
    });
    assert_eq!(file.read().unwrap().servers.len(), 12);
}

#[test]
fn a_change_by_root_gives_away_nothing_but_the_settings() {
    let (folder, file) = holding("");
    let (other, lock) = (folder.path().join("other"), folder.path().join(".config.toml.lock"));
    if chown(file.path().unwrap(), Some(4242), None).is_err() {
        return eprintln!("skipped: only root can change a file's owner");
    }
    let change = || file.change(&[("thresholds.cpu", json!(9))], Editor::User).unwrap();
    let owner = |path: &Path| path.metadata().unwrap().uid();
    change();
    assert_eq!([owner(file.path().unwrap()), owner(&lock)], [4242; 2]);

    fs::write(&other, "").unwrap();
    fs::remove_file(&lock).unwrap();
    symlink(&other, &lock).unwrap();
    change();
    assert_eq!(owner(&other), owner(folder.path()));
}
