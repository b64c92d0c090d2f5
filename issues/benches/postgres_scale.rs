//! The issue store in PostgreSQL, over TLS on loopback, at two sizes.

mod scale;

use monitor_issues::{Server, Store};
use monitor_test_support::Postgres;
use scale::{MULTIPLY, Outcome, SIZES};

fn main() -> Outcome {
    let postgres = Postgres::start().ok_or("this needs PostgreSQL; `just bench` installs it")?;
    let databases = SIZES.map(|_| postgres.new_database());
    let open = |size: usize| -> Outcome<Store> {
        Ok(Store::connect(&Server::from_url(&postgres.url(&databases[size]), |_| None)?)?)
    };
    let configure = |change: &str| {
        postgres.sql("postgres", &format!("ALTER SYSTEM {change}"));
        postgres.sql("postgres", "SELECT pg_reload_conf()");
    };
    configure("SET fsync = off");
    configure("SET max_wal_size = '8GB'");
    for (size, database) in databases.iter().enumerate() {
        scale::seed(&open(size)?, SIZES[size])?;
        // As a replica, it checks no foreign keys.
        let hurried = "SET session_replication_role = replica; SET work_mem = '256MB'; SET jit = off";
        postgres.sql(database, &format!("SET search_path = monitor; {hurried}; {MULTIPLY}"));
        // What autovacuum would have done over the life of such a store.
        postgres.sql(database, "VACUUM ANALYZE");
    }
    configure("RESET ALL");
    postgres.sql("postgres", "CHECKPOINT");
    scale::compare("PostgreSQL", &open)
}
