//! A real PostgreSQL and a real S3 server for tests: on free loopback ports, in a temporary folder, and gone
//! when their owner is dropped or its process ends.
//!
//! ```no_run
//! let Some(postgres) = monitor_test_servers::Postgres::shared() else { return };
//! let url = postgres.url(&postgres.new_database());
//! ```
#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod certificates;
mod postgres;
mod s3;
mod site;

pub use postgres::{PASSWORD, Postgres};
pub use s3::{ACCESS_KEY, S3, SECRET_KEY};
