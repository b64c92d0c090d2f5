//! Proof of what a provider produced.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Who served a step, and the size and hash of what came of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    /// The profiler, companion or built-in that served.
    pub provider: String,
    /// What it produced, in a few words.
    pub produced: String,
    /// The size of the product.
    pub size_bytes: u64,
    /// The SHA-256 of the product, in hex.
    pub sha256: String,
}

impl Receipt {
    /// A receipt for `bytes`.
    pub fn of(provider: impl Into<String>, produced: impl Into<String>, bytes: &[u8]) -> Self {
        Self {
            provider: provider.into(),
            produced: produced.into(),
            size_bytes: bytes.len() as u64,
            sha256: sha256_hex(bytes),
        }
    }
}

/// The SHA-256 of `bytes`, in lower-case hex.
pub fn sha256_hex(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// `bytes` in lower-case hex.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
