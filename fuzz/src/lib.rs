//! What must hold for any input. Each program in `targets/` hands libFuzzer's bytes to one check.

#[cfg(feature = "evidence")]
pub mod evidence;
#[cfg(feature = "host")]
pub mod host;
pub mod profile;
#[cfg(feature = "source")]
pub mod source;
pub mod text;
