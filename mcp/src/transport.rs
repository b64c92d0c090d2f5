//! Messages as lines on stdin and stdout.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use monitor_model::{Cut, Window};
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Stdin, Stdout};
use tokio::sync::Notify;

/// Room for the feed's largest observation. A parsed line takes many times its size; a longer one is never held.
const LONGEST_LINE: usize = 2 << 20;
/// After stdin closes, a quick call may still finish, so that `echo … | monitor mcp serve` gets its answer.
const GRACE: Duration = Duration::from_millis(1500);

/// Lines on stdio, whose end cuts the calls, and which a signal ends.
pub(crate) struct Stdio {
    lines: AsyncRwTransport<RoleServer, Stdin, Stdout>,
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
        let lines = AsyncRwTransport::new(tokio::io::stdin(), tokio::io::stdout());
        Ok(Self { lines: lines.with_max_line_length(LONGEST_LINE), closing: closing.clone(), closed })
    }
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
