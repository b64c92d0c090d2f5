//! The one settings file, and where monitor keeps its data.
//!
//! ```
//! let paths = monitor_config::Paths::from(|name| (name == "HOME").then(|| "/home/app".into()));
//! assert_eq!(paths.issues()?, std::path::Path::new("/home/app/.local/share/monitor/issues.db"));
//! # Ok::<(), monitor_config::NoHome>(())
//! ```

mod paths;

pub use paths::{NoHome, Paths};
