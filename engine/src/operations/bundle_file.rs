//! One file of a bundle.

use monitor_model::{bytes_text, clip};

use crate::{Engine, Error};

impl Engine {
    /// A file of a bundle that has just been verified, unless it is larger than `limit` bytes.
    pub fn incident_file(&self, reference: &str, name: &str, limit: usize) -> Result<Vec<u8>, Error> {
        let bundle = self.storage.open_bundle(reference)?;
        let mistake = match bundle.file(name) {
            Some(bytes) if bytes.len() <= limit => return Ok(bytes.to_vec()),
            Some(_) => {
                format!(
                    "{name} is larger than {}; read it in {}",
                    bytes_text(limit as f64),
                    bundle.stash().local_path
                )
            }
            None => {
                format!(
                    "{reference} has no file {:?}; it has {}",
                    clip(name, 80),
                    bundle.manifest().files.join(", ")
                )
            }
        };
        Err(Error::InvalidArgument(mistake))
    }
}
