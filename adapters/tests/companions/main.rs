//! The companions against the doubles in `fixtures/companions`, and the recorder against real ffmpeg.
#![allow(clippy::unwrap_used)]

mod codemap;
mod doctor;
mod fcheap;
#[cfg(target_os = "linux")]
mod recorder;
mod stage;
mod vecgrep;
