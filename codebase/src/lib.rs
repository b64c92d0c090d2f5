//! A codebase: where it is, which of its files a profile means, the function around a line, the line's
//! last commit, code that calls or resembles it, and source maps.
//!
//! Every file is reached through [`monitor_model::Files`], so with the rights of the process that named it.
//!
//! ```
//! use std::sync::Arc;
//!
//! use monitor_model::LocalFiles;
//! use monitor_codebase::{Codebase, Recorded};
//!
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("cart.py"), "def total(items):\n    return sum(items)\n")?;
//! let codebase = Codebase::at(Arc::new(LocalFiles), folder.path())?;
//!
//! let placed = codebase.place(&[Recorded { path: "/build/shop/cart.py", function: "total" }]);
//! let file = codebase.read(&placed["/build/shop/cart.py"])?;
//! assert_eq!(file.enclosing(2).map(|function| function.name).as_deref(), Some("total"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod detached;
mod file;
#[cfg(fuzzing)]
pub mod fuzzing;
mod history;
mod ignored;
mod language;
mod package;
mod paths;
mod search;
mod sourcemap;
mod symbol;
mod text;
mod tree;
mod walk;

pub use file::{Definition, SourceFile};
pub use history::{HistoryError, LineHistory};
pub use package::{Installed, package_of, read_classes};
pub use search::{Query, Search};
pub use tree::project::without_releases;
pub use tree::{Codebase, CodebaseError, Recorded};

pub use self::sourcemap::{Original, OriginalFunction, SourceMap, SourceMapError};
