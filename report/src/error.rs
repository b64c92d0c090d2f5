//! Why a report could not be made.

use crate::Format;

/// Why a report could not be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The name is not a format's.
    #[error("`{0}` is not a format; use one of {all}", all = Format::ALL.map(Format::as_str).join(", "))]
    UnknownFormat(String),
    /// The format holds only stacks, and there are none.
    #[error("this bundle has no stacks to write as {0}; html, markdown and json show what it has")]
    NoProfile(Format),
    /// The format spells out every stack, and the result would be too large to read back.
    #[error("as {0} this profile's stacks would take over 1 GiB; html and svg draw it in brief")]
    TooLarge(Format),
    /// inferno refused, or drew something unexpected.
    #[error("cannot draw the flame graph: {0}")]
    FlameGraph(String),
    /// The report could not be serialized.
    #[error("cannot write the report as JSON")]
    Json(#[from] serde_json::Error),
}
