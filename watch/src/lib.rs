//! The loop that decides when to alert and when to investigate.
//!
//! One thread takes the readings and decides. Whatever can be slow (an investigation, the alert history, a
//! webhook, a notification) has a thread of its own behind a bounded queue. All timing is on the monotonic clock.
//!
//! ```no_run
//! use monitor_watch::{Event, Options, watch};
//!
//! let mut options = Options::default();
//! (options.names, options.investigate) = (vec!["shop".into()], true);
//! let engine = monitor_engine::Engine::open(None, None);
//! watch(&engine, options, &monitor_model::Window::endless(), |event| {
//!     if let Event::Stash { kept, .. } = event {
//!         println!("{}", kept.finding.summary);
//!     }
//! })?;
//! # Ok::<(), monitor_engine::Error>(())
//! ```

mod actions;
mod alert_log;
mod background;
mod cooldown;
mod delivery;
mod dispatch;
mod event;
mod history;
mod notification;
mod options;
mod selection;
mod watched;
mod watcher;
mod watchlist;
mod webhook;
mod worker;

pub use event::Event;
pub use options::Options;
pub use watcher::watch;
