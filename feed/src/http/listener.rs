//! Accepting connections. `axum::serve` would let a silent or stalled peer keep one for ever.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_io_timeout::TimeoutStream;

use super::guard::Peer;
use super::{Server, routes};

/// How long a peer may take to send a request's head or body, or refuse to read.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
/// How long requests under way may take once the server stops.
const GRACE: Duration = Duration::from_secs(2);

pub(super) async fn run(listener: std::net::TcpListener, server: Arc<Server>) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    let router = TowerToHyperService::new(routes::router(&server));
    let connections = GracefulShutdown::new();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = server.stopping() => break,
        };
        let Ok((socket, peer)) = accepted else {
            // Out of descriptors, most likely. Some will close.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        _ = socket.set_nodelay(true);
        let mut socket = TimeoutStream::new(socket);
        socket.set_write_timeout(Some(PATIENCE));
        let router = router.clone();
        let service = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(Peer(peer.ip()));
            router.call(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(PATIENCE)
            .serve_connection(TokioIo::new(Box::pin(socket)), service);
        tokio::spawn(connections.watch(connection));
    }
    drop(listener);
    _ = tokio::time::timeout(GRACE, connections.shutdown()).await;
    Ok(())
}
