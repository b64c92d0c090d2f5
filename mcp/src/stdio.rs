//! The server's life: from the first line on stdin until every target has been put back.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use monitor_engine::Engine;
use monitor_model::{Cut, Window};
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, CustomResult, JsonRpcMessage, ServerConfig,
    ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, Service};
use tokio::io::{Stdin, Stdout};
use tokio::sync::{Notify, Semaphore};

use crate::handler::{Handler, MOST_CALLS};
use crate::session::Session;
use crate::{Error, Options};

/// After stdin closes, a quick call may still finish, so that `echo … | monitor mcp serve` gets its answer.
const GRACE: Duration = Duration::from_millis(1500);
/// Every step has its own deadline, so only a call that hangs outlasts this.
const PUTTING_BACK: Duration = Duration::from_secs(90);

/// Serves one client on stdin and stdout, until stdin closes or `run` is cut. Running calls are then cut, and
/// it returns once they have left their targets as they found them.
pub fn serve(engine: Engine, options: &Options, run: &Window) -> Result<(), Error> {
    let session = Arc::new(Session::new(engine, options)?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let (closing, running) = (run.dependant(Duration::MAX), Arc::new(Semaphore::new(MOST_CALLS as usize)));
    let closed = Arc::new(Notify::new());
    let (awaited, notice) = (closing.clone(), Arc::clone(&closed));
    std::thread::Builder::new().name("closing".into()).spawn(move || {
        while awaited.wait(Duration::MAX) {}
        notice.notify_one();
    })?;
    let handler =
        Handler { session: Arc::clone(&session), closing: closing.clone(), running: Arc::clone(&running) };
    let served =
        runtime.block_on(async {
            let lines = AsyncRwTransport::new(tokio::io::stdin(), tokio::io::stdout());
            let served =
                match rmcp::serve_server(Server(handler), Stdio { lines, closing: closing.clone(), closed })
                    .await
                {
                    Ok(service) => {
                        greet(session, service.peer().clone());
                        service.waiting().await.map(drop).map_err(|error| Error::Start(error.into()))
                    }
                    Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                    Err(error) => Err(Error::Handshake(error.to_string())),
                };
            closing.cut(Cut::Interrupted);
            drop(tokio::time::timeout(PUTTING_BACK, running.acquire_many(MOST_CALLS)).await);
            served
        });
    // A read of stdin cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    served
}

fn greet(session: Arc<Session>, client: rmcp::Peer<RoleServer>) {
    let runtime = tokio::runtime::Handle::current();
    let list_changed = Arc::new(move || {
        let client = client.clone();
        runtime.spawn(async move { client.notify_resource_list_changed().await });
    });
    tokio::task::spawn_blocking(move || {
        session.toolsets.iter().for_each(|toolset| toolset.connected(&session, list_changed.clone()));
    });
}

/// Lines on stdio, whose end cuts the calls, and which a signal ends.
struct Stdio {
    lines: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    closing: Window,
    closed: Arc<Notify>,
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

/// Adds `requires_confirmation` to each listed tool, for which rmcp has no field.
struct Server(Handler);

impl Service<RoleServer> for Server {
    async fn handle_request(
        &self,
        request: ClientRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        let listing = match self.0.handle_request(request, context).await? {
            ServerResult::ListToolsResult(listing) => listing,
            other => return Ok(other),
        };
        let mut listing = serde_json::to_value(listing)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let entries = listing["tools"].as_array_mut().into_iter().flatten();
        for (entry, tool) in entries.zip(self.0.session.listed_tools()) {
            entry["requires_confirmation"] = tool.requires_confirmation().into();
        }
        Ok(ServerResult::CustomResult(CustomResult(listing)))
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        context: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.0.handle_notification(notification, context).await
    }

    fn get_info(&self) -> ServerConfig {
        Service::get_info(&self.0)
    }
}
