//! The size of Bun's live heap across a window.

use monitor_model::{Code, Limitation};
use serde_json::json;

use crate::inspector::{ANSWER_TIME, Evaluated, Session};
use crate::runtime::{Capture, NOTABLE_BYTES, Request};

/// Collects, and gives the bytes that are left, buffers included.
const LIVE_BYTES: &str = "Bun.gc(true)";

pub(super) fn growth(request: &Request<'_>) -> Result<Capture, Limitation> {
    let (listener, path) = super::find(request.process)?;
    let mut session = Session::open(&listener, &path)?;
    request.touched.add(format!("forced collections through the inspector on port {}", listener.port()));
    let mut count = || {
        let (count, patience) =
            (json!({"expression": LIVE_BYTES, "returnByValue": true}), request.window.dependant(ANSWER_TIME));
        Ok(session.call::<Evaluated<f64>>("Runtime.evaluate", count, &patience)?.result.value)
    };
    let mut series = request.series(&mut count)?;
    request.confirm(&mut series, NOTABLE_BYTES, || count().ok());
    let limitation = Limitation::new(
        Code::Unsupported,
        "Bun keeps no record of where objects were allocated",
        "compare two heap snapshots in its debugger, or run the program once on Node, where monitor names the function",
    );
    Ok(Capture {
        series,
        limitations: vec![limitation],
        address: Some(listener.address()),
        ..Capture::default()
    })
}
