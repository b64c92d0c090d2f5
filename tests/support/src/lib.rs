//! What the tests and benchmarks of several crates share: skipping aloud, a test in a process of its own, a disk to fill,
//! memory to damage, and a real PostgreSQL and S3 server. The servers are on free loopback ports, in a temporary folder,
//! and gone when their owner is dropped or its process ends.
//!
//! ```no_run
//! let Some(postgres) = monitor_test_support::Postgres::shared() else { return };
//! let url = postgres.url(&postgres.new_database());
//! ```
#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod certificates;
mod damage;
mod needs;
mod ports;
mod postgres;
mod rerun;
mod s3;
mod scale;
mod site;
mod small_disk;

pub use damage::{Frozen, changed_words, damages};
pub use needs::{installed, skip};
pub use ports::free_port;
pub use postgres::{PASSWORD, Postgres};
pub use rerun::Rerun;
pub use s3::{ACCESS_KEY, S3, SECRET_KEY};
pub use scale::{compare_sizes, size_heading};
pub use small_disk::SmallDisk;
