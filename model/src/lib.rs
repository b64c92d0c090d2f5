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
mod issue;
mod limitation;
mod profile;
mod receipt;
mod stash;
mod text;
mod window;

pub use code::{Commit, Correlation, SemanticHit, SourceLine};
pub use context::RunContext;
pub use files::{Files, LocalFiles, read_capped};
pub use finding::{CallStep, Confidence, Finding, Precision, Suspect, Symptom};
pub use issue::{EvidenceRef, Issue, IssueStatus, Novelty, Occurrence, OccurrenceRun};
pub use limitation::{Code, Limitation};
pub use profile::{Frame, FrameId, Node, NodeId, Profile, ProfileBuilder, ProfileKind, Task, Unit};
pub use receipt::{Receipt, hex, sha256_hex};
pub use stash::{Artifact, ArtifactProducer, ArtifactRef, INCIDENT_KIND, INCIDENT_URI_PREFIX, Stash};
pub use text::{clip, printable};
pub use window::{Cut, Window};
