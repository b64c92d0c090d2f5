//! Keeps web pages out: by their `Origin`, and by the `Host` that DNS rebinding leaves behind.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Server;
use crate::reply::ORIGIN_REFUSED;

#[derive(Clone, Copy)]
pub(super) struct Peer(pub(super) IpAddr);

pub(super) async fn guard(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let is_allowed =
        |origin: &HeaderValue| server.allow_origins.iter().any(|it| origin == it.trim_end_matches('/'));
    if !headers.get_all(header::ORIGIN).iter().all(is_allowed) {
        return ORIGIN_REFUSED
            .because("this Origin is not allowed; list it in --allow-origin")
            .into_response();
    }
    let is_loopback = request.extensions().get().is_none_or(|Peer(ip)| ip.to_canonical().is_loopback());
    let is_ours = |host: &HeaderValue| {
        let name = host_name(host.to_str().unwrap_or_default());
        let allowed = server.allow_hosts.iter().map(|allowed| host_name(allowed));
        allowed.chain(["localhost", "127.0.0.1", "::1"]).any(|allowed| allowed.eq_ignore_ascii_case(name))
    };
    if is_loopback && !headers.get_all(header::HOST).iter().all(is_ours) {
        return ORIGIN_REFUSED.because("this Host is not allowed; list it in --allow-host").into_response();
    }
    let Some(origin) = headers.get(header::ORIGIN).cloned() else { return next.run(request).await };
    let mut response = if request.method() == Method::OPTIONS {
        let allowed = [
            (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, OPTIONS"),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type, last-event-id"),
        ];
        (StatusCode::NO_CONTENT, allowed).into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    response.headers_mut().insert(header::VARY, HeaderValue::from_static("Origin"));
    response
}

/// `localhost:8130` is `localhost`, and `[::1]:8130` is `::1`.
fn host_name(host: &str) -> &str {
    let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let name = match host.rsplit_once(':') {
        Some((name, port)) if is_port(port) && (name.ends_with(']') || !name.contains(':')) => name,
        _ => host,
    };
    name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name)
}
