//! Server-sent events. The next page is read only when the peer has taken the last, so a slow one buffers nothing.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::routes::{InPath, no_route};
use super::{Server, body};
use crate::Reply;
use crate::params::{Params, invalid, whole_number};
use crate::protocol::Pull;
use crate::reply::merged;

const HEARTBEAT: Duration = Duration::from_secs(5);

/// What is wrong from the start is refused with its status, as a pull would be.
pub(super) async fn handle(
    State(server): State<Arc<Server>>,
    in_path: InPath,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Reply> {
    let Path(in_path) = in_path.map_err(|_| no_route())?;
    let params = Params::new(merged(body::query(&uri), json!(in_path)))?;
    let caller = body::caller(&headers);
    let last_event_id = headers.get("last-event-id").filter(|id| !id.is_empty()).map(|id| {
        whole_number(&id.to_str().ok().into()).ok_or_else(|| invalid("Last-Event-ID", "the id of an event"))
    });
    let start = server.blocking(move |feed| {
        feed.sweep()?;
        feed.read(&caller, |request| {
            let mut pull = Box::new(Pull::new(request, params)?);
            let from = pull.begin_stream(request, last_event_id.transpose()?)?;
            Ok((pull, from))
        })
    });
    let pages = stream::unfold(Some(start.await?), move |place| {
        let server = Arc::clone(&server);
        async move { next_events(&server, place?).await }
    });
    let events = stream::iter(["retry: 3000\n\n".to_owned()]).chain(pages).map(Ok::<_, Infallible>);
    let headers = [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-cache")];
    Ok((headers, Body::from_stream(events)).into_response())
}

/// A pull, and the next seq to send.
type Place = (Box<Pull>, u64);

async fn next_events(server: &Server, (mut pull, from): Place) -> Option<(String, Option<Place>)> {
    if *server.is_stopping.borrow() {
        return None;
    }
    pull.continue_stream(from, HEARTBEAT);
    let (page, pull) = match server.finish(pull).await {
        Ok((reply, pull)) if !reply.is_error() => (reply.body, pull),
        Ok((failed, _)) | Err(failed) => {
            return Some((format!("event: error\ndata: {}\n\n", failed.body), None));
        }
    };
    let observations = page["observations"].as_array()?;
    if observations.is_empty() {
        let beat = json!({"head": page["head"], "cursor": from});
        return Some((format!("event: heartbeat\ndata: {beat}\n\n"), Some((pull, from))));
    }
    let events = observations.iter().map(|event| {
        format!("id: {}\nevent: observation\ndata: {event}\n\n", event["id"].as_str().unwrap_or_default())
    });
    Some((events.collect(), Some((pull, page["next"].as_u64()?))))
}
