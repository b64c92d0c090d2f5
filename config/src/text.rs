//! The file's bytes as text.

use std::io;

use monitor_model::decode_text_exactly;

/// The largest settings file.
pub(crate) const MAX_BYTES: u64 = 1 << 20;

/// The settings with `\n` line ends.
#[derive(Debug, Default)]
pub(crate) struct Text {
    pub(crate) content: String,
    pub(crate) had_crlf: bool,
}

impl Text {
    pub(crate) fn decode(bytes: Vec<u8>) -> io::Result<Self> {
        let Some(content) = decode_text_exactly(&bytes).filter(|text| !text.contains('\0')) else {
            return Err(io::Error::other("it is packed, or in another encoding; save it as plain UTF-8"));
        };
        let had_crlf = content.contains("\r\n");
        let content = content.trim_end_matches('\u{1a}');
        let content = content.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { content, had_crlf })
    }
}
