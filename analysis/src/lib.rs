//! From measurements and profiles to a finding. Every function here is pure.
//!
//! ```
//! use monitor_analysis::{Case, diagnose};
//! use monitor_model::{Aspect, CodeMap, Frame, Observation, ProfileBuilder, ProfileKind, Unit};
//!
//! let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Count);
//! let stack = builder.stack_of([Frame::named("parse").at("app.c", 7), Frame::named("memcpy")]);
//! builder.add(stack, 500.0, 500);
//! let observations = [Observation { profile: Some(builder.finish()), ..Observation::of(Aspect::Cpu) }];
//! let case = Case { live: None, observations: &observations, code: &CodeMap::default() };
//! assert_eq!(diagnose(&case).finding.culprit.unwrap().line, Some(7));
//! ```

pub mod alerts;

mod advice;
mod blame;
mod diagnose;
mod diff;
mod fingerprint;
mod heuristics;
mod libraries;
mod origin;
mod symbols;
mod symptoms;
mod trend;
mod triage;
mod wording;

pub use advice::advise;
pub use blame::HotSpot;
pub use diagnose::{Case, Diagnosis, Live, diagnose};
pub use diff::{DifferentKinds, Side, compare, own_frames};
pub use fingerprint::{FINGERPRINT_VERSION, fingerprint, without_content_hash};
pub use heuristics::process_alerts;
pub use origin::{is_system_module, may_be_own};
pub use symbols::top_symbols;
pub use symptoms::{collector_spins, memory_is_rising, symptoms_of, wants_stacks};
pub use triage::{Complaint, Triage, triage};
