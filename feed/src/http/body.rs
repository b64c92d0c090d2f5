//! What a request carries, and how a reply leaves.

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use serde_json::{Map, Value, json};

use super::listener::PATIENCE;
use crate::Reply;
use crate::filter::is_list_key;
use crate::protocol::Caller;
use crate::reply::INVALID;

/// So much of an oversized body is read and dropped. A peer that is cut off while it sends never sees the 413.
const DRAIN_BYTES: usize = 64 << 20;

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, [(header::CONTENT_TYPE, "application/json")], self.body.to_string()).into_response()
    }
}

pub(super) fn caller(headers: &HeaderMap) -> Caller {
    let written = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = written.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    Caller { bearer: bearer.map(|(_, token)| token.trim().to_owned()), ..Caller::default() }
}

pub(super) async fn json(body: Body, limit: usize) -> Result<Value, Reply> {
    let (mut bytes, mut length) = (Vec::new(), 0);
    let mut chunks = body.into_data_stream();
    let read = async {
        while length <= limit.saturating_add(DRAIN_BYTES)
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk?;
            length += chunk.len();
            if length <= limit {
                bytes.extend_from_slice(&chunk);
            }
        }
        Ok::<_, axum::Error>(())
    };
    let outcome = tokio::time::timeout(PATIENCE, read).await;
    if length > limit {
        return Err(Reply::too_large(limit));
    }
    if !matches!(outcome, Ok(Ok(()))) {
        return Err(INVALID.because("the body did not arrive whole; send it again"));
    }
    let text = monitor_model::decode_text_exactly(&bytes);
    match text.ok_or_else(|| INVALID.because("the body is not JSON: it is not UTF-8"))?.trim_ascii() {
        "" => Ok(json!({})),
        text => serde_json::from_str(text)
            .map_err(|cause| INVALID.because(format!("the body is not JSON: {cause}"))),
    }
}

/// A pull's params from `?cursor=7&types=a.b,a.c&types=d.*`. What is unknown lands in the filter, which refuses it.
pub(super) fn query(uri: &Uri) -> Value {
    let (mut params, mut filter) = (Map::new(), Map::new());
    for (key, value) in form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
        if matches!(&*key, "cursor" | "wait" | "limit") {
            params.insert(key.into(), value.into());
        } else if !is_list_key(&key) {
            filter.insert(key.into(), value.into());
        } else if let Value::Array(list) = filter.entry(key).or_insert(json!([])) {
            list.extend(value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Value::from));
        }
    }
    params.insert("filter".to_owned(), filter.into());
    params.into()
}
