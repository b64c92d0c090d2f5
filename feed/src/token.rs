//! Tokens and ids. A token is shown once; only its hash is kept.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// It has no `PartialEq`, so that [`TokenHash::accepts`] is the only comparison.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TokenHash(String);

impl TokenHash {
    pub(crate) fn of(token: &str) -> Self {
        Self(sha256_hex(token.as_bytes()))
    }

    pub(crate) fn accepts(&self, bearer: Option<&str>) -> bool {
        bearer.is_some_and(|bearer| Self::of(bearer).0.as_bytes().ct_eq(self.0.as_bytes()).into())
    }
}

pub(crate) fn mint() -> io::Result<String> {
    loop {
        let token = URL_SAFE_NO_PAD.encode(random(24)?);
        // After `--token`, a leading dash would read as another flag.
        if !token.starts_with('-') {
            return Ok(token);
        }
    }
}

/// Whether a header can carry the token unchanged.
pub(crate) fn is_sendable(token: &str) -> bool {
    !token.is_empty() && token.trim() == token && token.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

pub(crate) fn random_id(prefix: &str, hex_digits: usize) -> io::Result<String> {
    Ok(format!("{prefix}-{}", hex(&random(hex_digits / 2)?)))
}

pub(crate) fn sha256_hex(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn random(length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    getrandom::fill(&mut bytes).map_err(|cause| io::Error::other(cause.to_string()))?;
    Ok(bytes)
}
