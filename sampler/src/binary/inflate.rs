//! Compressed debug sections.

use std::io::{self, BufWriter, Read, Write};

use super::{Bytes, u32_at, u64_at};

/// A larger section goes to an unlinked file, whose pages the kernel can take back.
const LARGEST_IN_MEMORY: u64 = 6 << 20;
const LARGEST_SECTION: u64 = 2 << 30;

/// The contents of a section that starts with an `Elf64_Chdr`, or with the older `ZLIB` and a size.
pub(super) fn inflate(section: &[u8]) -> Option<Bytes> {
    if let Some(rest) = section.strip_prefix(b"ZLIB") {
        return collect(flate2::bufread::ZlibDecoder::new(rest.get(8..)?), u64_at(rest, 0)?.swap_bytes());
    }
    let (size, packed) = (u64_at(section, 8)?, section.get(24..)?);
    match u32_at(section, 0)? {
        1 => collect(flate2::bufread::ZlibDecoder::new(packed), size),
        2 => collect(ZstdFrames { frame: Some(ruzstd::decoding::StreamingDecoder::new(packed).ok()?) }, size),
        _ => None,
    }
}

fn collect(reader: impl Read, size: u64) -> Option<Bytes> {
    let mut reader = reader.take(size);
    if size <= LARGEST_IN_MEMORY {
        let mut bytes = Vec::with_capacity(size as usize);
        reader.read_to_end(&mut bytes).ok()?;
        return Some(Bytes::Owned(bytes));
    }
    if size > LARGEST_SECTION {
        return None;
    }
    // /tmp is often memory, so it comes second.
    let file = tempfile::tempfile_in("/var/tmp").or_else(|_| tempfile::tempfile()).ok()?;
    let mut writer = BufWriter::with_capacity(256 << 10, &file);
    io::copy(&mut reader, &mut writer).and_then(|_| writer.flush()).ok()?;
    Bytes::map(&file).ok()
}

/// Linkers that compress in parallel write several frames, one after another.
struct ZstdFrames<'a> {
    frame: Option<ruzstd::decoding::StreamingDecoder<&'a [u8], ruzstd::decoding::FrameDecoder>>,
}

impl Read for ZstdFrames<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(frame) = &mut self.frame {
            let count = frame.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            self.frame = ruzstd::decoding::StreamingDecoder::new(*frame.get_ref()).ok();
        }
        Ok(0)
    }
}
