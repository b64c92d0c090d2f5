//! The admin routes. They are not among the protocol's methods, so JSON-RPC cannot reach them.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{Server, body};
use crate::Reply;
use crate::params::Params;
use crate::protocol::Caller;
use crate::reply::UNAUTHORIZED;

async fn admit(server: &Server, headers: &HeaderMap) -> Result<(), Reply> {
    let bearer = body::caller(headers).bearer;
    if !server.admin_token.as_ref().is_some_and(|token| token.accepts(bearer.as_deref())) {
        return Err(UNAUTHORIZED.because("this needs the admin token"));
    }
    server.blocking(|feed| feed.sweep()).await
}

pub(super) async fn compact(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    content: Body,
) -> Result<Reply, Reply> {
    let params = body::json(content, server.max_body).await;
    admit(&server, &headers).await?;
    let seq = Params::new(params?)?.required_seq("upto_seq")?;
    let (compacted, floor) = server.blocking(move |feed| feed.compact(seq)).await?;
    Ok(Reply::ok(json!({"compacted": compacted, "retention_floor": floor})))
}

/// The log follows the rest page by page, up to the head that the rest was read at.
pub(super) async fn snapshot(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
) -> Result<Response, Reply> {
    admit(&server, &headers).await?;
    let rest = server.blocking(|feed| feed.read(&Caller::default(), |it| it.snapshot_without_log())).await?;
    let head = rest["head"].as_u64().unwrap_or_default();
    let mut opening = rest.to_string();
    opening.pop();
    opening += r#","observations":["#;
    let pages = stream::unfold(Some(0), move |after| {
        let server = Arc::clone(&server);
        async move {
            let after = after?;
            let page = server
                .blocking(move |feed| feed.read(&Caller::default(), |it| it.snapshot_page(after, head)));
            Some(match page.await {
                Ok((page, _)) if page.is_empty() => (Ok("]}".to_owned()), None),
                Ok((page, last)) => (Ok(if after == 0 { page } else { format!(",{page}") }), Some(last)),
                Err(failed) => (Err(io::Error::other(failed.message())), None),
            })
        }
    });
    let content = Body::from_stream(stream::iter([Ok(opening)]).chain(pages));
    Ok(([(header::CONTENT_TYPE, "application/json")], content).into_response())
}
