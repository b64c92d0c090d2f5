//! HotSpot's compressed numbers, of one to five bytes.

pub(super) struct Numbers<'a> {
    bytes: std::slice::Iter<'a, u8>,
    /// From JDK 20 on, no byte is zero.
    excluded: u64,
}

impl<'a> Numbers<'a> {
    pub(super) fn new(bytes: &'a [u8], feature: u64) -> Self {
        Self { bytes: bytes.iter(), excluded: u64::from(feature >= 20) }
    }

    pub(super) fn byte(&mut self) -> Option<u8> {
        self.bytes.next().copied()
    }

    pub(super) fn signed(&mut self) -> Option<i64> {
        self.next().map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
    }
}

impl Iterator for Numbers<'_> {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        const CONTINUES_FROM: u64 = 192;
        let mut sum = 0;
        for index in 0..5 {
            let byte = u64::from(self.byte()?);
            sum += byte.checked_sub(self.excluded)? << (6 * index);
            if byte < CONTINUES_FROM {
                break;
            }
        }
        Some(sum)
    }
}
