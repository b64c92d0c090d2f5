//! A folder per outside system. An adapter returns what it found, or a
//! [`Limitation`](monitor_model::Limitation) that says why it could not and what would help.
//!
//! ```
//! use std::path::Path;
//! use std::time::Duration;
//!
//! use monitor_adapters::{Environment, codemap};
//! use monitor_model::{Code, Window};
//!
//! let bare = Environment::default().with("PATH", "");
//! let found = codemap::correlate_in(&bare, Path::new("."), &[], &Window::of(Duration::from_secs(8)));
//! assert_eq!(found.unwrap_err().code, Code::CompanionMissing);
//! ```

pub mod codemap;
pub mod companions;
pub mod fcheap;
#[cfg(fuzzing)]
pub mod fuzzing;
pub mod profilers;
pub mod recorder;
pub mod ssh;
pub mod vecgrep;

mod bun;
mod deno;
mod go;
mod http;
mod inspector;
mod jvm;
mod native;
mod node;
mod python;
mod runtime;
mod tool;

pub use runtime::{EntryPoint, Observed, Request, Runtime, Touched};
pub use tool::Environment;

/// The first that recognises a process is its runtime. The last recognises all.
static RUNTIMES: &[&Runtime] = &[
    &node::RUNTIME,
    &deno::RUNTIME,
    &bun::RUNTIME,
    &jvm::RUNTIME,
    &python::RUNTIME,
    &go::RUNTIME,
    &native::RUNTIME,
];
