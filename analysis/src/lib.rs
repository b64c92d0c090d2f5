//! From a recording to a finding, and to what would make it surer. Every function here is pure, and every
//! threshold of monitor's judgement is here.
//!
//! ```
//! use monitor_model::{CodeMap, Frame, ProfileBuilder, ProfileKind, Recording, Unit};
//!
//! let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Count);
//! let stack = builder.stack_of([Frame::named("parse").at("app.c", 7), Frame::named("memcpy")]);
//! builder.add(stack, 500.0, 500);
//! let recording = Recording::of_file(builder.finish(), "folded", CodeMap::default());
//! assert_eq!(monitor_analysis::assess(&recording).unwrap().finding.culprit.unwrap().line, Some(7));
//! ```

pub mod alerts;

mod advice;
mod assess;
mod blame;
mod cause;
mod diff;
mod fingerprint;
mod growth;
mod heaps;
mod heuristics;
mod interpretation;
mod libraries;
mod origin;
mod overview;
mod runtimes;
mod symbols;
mod symptoms;
mod triage;
mod waits;
mod wording;

pub use advice::advise;
pub use assess::{Assessment, Want, assess};
pub use blame::HotSpot;
pub use diff::{By, DifferentKinds, Side, compare, own_frames};
pub use fingerprint::{FINGERPRINT_VERSION, fingerprint, without_content_hash};
pub use heaps::kept;
pub use heuristics::process_alerts;
pub use interpretation::interpret;
pub use origin::{is_system_module, may_be_own};
pub use overview::{ROUND_SECONDS, assess_round};
pub use runtimes::is_wrapper;
pub use symbols::top_symbols;
pub use symptoms::{Doubt, Examination, Fault, LONGEST_SECONDS, examine};
pub use triage::triage;
pub use waits::lanes::lanes;
