//! Notices lines that are not JSON. rmcp drops them in silence, and a client would wait for its answer for ever.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use serde::de::IgnoredAny;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::mpsc::Sender;

/// Passes its input on unchanged, and tells `mistakes` why each line that is not JSON is not.
pub(crate) struct SyntaxCheck<R> {
    input: R,
    /// The line so far. Past `longest` bytes it is not kept up, and rmcp refuses it.
    line: Vec<u8>,
    longest: usize,
    mistakes: Sender<String>,
}

impl<R> SyntaxCheck<R> {
    pub(crate) fn new(input: R, longest: usize, mistakes: Sender<String>) -> Self {
        Self { input, line: Vec::new(), longest, mistakes }
    }

    fn check(&self) {
        let text = monitor_model::decode_text(&self.line);
        if self.line.len() <= self.longest
            && !text.trim().is_empty()
            && let Err(mistake) = serde_json::from_str::<IgnoredAny>(&text)
        {
            // A flood of them gets some answers, and not one each.
            let _ = self.mistakes.try_send(mistake.to_string());
        }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for SyntaxCheck<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.input).poll_read(context, buffer))?;
        for piece in buffer.filled()[before..].split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() <= self.longest {
                self.line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                self.check();
                self.line.clear();
            }
        }
        Poll::Ready(Ok(()))
    }
}
