//! The size of Bun's live heap.

use monitor_model::{Chunk, Code, Limitation};
use serde_json::json;

use crate::runtimes::inspector::{ANSWER_TIME, COLLECTING, Evaluated, Session};
use crate::runtimes::{Opened, Request, looking};

const HEAP_BYTES: &str = "process.memoryUsage().heapUsed";
/// Collects, and gives the bytes that are left, buffers included.
const LIVE_BYTES: &str = "Bun.gc(true)";

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let (listener, path) = super::find(request.process)?;
    let mut session = Session::open(&listener, &path)?;
    looking(move || {
        let mut evaluate = |expression| {
            let parameters = json!({"expression": expression, "returnByValue": true});
            session
                .call::<Evaluated<f64>>("Runtime.evaluate", parameters, &request.run.dependant(ANSWER_TIME))
                .map(|it| it.result.value)
        };
        let bytes = evaluate(HEAP_BYTES)?;
        let count = request
            .has_rested()
            .then(|| request.pause(COLLECTING, bytes, || evaluate(LIVE_BYTES)))
            .transpose()?;
        request.touched.add(format!("forced collections through the inspector on port {}", listener.port()));
        Ok(Chunk { count, ..Chunk::default() })
    })
}

pub(super) fn allocations<'a>(_: &'a Request<'a>) -> Opened<'a> {
    Err(Limitation::new(
        Code::Unsupported,
        "Bun keeps no record of where objects were allocated",
        "compare two heap snapshots in its debugger, or run the program once on Node, where monitor names the function",
    ))
}
