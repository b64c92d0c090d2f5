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

mod action;
mod alert_record;
mod code;
mod code_map;
mod comparison;
mod context;
mod ending;
mod files;
mod finding;
mod history;
mod identity;
mod investigation;
mod issue;
mod limitation;
mod listing;
mod machine;
mod mask;
mod measurements;
mod review;

mod profile;
mod receipt;
mod recording;
mod rust_name;
mod stash;
mod text;
mod traffic;
mod units;
mod wait;
mod window;

pub use action::{Action, Audience, NextStep, Voice};
pub use alert_record::AlertRecord;
pub use code::{Commit, Correlation, SemanticHit, SourceLine};
pub use code_map::{CodeMap, Package};
pub use comparison::{ComparedProfile, Comparison, FunctionChange, Measure, Movement, Outcome};
pub use context::RunContext;
pub use ending::CommandEnding;
pub use files::{Files, LocalFiles, NoFiles, Opener, read_capped};
pub use finding::{
    Advice, CallStep, Cause, Confidence, Finding, KeptBy, Party, Precision, Suspect, Symptom, TimeShare,
    WaitKind, WaitsFor,
};
pub use history::{Bucket, IssueHistory, Sighting};
pub use identity::{HeapHabit, ProcessIdentity};
pub use investigation::{Investigation, Member, ProfileSummary, Step, StepName, StepStatus, Symbol, Verdict};
pub use issue::{Debut, EvidenceRef, Issue, IssueStatus, Note, Novelty, Occurrence, OccurrenceRun};
pub use limitation::{Code, Limitation};
pub use listing::{IssueDetail, IssueLease, IssuePage, StatusChange};
pub use machine::*;
pub use mask::{mask, mask_and_clip, mask_json, masked};
pub use measurements::{Cgroup, DescriptorGroup, HostLoad, Measurements, Reading, ThreadState};
pub use profile::{
    Extent, Frame, FrameId, Node, NodeId, Profile, ProfileBuilder, ProfileKind, Span, Task, Timeline, Unit,
};
pub use receipt::{Receipt, hex, sha256_hex};
pub use recording::{
    Chunk, Ended, Point, ProcessKey, Recording, Signal, Source, Stream, Track, WindowSummary,
};
pub use review::{Lane, Review, Stretch};
pub use rust_name::plain_rust_name;
pub use stash::{Artifact, ArtifactProducer, ArtifactRef, INCIDENT_KIND, INCIDENT_URI_PREFIX, Stash};
pub use text::{clip, decode_text, decode_text_exactly, printable};
pub use traffic::{Link, Peer, Traffic};
pub use units::{bytes_text, count_text, counted, parse_duration, percent, seconds_text};
pub use wait::Wait;
pub use window::{Cut, Window};
