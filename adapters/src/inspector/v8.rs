//! What Node and Deno have in common: reaching a V8 inspector, and the two profilers behind it.

use monitor_host::OwnedListener;
use monitor_model::{Aspect, Code, Limitation, Window};
use serde::Deserialize;
use serde_json::{Value, json};

use super::cpu::profile_cpu;
use super::heap::profile_heap;
use super::{ANSWER_TIME, FIRST_ANSWER_TIME, HANDSHAKE_TIME, InspectOption, Session, Thread};
use crate::http;
use crate::runtime::{Capture, Profiler, Request};

type Captured = Result<Capture, Limitation>;

/// How one runtime's V8 differs from another's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    /// It reaches worker threads through the `NodeWorker` domain.
    pub(crate) has_workers: bool,
    /// Its optimised code has no positions, so lines are right only after that code is discarded.
    pub(crate) loses_positions: bool,
    /// The stacks of its errors already have their source maps applied.
    pub(crate) maps_stacks: bool,
}

/// A runtime that is built on V8.
pub(crate) trait V8: Sized {
    const PROVIDER: &str;
    const DIALECT: Dialect;
    const PROFILERS: &[Profiler] = &[
        Profiler {
            provider: Self::PROVIDER,
            method: "inspector_cpu",
            aspect: Aspect::Cpu,
            capture: |request| run::<Self>(request, profile_cpu),
        },
        Profiler {
            provider: Self::PROVIDER,
            method: "inspector_heap",
            aspect: Aspect::Heap,
            capture: |request| run::<Self>(request, profile_heap),
        },
    ];

    /// Finds or opens the inspector, calls `capture`, and puts back what it changed.
    fn with_inspector(request: &Request<'_>, capture: impl FnOnce(&OwnedListener) -> Captured) -> Captured;
}

fn run<R: V8>(request: &Request<'_>, profile: fn(Session, Dialect, &Request<'_>) -> Captured) -> Captured {
    R::with_inspector(request, |listener| {
        let mut session = connect_v8(listener)?;
        request.touched.add(format!("connected to the inspector on port {}", listener.port()));
        greet(&mut session, R::DIALECT, request)?;
        Ok(Capture { address: Some(listener.address()), ..profile(session, R::DIALECT, request)? })
    })
}

/// Opens a session with a V8 inspector, which lists the path of its WebSocket.
pub(crate) fn connect_v8(listener: &OwnedListener) -> Result<Session, Limitation> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Listed {
        web_socket_debugger_url: String,
    }
    let response = http::get(listener, "/json/list", &Window::of(HANDSHAKE_TIME))?;
    let listed: Vec<Listed> = serde_json::from_slice(&response.body).unwrap_or_default();
    let path = listed.first().and_then(|first| InspectOption::parse(&first.web_socket_debugger_url).path);
    let path = path.ok_or_else(|| {
        let message = format!("its port {} lists no inspector", listener.port());
        Limitation::new(
            Code::NoProfilingPort,
            message,
            "start it with --inspect, and without --inspect-publish-uid=stderr",
        )
    })?;
    Session::open(listener, &path)
}

/// Makes sure that the target runs commands, and finds its workers.
fn greet(session: &mut Session, dialect: Dialect, request: &Request<'_>) -> Result<(), Limitation> {
    session.call::<Value>("Profiler.enable", json!({}), &request.window.dependant(FIRST_ANSWER_TIME))?;
    if dialect.has_workers {
        session.send(
            &Thread::Main,
            "NodeRuntime.notifyWhenWaitingForDisconnect",
            json!({"enabled": true}),
        )?;
        // Without an answer there are no workers to be had, and the main thread is still worth profiling.
        let _ = session.call::<Value>(
            "NodeWorker.enable",
            json!({"waitForDebuggerOnStart": false}),
            &Window::of(ANSWER_TIME),
        );
    }
    Ok(())
}

/// Discards a thread's optimised code. None is made again until the coverage is stopped, or the session ends.
pub(super) fn stop_optimising(
    session: &mut Session,
    thread: &Thread,
    request: &Request<'_>,
) -> Result<(), Limitation> {
    request.touched.add("discarded its optimised code, which it compiles again");
    session.send(thread, "Profiler.enable", json!({}))?;
    session
        .send(thread, "Profiler.startPreciseCoverage", json!({"callCount": true, "detailed": false}))
        .map(drop)
}
