//! Passwords, TLS and privileges, on a real PostgreSQL.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use monitor_issues::{Error, IssueQuery, Server, Store};
use monitor_model::IssueStatus;
use monitor_test_support::{PASSWORD, Postgres};

use crate::{at, seen};

/// The error is checked to hold no password.
fn connect(url: &str, variables: &[(&str, &str)]) -> Result<Store, String> {
    let variable = |name: &str| Some(variables.iter().find(|(key, _)| *key == name)?.1.to_owned());
    let outcome = Server::from_url(url, variable).and_then(|server| Store::connect(&server));
    let shown = format!("{outcome:?} {:?}", outcome.as_ref().map_err(Error::to_string));
    assert!(!shown.contains("sesame"), "{shown}");
    outcome.map_err(|error| error.to_string())
}

#[track_caller]
fn assert_refused(outcome: Result<Store, String>, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn the_password_comes_from_the_url_a_variable_or_the_password_file() {
    let Some(postgres) = Postgres::shared() else { return };
    let (database, port, home) =
        (postgres.new_database(), postgres.port().to_string(), tempfile::tempdir().unwrap());
    let url = postgres.url_as("admin", &database);
    connect(&postgres.url(&database), &[("PGPASSWORD", "wrong")]).unwrap();
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &port),
        ("PGDATABASE", &database),
        ("PGUSER", "admin"),
        ("PGPASSWORD", PASSWORD),
    ];
    connect("postgres://", &variables).unwrap();
    connect(&format!("postgres://admin@:{port}/{database}?host={}", postgres.file("").display()), &[])
        .unwrap();
    assert_refused(connect(&url, &[]), "asks for a password");
    assert_refused(connect(&url, &[("PGPASSWORD", "sesame-wrong")]), "password authentication failed");
    assert_refused(connect(&postgres.url("missing"), &[]), "create the database");

    let (file, home) = (home.path().join(".pgpass"), [("HOME", home.path().to_str().unwrap())]);
    let escaped = PASSWORD.replace('-', "\\-");
    fs::write(&file, format!("\u{feff}# a note\r\n*:1:*:*:wrong\r\n127.0.0.1:{port}:*:admin:{escaped}\r\n"))
        .unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    assert_refused(connect(&url, &home), "chmod 600");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    connect(&url, &home).unwrap();

    let sockets = postgres.file("").display().to_string();
    postgres.sql(&database, &format!("CREATE ROLE socket_user SUPERUSER LOGIN PASSWORD '{PASSWORD}'"));
    let over_socket = format!("postgres://socket_user@:{port}/{database}?host={sockets}&keepalives=1");
    fs::write(&file, format!("/elsewhere:*:*:*:wrong\n{sockets}:{port}:*:socket_user:{escaped}\n")).unwrap();
    connect(&over_socket, &home).unwrap();
    assert_refused(connect(&over_socket, &[]), "asks for a password");
}

#[test]
fn each_sslmode_checks_what_it_promises() {
    let Some(mut postgres) = Postgres::start() else { return };
    let (database, folder) = (postgres.new_database(), postgres.file("").display().to_string());
    let url = postgres.url(&database);
    let with = |query: &str| connect(&format!("{url}?{}", query.replace("./", &folder)), &[]);
    for (query, is_encrypted) in [("", "t"), ("sslmode=require", "t"), ("sslmode=disable", "f")] {
        let _store = with(&format!("{query}&application_name=seen-{query}")).unwrap();
        let sql = format!(
            "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'seen-{query}'"
        );
        assert_eq!(postgres.sql("postgres", &sql), is_encrypted);
    }
    let other_name = "host=other.invalid&hostaddr=127.0.0.1";
    with("sslmode=verify-full&sslrootcert=./ca.crt&channel_binding=require").unwrap();
    with(&format!("sslmode=verify-ca&sslrootcert=./ca.crt&{other_name}")).unwrap();
    assert_refused(
        with(&format!("sslmode=verify-full&sslrootcert=./ca.crt&{other_name}")),
        "not valid for name",
    );
    for mode in ["require", "verify-ca", "verify-full"] {
        assert_refused(with(&format!("sslmode={mode}&sslrootcert=./stranger.crt")), "UnknownIssuer");
    }
    assert_refused(with("sslrootcert=system"), "sslrootcert");
    assert_refused(with("sslmode=require&sslrootcert=./missing.crt"), "cannot read sslrootcert");
    assert_refused(with("sslmode=require&sslrootcert=./ca.key"), "no PEM certificate");

    postgres.sql("postgres", "CREATE ROLE certified SUPERUSER LOGIN");
    assert_refused(with("sslmode=require&user=certified"), "client certificate");
    with("sslmode=require&user=certified&sslcert=./client.crt&sslkey=./client.key").unwrap();

    postgres.kill();
    postgres.start_with(Some("self-signed"));
    with("sslmode=verify-full&sslrootcert=./self-signed.crt").unwrap();
    assert_refused(with("sslmode=verify-full&sslrootcert=./ca.crt"), "certificate");
    postgres.kill();
    postgres.start_with(None);
    with("").unwrap();
    assert_refused(with("sslmode=require"), "does not support TLS");
}

#[test]
fn the_documented_privileges_are_enough_and_fewer_are_refused() {
    let Some(postgres) = Postgres::shared() else { return };
    let database = postgres.new_database();
    let guide = include_str!("../../../docs/teams.md");
    let mut scripts = guide.split("```sql\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let mut run_next = || postgres.sql(&database, &scripts.next().unwrap().replace('…', "sesame"));
    let log_in = |role: &str| connect(&postgres.url_as(&format!("{role}:sesame"), &database), &[]);
    let check = |role: &str| {
        Store::check_server(&crate::server_at(&postgres.url_as(&format!("{role}:sesame"), &database)))
    };

    run_next();
    check("monitor_owner").unwrap();
    assert!(check("monitor_host").unwrap_err().to_string().contains("grant the role"));
    assert_refused(log_in("monitor_host"), "grant the role");
    log_in("monitor_owner").unwrap();
    assert_refused(log_in("monitor_host"), "permission denied");
    run_next();

    let host = log_in("monitor_host").unwrap();
    host.check_writable().unwrap();
    let mut new = seen("a", 0);
    (new.evidence, new.host, new.rival_fingerprints) =
        (crate::cited("one"), Some("web-1".into()), vec!["0".repeat(64)]);
    let id = host.record(new).unwrap().issue.id;
    host.set_status(&id, IssueStatus::Resolved, at(1)).unwrap();
    assert!(host.expire_evidence("one").unwrap());

    let reader = log_in("monitor_reader").unwrap();
    assert!(matches!(reader.record(seen("a", 2)), Err(Error::Refused { .. })));
    assert!(matches!(reader.check_writable(), Err(Error::Refused { .. })));
    assert_eq!(reader.list(&IssueQuery::default()).unwrap().issues[0].occurrence_count, 1);
}
