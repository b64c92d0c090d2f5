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

mod code;
mod context;
mod files;
mod finding;
mod identity;
mod investigation;
mod issue;
mod limitation;
mod measure;
mod observation;
mod profile;
mod receipt;
mod stash;
mod text;
mod units;
mod window;

pub use code::{Commit, Correlation, SemanticHit, SourceLine};
pub use context::RunContext;
pub use files::{Files, LocalFiles, read_capped};
pub use finding::{CallStep, Confidence, Finding, Precision, Suspect, Symptom};
pub use identity::{CodeMap, ProcessIdentity};
pub use investigation::{Investigation, ProfileSummary, Step, StepName, StepStatus, Symbol, Verdict};
pub use issue::{EvidenceRef, Issue, IssueStatus, Novelty, Occurrence, OccurrenceRun};
pub use limitation::{Code, Limitation};
pub use measure::{Cgroup, DescriptorGroup, HostLoad, Measurements, Reading, ThreadState, Wait};
pub use observation::{Aspect, Observation, Point};
pub use profile::{Frame, FrameId, Node, NodeId, Profile, ProfileBuilder, ProfileKind, Task, Unit};
pub use receipt::{Receipt, hex, sha256_hex};
pub use stash::{Artifact, ArtifactProducer, ArtifactRef, INCIDENT_KIND, INCIDENT_URI_PREFIX, Stash};
pub use text::{clip, printable};
pub use units::{bytes_text, count_text, parse_duration, percent, seconds_text};
pub use window::{Cut, Window};
