//! A PostgreSQL that is empty, foreign, newer, old, stuck or killed.

use std::sync::Mutex;
use std::sync::mpsc::channel;
use std::time::Duration;

use monitor_issues::{Error, IssueQuery, Store};
use monitor_test_support::Postgres;

use crate::{seen, server_at};

#[test]
fn a_read_creates_nothing_and_other_tables_are_left_alone() {
    let Some(postgres) = Postgres::shared() else { return };
    let database = postgres.new_database();
    let server = server_at(&postgres.url(&database));
    postgres.sql(&database, "CREATE TABLE issues AS SELECT 7");
    postgres.sql(
        &database,
        "CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END';
         CREATE EVENT TRIGGER no_changes ON ddl_command_start EXECUTE FUNCTION refuse()",
    );
    Store::check_server(&server).unwrap();
    postgres.sql(&database, "DROP EVENT TRIGGER no_changes");
    let standby =
        server_at(&format!("{}?options=--default_transaction_read_only=on", postgres.url(&database)));
    assert!(Store::check_server(&standby).unwrap_err().to_string().contains("primary server"));
    assert!(Store::connect_existing(&server).unwrap().is_none());
    assert_eq!(postgres.sql(&database, "SELECT to_regnamespace('monitor')"), "");

    postgres.sql(&database, "CREATE SCHEMA monitor; CREATE TABLE monitor.probes ()");
    assert!(matches!(Store::connect(&server), Err(Error::Foreign { .. })));
    postgres.sql(&database, "DROP TABLE monitor.probes");
    Store::connect(&server).unwrap().record(seen("a", 0)).unwrap();
    assert_eq!(postgres.sql(&database, "TABLE issues"), "7");
}

#[test]
fn a_newer_schema_is_refused_also_by_a_connection_that_was_open() {
    let Some(postgres) = Postgres::shared() else { return };
    let database = postgres.new_database();
    let server = server_at(&postgres.url(&database));
    let store = Store::connect(&server).unwrap();
    postgres.sql(&database, "UPDATE monitor.store SET version = 99");
    let errors = [
        store.record(seen("a", 0)).unwrap_err(),
        store.list(&IssueQuery::default()).unwrap_err(),
        Store::connect(&server).unwrap_err(),
        Store::connect_existing(&server).unwrap_err(),
    ];
    for error in errors {
        assert!(matches!(error, Error::NewerSchema { found: 99, .. }), "{error}");
    }
}

#[test]
fn a_database_of_version_1_opens_whole() {
    let Some(postgres) = Postgres::shared() else { return };
    let database = postgres.new_database();
    postgres.sql(&database, include_str!("../fixtures/v1.sql"));
    crate::files::assert_version_1(
        &Store::connect_existing(&server_at(&postgres.url(&database))).unwrap().unwrap(),
    );
}

#[test]
fn a_healthy_run_of_version_1_is_no_longer_an_issue() {
    let Some(postgres) = Postgres::shared() else { return };
    let database = postgres.new_database();
    postgres.sql(&database, include_str!("../fixtures/v1.sql"));
    postgres.sql(&database, &format!("SET search_path = monitor; {}", crate::kin::FOUND_NOTHING));
    crate::kin::assert_migrated_to_healthy(&Store::connect(&server_at(&postgres.url(&database))).unwrap());
}

#[test]
fn a_failed_or_stuck_statement_keeps_nothing_of_its_transaction() {
    let Some(postgres) = Postgres::shared() else { return };
    let database = postgres.new_database();
    let server = server_at(&postgres.url(&database));
    let store = Store::connect(&server).unwrap();
    let hasty =
        Store::connect(&server.with_deadlines(Duration::from_secs(60), Duration::from_secs(2))).unwrap();
    let before_each_event = |action: &str| {
        let sql = format!(
            "CREATE OR REPLACE FUNCTION trouble() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {action}; RETURN NEW; END';
             CREATE OR REPLACE TRIGGER trouble BEFORE INSERT ON monitor.events FOR EACH ROW EXECUTE FUNCTION trouble()"
        );
        postgres.sql(&database, &sql);
    };
    before_each_event("PERFORM 1 / 0");
    assert!(store.record(seen("a", 0)).unwrap_err().to_string().contains("division by zero"));
    before_each_event("PERFORM pg_sleep(600)");
    assert!(matches!(hasty.record(seen("a", 1)), Err(Error::Busy { .. } | Error::Unreachable { .. })));
    before_each_event("NULL");
    assert_eq!(store.record(seen("a", 2)).unwrap().issue.occurrence_count, 1);
}

