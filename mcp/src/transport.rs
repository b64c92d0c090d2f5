//! Messages as lines on stdin and stdout.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use monitor_model::{Cut, Window};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer};
use tokio::io::{Stdin, Stdout};
use tokio::sync::{Notify, mpsc};

use crate::syntax::SyntaxCheck;

/// Room for the feed's largest observation. A parsed line takes many times its size; a longer one is never held.
const LONGEST_LINE: usize = 2 << 20;
const MOST_MISTAKES: usize = 256;
/// After stdin closes, a quick call may still finish, so that `echo … | monitor mcp serve` gets its answer.
const GRACE: Duration = Duration::from_millis(1500);

/// Lines on stdio, whose end cuts the calls, and which a signal ends.
pub(crate) struct Stdio {
    lines: AsyncRwTransport<RoleServer, SyntaxCheck<Stdin>, Stdout>,
    mistakes: mpsc::Receiver<String>,
    /// The answers to them that are on their way.
    replies: tokio::task::JoinSet<io::Result<()>>,
    closing: Window,
    closed: Arc<Notify>,
}

impl Stdio {
    pub(crate) fn new(closing: &Window) -> io::Result<Self> {
        let closed = Arc::new(Notify::new());
        let (awaited, notice) = (closing.clone(), Arc::clone(&closed));
        std::thread::Builder::new().name("closing".into()).spawn(move || {
            while awaited.wait(Duration::MAX) {}
            notice.notify_one();
        })?;
        let (noticed, mistakes) = mpsc::channel(MOST_MISTAKES);
        let input = SyntaxCheck::new(tokio::io::stdin(), LONGEST_LINE, noticed);
        let lines = AsyncRwTransport::new(input, tokio::io::stdout());
        Ok(Self {
            lines: lines.with_max_line_length(LONGEST_LINE),
            mistakes,
            replies: tokio::task::JoinSet::new(),
            closing: closing.clone(),
            closed,
        })
    }
}

fn parse_error(mistake: &str) -> ServerJsonRpcMessage {
    let message = format!("the line is not JSON: {mistake}; send one message a line");
    ServerJsonRpcMessage::error(ErrorData::parse_error(message, None), None)
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.lines.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while self.closing.is_open() {
            let message = tokio::select! {
                biased;
                Some(mistake) = self.mistakes.recv() => {
                    while self.replies.try_join_next().is_some() {}
                    self.replies.spawn(self.lines.send(parse_error(&mistake)));
                    continue;
                }
                message = self.lines.receive() => message,
                () = self.closed.notified() => None,
            };
            match message {
                // The server asks nothing, and a stray answer would end the handshake.
                Some(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)) => {}
                Some(message) => return Some(message),
                None => break,
            }
        }
        while let Ok(mistake) = self.mistakes.try_recv() {
            let _ = self.lines.send(parse_error(&mistake)).await;
        }
        let _ =
            tokio::time::timeout(GRACE, async { while self.replies.join_next().await.is_some() {} }).await;
        let closing = self.closing.clone();
        tokio::spawn(async move {
            tokio::time::sleep(GRACE).await;
            closing.cut(Cut::Interrupted);
        });
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}
