//! The server's life: from the first line on stdin until every target has been put back.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use monitor_engine::Engine;
use monitor_model::{Cut, Window};
use rmcp::RoleServer;
use rmcp::model::ProtocolVersion;
use rmcp::service::ServerInitializeError;
use tokio::sync::Semaphore;

use crate::handler::{Handler, MOST_CALLS, telling};
use crate::listing::Server;
use crate::session::Session;
use crate::transport::Stdio;
use crate::{Error, Options};

/// Every step has its own deadline, so only a call that hangs outlasts this.
const PUTTING_BACK: Duration = Duration::from_secs(90);

/// Serves one client on stdin and stdout, until stdin closes or `run` is cut. Running calls are then cut, and
/// it returns once they have left their targets as they found them.
pub fn serve(engine: Engine, options: &Options, run: &Window) -> Result<(), Error> {
    let session = Arc::new(Session::new(engine, options)?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let (closing, running) = (run.dependant(Duration::MAX), Arc::new(Semaphore::new(MOST_CALLS as usize)));
    let stdio = Stdio::new(&closing)?;
    let handler =
        Handler { session: Arc::clone(&session), closing: closing.clone(), running: Arc::clone(&running) };
    let served = runtime.block_on(async {
        let served = match rmcp::serve_server(Server(handler), stdio).await {
            Ok(service) => {
                greet(session, service.peer().clone());
                service.waiting().await.map(drop).map_err(|error| Error::Start(error.into()))
            }
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(ServerInitializeError::TransportError { error, .. }) if has_left(&*error.error) => Ok(()),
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

fn has_left(error: &(dyn std::error::Error + 'static)) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn greet(session: Arc<Session>, client: rmcp::Peer<RoleServer>) {
    // From 2026-07-28 on, a client is told only of what it listens for.
    if client.peer_info().is_some_and(|info| info.protocol_version < ProtocolVersion::V_2026_07_28) {
        let list_changed = telling(move || {
            let client = client.clone();
            async move { drop(client.notify_resource_list_changed().await) }
        });
        session.toolsets.iter().for_each(|toolset| toolset.subscribe_to_list(&None, list_changed.clone()));
    }
    tokio::task::spawn_blocking(move || {
        session.toolsets.iter().for_each(|toolset| toolset.connected(&session))
    });
}
