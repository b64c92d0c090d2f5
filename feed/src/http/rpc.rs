//! JSON-RPC 2.0: one call or a batch, answered with HTTP 200.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use serde_json::{Value, json};

use super::{Server, body};
use crate::Reply;
use crate::protocol::Caller;
use crate::reply::INVALID;

const MAX_BATCH: usize = 100;

pub(super) async fn handle(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    content: Body,
) -> Result<Reply, Reply> {
    let caller = body::caller(&headers);
    Ok(Reply::ok(match body::json(content, server.max_body).await? {
        Value::Array(calls) if (1..=MAX_BATCH).contains(&calls.len()) => {
            let mut answers = Vec::new();
            for call in calls {
                answers.push(answer(&server, caller.clone(), call).await);
            }
            answers.into()
        }
        Value::Array(_) => {
            envelope(&Value::Null, INVALID.because(format!("a batch takes 1 to {MAX_BATCH} calls")))
        }
        call => answer(&server, caller, call).await,
    }))
}

async fn answer(server: &Server, caller: Caller, mut call: Value) -> Value {
    let params = call.get_mut("params").map(Value::take).unwrap_or_default();
    let reply = match call["method"].as_str() {
        Some(method) => server.call(caller, method, params).await,
        None => INVALID.because("a call must be an object with a method"),
    };
    envelope(&call["id"], reply)
}

fn envelope(id: &Value, reply: Reply) -> Value {
    let mut envelope = json!({"jsonrpc": "2.0", "id": id});
    if reply.is_error() {
        envelope["error"] = json!({"code": reply.rpc_code(), "message": reply.message(), "data": reply.body});
    } else {
        envelope["result"] = reply.body;
    }
    envelope
}
