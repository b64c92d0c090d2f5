//! The one settings file, and where monitor keeps its data.
//!
//! ```
//! let paths = monitor_config::Paths::from(|name| (name == "HOME").then(|| "/home/app".into()));
//! assert_eq!(paths.issues()?, std::path::Path::new("/home/app/.local/share/monitor/issues.db"));
//! # Ok::<(), monitor_config::NoHome>(())
//! ```

mod address;
mod change;
mod error;
mod file;
mod keys;
mod parse;
mod paths;
mod replace;
mod settings;
mod text;
mod values;

pub use address::Address;
pub use change::{Change, Changed, Editor};
pub use error::{Mistake, Refusal, SettingsError};
pub use file::SettingsFile;
pub use keys::writable_keys;
pub use paths::{NoHome, Paths};
pub use settings::{Display, Intervals, Machine, Retention, Server, Settings, Stores, Thresholds};
pub use values::duration_text;
