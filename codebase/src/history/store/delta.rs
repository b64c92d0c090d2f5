//! An object that is stored as changes to another.

use std::io;

use super::{byte, damage, varint, within_limit};

// The base's size, the result's size, and then instructions: `1sssoooo` copies from the base, with a byte
// of offset or size for each bit that is set, and `0nnnnnnn` inserts the next n bytes.
pub(crate) fn apply(base: &[u8], mut delta: &[u8]) -> io::Result<Vec<u8>> {
    let misfit = || damage("a delta does not fit its base");
    if varint(&mut delta)? != base.len() as u64 {
        return Err(misfit());
    }
    let size = within_limit(varint(&mut delta)?)?;
    let mut result = Vec::with_capacity(size);
    while let Some(&instruction) = delta.split_off_first() {
        let part = if instruction < 0x80 {
            delta.split_off(..usize::from(instruction))
        } else {
            let mut fields = [0; 8];
            for bit in (0..7).filter(|bit| instruction >> bit & 1 == 1) {
                fields[bit] = byte(&mut delta)?;
            }
            let fields = u64::from_le_bytes(fields);
            let (offset, length) = (fields as u32 as usize, (fields >> 32) as usize);
            base.get(offset..).and_then(|rest| rest.get(..if length == 0 { 0x1_0000 } else { length }))
        };
        result.extend_from_slice(part.filter(|part| part.len() <= size - result.len()).ok_or_else(misfit)?);
    }
    if result.len() == size { Ok(result) } else { Err(misfit()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_and_inserts_stay_within_the_base_and_the_stated_size() {
        assert_eq!(apply(b"abcdef", b"\x06\x05\x91\x02\x03\x02xy").unwrap(), b"cdexy");
        for delta in [&b"\x05\x01\x01x"[..], b"\x06\x03\x91\x04\x03", b"\x06\x01\x02xy", b"\x06\x02\x01x"] {
            assert!(apply(b"abcdef", delta).is_err(), "{delta:?}");
        }
        let base = vec![7; 0x1_0000];
        assert_eq!(apply(&base, b"\x80\x80\x04\x80\x80\x04\x80").unwrap(), base);
    }
}
