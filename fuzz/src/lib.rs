//! What must hold for any input. Each program in `targets/` hands libFuzzer's bytes to one check.

#[cfg(feature = "evidence")]
pub mod evidence;
pub mod profile;
pub mod text;
