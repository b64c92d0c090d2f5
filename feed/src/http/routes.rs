//! The routes. A REST route is a method whose monitor or subscription is named in the path.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::Method;
use axum::routing::{MethodFilter, get, on, post};
use axum::{Router, middleware};
use serde_json::json;

use super::{PREFIX, Server, admin, body, guard, rpc, stream};
use crate::Reply;
use crate::reply::{NOT_FOUND, merged};

const REST: [(MethodFilter, &str, &str); 21] = {
    let (get, post) = (MethodFilter::GET, MethodFilter::POST);
    [
        (get, "/discover", "monitors/discover"),
        (get, "/monitors", "monitors/list"),
        (post, "/monitors", "monitors/create"),
        (get, "/monitors/{id}", "monitors/get"),
        (get, "/monitors/{id}/state", "monitors/state"),
        (post, "/monitors/{id}/update", "monitors/update"),
        (post, "/monitors/{id}/pause", "monitors/pause"),
        (post, "/monitors/{id}/resume", "monitors/resume"),
        (post, "/monitors/{id}/retire", "monitors/retire"),
        (post, "/monitors/{id}/observations", "monitors/publish"),
        (post, "/subscriptions", "feeds/subscribe"),
        (get, "/subscriptions/{subscription}/pull", "feeds/pull"),
        (post, "/subscriptions/{subscription}/ack", "feeds/ack"),
        (post, "/subscriptions/{subscription}/seek", "feeds/seek"),
        (post, "/subscriptions/{subscription}/renew", "feeds/renew"),
        (post, "/subscriptions/{subscription}/retire", "feeds/retire"),
        (post, "/subscriptions/{subscription}/leases/claim", "leases/claim"),
        (post, "/subscriptions/{subscription}/leases/renew", "leases/renew"),
        (post, "/subscriptions/{subscription}/leases/complete", "leases/complete"),
        (post, "/subscriptions/{subscription}/leases/release", "leases/release"),
        (post, "/subscriptions/{subscription}/leases/reject", "leases/reject"),
    ]
};

/// The params that the path gives, by the names in [`REST`].
pub(super) type InPath = Result<Path<HashMap<String, String>>, PathRejection>;

pub(super) fn router(server: &Arc<Server>) -> Router {
    let mut routes = Router::new()
        .route("/rpc", post(rpc::handle))
        .route("/subscriptions/{subscription}/stream", get(stream::handle));
    for (verb, path, method) in REST {
        routes = routes
            .route(path, on(verb, move |server, in_path, request| rest(method, server, in_path, request)));
    }
    if server.admin_token.is_some() {
        routes = routes
            .route("/admin/compact", post(admin::compact))
            .route("/admin/snapshot", get(admin::snapshot));
    }
    Router::new()
        .nest(PREFIX, routes)
        .fallback(async || no_route())
        .method_not_allowed_fallback(async || no_route())
        .layer(middleware::from_fn_with_state(Arc::clone(server), guard::guard))
        .with_state(Arc::clone(server))
}

pub(super) fn no_route() -> Reply {
    NOT_FOUND.because(format!("there is no such route; start at GET {PREFIX}/discover"))
}

async fn rest(
    method: &'static str,
    State(server): State<Arc<Server>>,
    in_path: InPath,
    request: Request,
) -> Result<Reply, Reply> {
    let Path(in_path) = in_path.map_err(|_| no_route())?;
    let (head, content) = request.into_parts();
    let params = match method {
        "feeds/pull" => body::query(&head.uri),
        _ if head.method == Method::POST => body::json(content, server.max_body).await?,
        _ => json!({}),
    };
    Ok(server.call(body::caller(&head.headers), method, merged(params, json!(in_path))).await)
}
