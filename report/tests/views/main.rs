//! Every view, of an ordinary incident and of awkward ones.
#![allow(clippy::unwrap_used)]

mod browser;
mod chromium;
mod documents;
mod hostile;
mod incident;
mod rendered;
mod size;
mod terminal;
