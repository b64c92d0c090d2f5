//! Opening Node's inspector by signal, and closing it again.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use monitor_host::{OwnedListener, Process, Signal};
use monitor_model::{Code, Limitation, Window};
use serde_json::json;

use super::port;
use crate::inspector::{Thread, connect_v8};
use crate::runtime::Request;

const OPEN_TIME: Duration = Duration::from_secs(3);
const CLOSE_TIME: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);
const RESTART: &str = "restart it with --inspect=127.0.0.1:0";

/// How many captures use each inspector that monitor opened, by pid. The last to leave closes it.
static USERS: Mutex<BTreeMap<u32, usize>> = Mutex::new(BTreeMap::new());

fn users() -> MutexGuard<'static, BTreeMap<u32, usize>> {
    USERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The use of an inspector. One that monitor opened is closed when its last user leaves, or is dropped.
pub(super) struct Inspector<'a> {
    request: &'a Request<'a>,
    listener: OwnedListener,
    is_ours: bool,
}

impl<'a> Inspector<'a> {
    pub(super) fn reach(request: &'a Request<'a>) -> Result<Self, Limitation> {
        let (process, mut users) = (request.process, users());
        let (listener, is_ours) = match port::find(process) {
            Some(listener) => (listener, users.contains_key(&process.pid())),
            None => (open(request)?, true),
        };
        if is_ours {
            *users.entry(process.pid()).or_default() += 1;
        }
        Ok(Self { request, listener, is_ours })
    }

    pub(super) fn listener(&self) -> &OwnedListener {
        &self.listener
    }

    /// Stops using it. Returns a limitation if it should have closed and did not.
    pub(super) fn leave(mut self) -> Option<Limitation> {
        self.release()
    }

    fn release(&mut self) -> Option<Limitation> {
        if !std::mem::take(&mut self.is_ours) {
            return None;
        }
        let (pid, port, mut users) = (self.request.process.pid(), self.listener.port(), users());
        if let Some(others @ 1..) = users.remove(&pid).map(|count| count - 1) {
            users.insert(pid, others);
            return None;
        }
        if close(self.request.process, &self.listener) {
            self.request.touched.add("closed the inspector again");
            return None;
        }
        self.request
            .touched
            .add(format!("left the inspector open on port {port}: it did not close when asked"));
        let recovery =
            format!("close it with `node inspect 127.0.0.1:{port}` and `exec process._debugEnd()`");
        Some(Limitation::new(
            Code::ProfilerFailed,
            format!("the inspector on port {port} is still open"),
            recovery,
        ))
    }
}

impl Drop for Inspector<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

fn open(request: &Request<'_>) -> Result<OwnedListener, Limitation> {
    let process = request.process;
    request.require_attach(
        "it has no inspector open, so its JavaScript frames cannot be seen",
        "opens the inspector by signal, names the line, and closes it again",
    )?;
    let refuse = |why: String| Limitation::new(Code::NoProfilingPort, why, RESTART);
    if !process.catches(Signal::USR1) {
        return Err(refuse(
            "it is not known to handle SIGUSR1, which could kill it, so no signal was sent".into(),
        ));
    }
    let planned = port::planned_port(process);
    if planned != 0 && process.sees_port_taken(planned) {
        let why = format!("port {planned}, where its inspector would open, is taken, so no signal was sent");
        return Err(Limitation::new(Code::PortNotOwned, why, format!("free that port, or {RESTART}")));
    }
    process.signal(Signal::USR1).map_err(|error| refuse(format!("it cannot be signalled: {error}")))?;
    request.touched.add("sent SIGUSR1 to open its inspector");
    // Not even Ctrl-C ends this wait: what opens has to be closed.
    let patience = Window::of(OPEN_TIME);
    while patience.wait(POLL) && process.is_alive() {
        if let Some(listener) = port::find(process) {
            return Ok(listener);
        }
    }
    Err(refuse(format!(
        "SIGUSR1 opened no inspector: either the program's own handler for that signal ran instead, or it is held \
         up in a native call and will open port {planned} when that returns"
    )))
}

/// The command has no reply: the listener going away is the proof.
fn close(process: &Process, listener: &OwnedListener) -> bool {
    let is_closed = || process.prove_owns(listener.address()).is_err();
    let Ok(mut session) = connect_v8(listener) else { return is_closed() };
    let _ = session.send(&Thread::Main, "Runtime.evaluate", json!({"expression": "process._debugEnd()"}));
    let patience = Window::of(CLOSE_TIME);
    while !is_closed() && patience.wait(POLL) {}
    is_closed()
}
