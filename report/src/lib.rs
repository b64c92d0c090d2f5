//! Terminal, HTML, Markdown and flame graph views of a result, and its profile in other tools' formats.
//!
//! Names, paths and source lines come from the target, and stay text in every view.
//!
//! ```
//! use monitor_report::terminal::{Column, Terminal};
//!
//! let terminal = Terminal { width: 80, now: jiff::ZonedDateTime::now() };
//! let rows = [vec!["4242".to_owned(), "node\x1b[2J".to_owned()]];
//! let table = terminal.table(&[Column::right("PID"), Column::left("NAME")], &rows);
//! assert!(table.ends_with("4242  node\\u{1b}[2J\n"));
//! ```

mod error;
mod flame;
mod format;
mod html;
mod json;
mod markdown;
pub mod services;
pub mod terminal;
mod wording;

pub use error::Error;
pub use format::{Format, render};
pub use html::comparison_html;
pub use markdown::comparison_markdown;
