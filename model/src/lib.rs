//! The vocabulary that every other crate speaks. Its only I/O is [`LocalFiles`], the plainest [`Files`].
//!
//! ```
//! use monitor_model::{Frame, ProfileBuilder, ProfileKind, Unit};
//!
//! let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Count);
//! let stack = builder.stack_of([Frame::named("main"), Frame::named("parse")]);
//! builder.add(stack, 9.0, 9);
//! assert_eq!(builder.finish().samples(), 9);
//! ```

mod alert_record;
mod code;
mod code_map;
mod comparison;
mod context;
mod dossier;
mod files;
mod finding;
mod history;
mod identity;
mod investigation;
mod issue;
mod limitation;
mod listing;
mod machine;
mod measurements;
mod observation;
mod profile;
mod receipt;
mod rust_name;
mod stash;
mod text;
mod units;
mod window;

pub use alert_record::AlertRecord;
pub use code::{Commit, Correlation, SemanticHit, SourceLine};
pub use code_map::CodeMap;
pub use comparison::{ComparedProfile, Comparison, FunctionChange, Measure, Movement, Outcome};
pub use context::RunContext;
pub use dossier::Dossier;
pub use files::{Files, LocalFiles, Opener, read_capped};
pub use finding::{Advice, CallStep, Confidence, Finding, Precision, Suspect, Symptom};
pub use history::{Bucket, IssueHistory, Sighting};
pub use identity::{HeapHabit, ProcessIdentity};
pub use investigation::{Investigation, ProfileSummary, Step, StepName, StepStatus, Symbol, Verdict};
pub use issue::{EvidenceRef, Issue, IssueStatus, Novelty, Occurrence, OccurrenceRun};
pub use limitation::{Code, Limitation};
pub use listing::{IssueDetail, IssueLease, IssuePage, StatusChange};
pub use machine::*;
pub use measurements::{Cgroup, DescriptorGroup, HostLoad, Measurements, Reading, ThreadState, Wait};
pub use observation::{Aspect, Observation, Point};
pub use profile::{Frame, FrameId, Node, NodeId, Profile, ProfileBuilder, ProfileKind, Task, Unit};
pub use receipt::{Receipt, hex, sha256_hex};
pub use rust_name::plain_rust_name;
pub use stash::{Artifact, ArtifactProducer, ArtifactRef, INCIDENT_KIND, INCIDENT_URI_PREFIX, Stash};
pub use text::{clip, printable};
pub use units::{bytes_text, count_text, counted, parse_duration, percent, seconds_text};
pub use window::{Cut, Window};
