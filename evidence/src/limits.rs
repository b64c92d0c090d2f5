//! What a bundle may hold.

use crate::Flaw;
use crate::manifest::MANIFEST;

/// The most files in a bundle, its manifest included.
pub(crate) const MAX_FILES: usize = 32;
/// The largest file in a bundle.
pub const MAX_FILE_BYTES: u64 = 128 << 20;
/// The largest bundle, its manifest included.
pub const MAX_BUNDLE_BYTES: u64 = 256 << 20;
/// The largest manifest.
pub(crate) const MAX_MANIFEST_BYTES: u64 = 4 << 20;

const MAX_NAME_BYTES: usize = 64;

/// Counts files against the caps, before their content is read or written.
#[derive(Default)]
pub(crate) struct Budget {
    names: Vec<String>,
    bytes: u64,
}

impl Budget {
    pub(crate) fn admit(&mut self, name: &str, size: u64) -> Result<(), Flaw> {
        let file = || name.to_owned();
        if !is_plain_name(name) {
            return Err(Flaw::BadName { file: file() });
        }
        // Names that differ only in case are one file on macOS.
        if self.names.iter().any(|seen| seen.eq_ignore_ascii_case(name)) {
            return Err(Flaw::Repeated { file: file() });
        }
        let limit = if name == MANIFEST { MAX_MANIFEST_BYTES } else { MAX_FILE_BYTES };
        if size > limit {
            return Err(Flaw::FileTooLarge { file: file(), size, limit });
        }
        self.names.push(file());
        self.bytes += size;
        if self.names.len() > MAX_FILES {
            return Err(Flaw::TooManyFiles);
        }
        if self.bytes > MAX_BUNDLE_BYTES {
            return Err(Flaw::TooLarge);
        }
        Ok(())
    }
}

fn is_plain_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn caps_admit_their_limit_and_no_more() {
        let mut budget = Budget::default();
        assert!(matches!(budget.admit("a", MAX_FILE_BYTES + 1), Err(Flaw::FileTooLarge { .. })));
        budget.admit("a", MAX_FILE_BYTES).unwrap();
        budget.admit("b", MAX_FILE_BYTES).unwrap();
        assert!(matches!(budget.admit("c", 1), Err(Flaw::TooLarge)));

        let mut budget = Budget::default();
        (0..MAX_FILES).for_each(|number| budget.admit(&number.to_string(), 0).unwrap());
        assert!(matches!(budget.admit("last", 0), Err(Flaw::TooManyFiles)));
    }
}
