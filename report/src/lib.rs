//! Views of a result.

pub mod terminal;
mod wording;
