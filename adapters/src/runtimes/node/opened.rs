//! Opening Node's inspector by signal, and closing it again.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use monitor_host::{OwnedListener, Process, Signal};
use monitor_model::{Code, Limitation, Window};
use serde_json::json;

use super::closing::{self, Claim};
use super::port;
use super::signalled::Signalled;
use crate::runtimes::guard::Guard;
use crate::runtimes::inspector::{Reached, Thread, connect_v8};
use crate::runtimes::{Attach, Request};

pub(super) const OPEN_TIME: Duration = Duration::from_secs(3);
pub(super) const CLOSE_TIME: Duration = Duration::from_secs(5);
/// How long a busy event loop is given to turn, before a process is left behind for that.
const TURN_TIME: Duration = Duration::from_millis(1200);
const POLL: Duration = Duration::from_millis(10);
pub(super) const RESTART: &str = "restart it with --inspect=127.0.0.1:0";

/// By pid, the guard of each inspector that this monitor opened.
static OPENED: Mutex<BTreeMap<u32, Guard>> = Mutex::new(BTreeMap::new());
/// By pid, how many of this monitor's probes use an inspector. The last to leave closes one that it opened.
static USERS: Mutex<BTreeMap<u32, usize>> = Mutex::new(BTreeMap::new());

fn locked<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(target_os = "linux")]
pub(super) fn is_ours(process: &Process) -> bool {
    locked(&OPENED).contains_key(&process.pid())
}

/// The use of an inspector.
pub(super) struct Inspector<'a> {
    request: &'a Request<'a>,
    listener: OwnedListener,
    claim: Option<Claim>,
}

impl<'a> Inspector<'a> {
    pub(super) fn reach(request: &'a Request<'a>) -> Result<Self, Limitation> {
        let (process, mut users) = (request.process, locked(&USERS));
        let claim = Some(Claim::shared(process));
        let because = "it has no inspector open, so its JavaScript frames cannot be seen";
        let attach =
            || request.attach(because, "opens the inspector by signal, names the line, and closes it again");
        let listener = port::find(process).map_or_else(|| open(request, attach()?), Ok)?;
        *users.entry(process.pid()).or_default() += 1;
        Ok(Self { request, listener, claim })
    }

    fn release(&mut self) -> Option<Limitation> {
        let (Request { process, touched, .. }, mut users) = (self.request, locked(&USERS));
        drop(self.claim.take()?);
        if let Some(others @ 1..) = users.remove(&process.pid()).map(|count| count - 1) {
            users.insert(process.pid(), others);
            return None;
        }
        let guard = locked(&OPENED).remove(&process.pid())?;
        let Some(_claim) = Claim::sole(process) else {
            touched.add("left the inspector to another run of monitor; it is closed when that ends");
            return None;
        };
        let (signalled, patience) = (Signalled::of(process), Window::of(TURN_TIME));
        let mut has_turned = signalled.has_turned();
        while !has_turned && patience.wait(POLL / 5) {
            has_turned = signalled.has_turned();
        }
        if close(process, &self.listener) {
            if has_turned {
                guard.dismiss();
            } else {
                touched.add("left a process behind, since the signal opens the inspector once more when its event loop turns");
            }
            touched.add("closed the inspector again");
            return None;
        }
        let port = self.listener.port();
        touched.add(format!(
            "left a process behind to close the inspector on port {port} once JavaScript runs again"
        ));
        Some(Limitation::new(
            Code::ProfilerFailed,
            format!("the inspector on port {port} is still open"),
            "none is needed: it is closed as soon as the program's native call returns",
        ))
    }
}

impl Reached for Inspector<'_> {
    fn listener(&self) -> &OwnedListener {
        &self.listener
    }

    fn leave(mut self: Box<Self>) -> Option<Limitation> {
        self.release()
    }
}

impl Drop for Inspector<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

/// Fails if SIGUSR1 would run a handler of the program's, or take effect only later.
#[cfg(target_os = "linux")]
fn check_main_loop(request: &Request<'_>) -> Result<(), Limitation> {
    let main_loop = super::main_loop::MainLoop::of(request.process)?;
    if (0..5).find_map(|_| main_loop.listens_for(Signal::USR1)) != Some(false) {
        let why = "the program has its own handler for SIGUSR1, so no signal was sent";
        return Err(Limitation::new(Code::NoProfilingPort, why, RESTART));
    }
    let patience = request.run.dependant(Duration::from_millis(500));
    while !main_loop.is_polling() && !main_loop.is_running() {
        if !patience.wait(POLL / 5) {
            let why = "JavaScript is held up in a native call, such as execSync, so no signal was sent";
            return Err(Limitation::new(
                Code::Unresponsive,
                why,
                "look for a synchronous call that has not returned",
            ));
        }
    }
    Ok(())
}

fn open(request: &Request<'_>, attach: Attach) -> Result<OwnedListener, Limitation> {
    let process = request.process;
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
    #[cfg(target_os = "linux")]
    check_main_loop(request)?;
    let guard = closing::guard(process).map_err(|error| {
        refuse(format!("the process that would close its inspector cannot start: {error}"))
    })?;
    attach
        .signal(process, Signal::USR1)
        .map_err(|error| refuse(format!("it cannot be signalled: {error}")))?;
    request.touched.add("sent SIGUSR1 to open its inspector");
    // Once it is sent, it has to be seen through, although the window may end.
    let patience = Window::of(OPEN_TIME);
    while patience.wait(POLL) && process.is_alive() {
        if let Some(listener) = port::find(process) {
            locked(&OPENED).insert(process.pid(), guard);
            return Ok(listener);
        }
    }
    request.touched.add("left a process behind to close its inspector, should that still open");
    Err(refuse("SIGUSR1 opened no inspector in time: it may be held up in a native call".into()))
}

/// The command has no reply: the listener going away is the proof.
pub(super) fn close(process: &Process, listener: &OwnedListener) -> bool {
    let is_closed = || process.prove_owns(listener.address()).is_err();
    let Ok(mut session) = connect_v8(listener) else { return is_closed() };
    let _ = session.send(&Thread::Main, "Runtime.evaluate", json!({"expression": "process._debugEnd()"}));
    let patience = Window::of(CLOSE_TIME);
    while !is_closed() && patience.wait(POLL) {}
    is_closed()
}
