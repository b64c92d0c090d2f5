//! Gzip, with a cap on what it unpacks to.

use std::io::{self, ErrorKind, Read, Write};

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use crate::DecodeError;

const NAME: &str = "gzip";
/// Profiles seldom pack better than this. A bomb packs hundreds to one.
const ORDINARY_RATIO: u64 = 64;

pub(crate) fn is_packed(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

/// The same bytes always pack alike: the header holds no time or name.
pub(crate) fn pack(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory does not fail")
}

/// Content that is both large and unusually well packed is measured before it is kept, so a bomb costs
/// little memory and an ordinary profile is unpacked once.
pub(crate) fn unpack(packed: &[u8], limit: u64) -> Result<Vec<u8>, DecodeError> {
    let mut content = Vec::new();
    let unmeasured = (ORDINARY_RATIO * packed.len() as u64).clamp(limit / 8, limit);
    match inflate(packed, unmeasured, &mut content) {
        Err(DecodeError::TooLarge) if unmeasured < limit => drop(content),
        result => return result.map(|_| content),
    }
    let size = inflate(packed, limit, &mut io::sink())?;
    let mut content = Vec::with_capacity(size as usize);
    inflate(packed, limit, &mut content)?;
    Ok(content)
}

fn inflate(mut packed: &[u8], limit: u64, output: &mut impl Write) -> Result<u64, DecodeError> {
    let mut size = 0;
    while is_packed(packed) {
        let mut member = GzDecoder::new(&mut packed).take(limit - size + 1);
        size += io::copy(&mut member, output).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => DecodeError::Cut { format: NAME },
            _ => DecodeError::damaged(NAME, error),
        })?;
        if size > limit {
            return Err(DecodeError::TooLarge);
        }
    }
    if packed.iter().all(|byte| *byte == 0 || byte.is_ascii_whitespace()) {
        Ok(size)
    } else {
        Err(DecodeError::damaged(NAME, "other bytes follow its end"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_exact_and_spans_members() {
        // The larger one packs well enough to be measured first.
        for size in [1000, 1_000_000] {
            let packed = [pack(&vec![7; size - 400]), pack(&[7; 400])].concat();
            assert_eq!(unpack(&packed, size as u64), Ok(vec![7; size]));
            assert_eq!(unpack(&packed, size as u64 - 1), Err(DecodeError::TooLarge));
        }
    }

    #[test]
    fn padding_may_follow_but_nothing_else() {
        assert_eq!(unpack(&[&pack(b"a"), &b"\0\0\n"[..]].concat(), 100), Ok(b"a".to_vec()));
        let followed = unpack(&[&pack(b"a"), &b"more"[..]].concat(), 100);
        assert!(matches!(followed, Err(DecodeError::Damaged { .. })));
    }
}