#[test]
fn a_server_that_is_frozen_or_down_is_an_error_and_the_next_host_is_tried() {
    let (Some(mut postgres), Some(spare)) = (Postgres::start(), Postgres::shared()) else { return };
    let url = postgres.url("postgres");
    let store = Store::connect(&server_at(&url)).unwrap();
    postgres.set_frozen(true);
    let hasty = server_at(&url).with_deadlines(Duration::from_millis(200), Duration::from_secs(1));
    assert!(Store::connect_existing(&hasty).unwrap_err().to_string().contains("no answer within 0.2 s"));
    postgres.kill();
    let error = store.list(&IssueQuery::default()).unwrap_err();
    assert!(matches!(&error, Error::Unreachable { cause, .. } if cause.contains("refused")), "{error}");

    let both = spare.url(&spare.new_database()).replace('@', &format!("@127.0.0.1:{},", postgres.port()));
    Store::connect(&server_at(&both)).unwrap();
    postgres.start_with(None);
    assert_eq!(store.list(&IssueQuery::default()).unwrap().total, 0);
}

#[test]
fn a_server_killed_in_mid_write_loses_and_doubles_nothing() {
    let Some(mut postgres) = Postgres::start() else { return };
    // The store must not rely on the server's default.
    postgres.sql("postgres", "ALTER DATABASE postgres SET synchronous_commit = off");
    let server = server_at(&postgres.url_as("trusted", "postgres"));
    let stores: Vec<_> = (0..4).map(|_| Store::connect(&server).unwrap()).collect();
    let (promised, failures) = (Mutex::new(Vec::new()), Mutex::new(0));
    std::thread::scope(|scope| {
        let (progress, recorded) = channel();
        for (writer, store) in (0..).zip(stores) {
            let (promised, failures, progress) = (&promised, &failures, progress.clone());
            scope.spawn(move || {
                for second in writer * 1_000_000.. {
                    while let Err(error) = store.record(seen("parse", second)) {
                        assert!(matches!(error, Error::Unreachable { .. }), "{error}");
                        *failures.lock().unwrap() += 1;
                        std::thread::sleep(Duration::from_millis(20));
                    }
                    promised.lock().unwrap().push(format!("parse-{second}"));
                    if progress.send(()).is_err() {
                        return;
                    }
                }
            });
        }
        drop(progress);
        for _ in 0..3 {
            recorded.try_iter().count();
            assert_eq!(recorded.iter().take(15).count(), 15);
            postgres.kill();
            postgres.start_with(None);
        }
    });

    let (store, promised) = (Store::connect(&server).unwrap(), promised.into_inner().unwrap());
    assert!(failures.into_inner().unwrap() >= 3);
    assert!(promised.iter().all(|capture| store.find_capture(capture).unwrap().is_some()));
    let count = promised.len();
    assert_eq!(store.list(&IssueQuery::default()).unwrap().issues[0].occurrence_count, count as u64);
    let sql = "SELECT count(*), (SELECT sum(count) FROM monitor.hourly_counts), (SELECT count(*) FROM monitor.events)
               FROM monitor.occurrences";
    assert_eq!(postgres.sql("postgres", sql), format!("{count}|{count}|{count}"));
}

#[test]
fn the_store_works_from_inside_an_async_runtime() {
    let Some(server) = crate::new_server() else { return };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let recorded = runtime.block_on(async { Store::connect(&server).unwrap().record(seen("a", 0)) });
    assert_eq!(recorded.unwrap().issue.occurrence_count, 1);
}
