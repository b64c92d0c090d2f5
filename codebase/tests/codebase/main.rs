//! The crate's public surface, on real folders, repositories and bundles.
#![allow(clippy::unwrap_used)]

mod discovery;
mod functions;
mod history;
mod placing;
mod reading;
mod search;
mod source_maps;
mod tree;
