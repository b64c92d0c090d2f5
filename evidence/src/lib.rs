//! Evidence bundles: written atomically, verified whenever they are opened, and expired on request. An
//! [`Archive`] keeps them in a folder, and a [`SharedArchive`] in S3.
//!
//! ```
//! use monitor_evidence::{Archive, NewBundle, Trigger};
//!
//! # let folder = tempfile::tempdir()?;
//! let archive = Archive::at(folder.path().join("incidents"));
//! let stash = archive.write(NewBundle {
//!     ttl: Some("7d".parse()?),
//!     files: vec![("profile.data".into(), b"main;parse 9\n".to_vec())],
//!     ..NewBundle::new(Trigger::Manual, "capture-1", jiff::Timestamp::now())
//! })?;
//! assert_eq!(archive.open(&stash.uri)?.file("profile.data"), Some(&b"main;parse 9\n"[..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod archive;
mod bundle;
mod copy;
mod disk;
mod entry;
mod error;
mod expiry;
mod folder;
mod limits;
mod manifest;
mod reference;
mod shared;
mod staging;
mod transfer;
mod ttl;

pub use archive::{Archive, Listing};
pub use bundle::Bundle;
pub use entry::{Citer, CopyState, Entry};
pub use error::{Error, Flaw};
pub use expiry::ExpiredBundle;
pub use limits::{MAX_BUNDLE_BYTES, MAX_FILE_BYTES};
pub use manifest::{DeclaredFile, Manifest, NewBundle, Trigger};
pub use reference::denotes_bundle;
pub use shared::{Bucket, Hold, SharedArchive, SharedError};
pub use ttl::{Ttl, TtlError};
