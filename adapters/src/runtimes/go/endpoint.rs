//! Finding pprof among a target's ports, and asking it.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use monitor_formats::DecodeError;
use monitor_host::OwnedListener;
use monitor_model::{Code, Limitation, Profile, Window, clip};

use crate::runtimes::http::{self, Pending, Response};
use crate::runtimes::{Executable, Request, Shared};

const USUAL_PORT: u16 = 6060;
const MOST_PORTS: usize = 16;
const PROBE_TIME: Duration = Duration::from_millis(1500);
const REPLY_TIME: Duration = Duration::from_secs(10);
const RECOVERY: &str = "serve net/http/pprof on a local port to add heap and goroutine profiles";

/// By pid, and by the address that the user named.
static IN_USE: Shared<(u32, Option<SocketAddr>), Pprof> = Shared::new();

#[derive(Default)]
struct Pprof {
    listener: OnceLock<Result<OwnedListener, Limitation>>,
    is_profiling: Mutex<bool>,
    turn: Mutex<()>,
}

pub(super) struct Endpoint {
    listener: OwnedListener,
    pprof: Arc<Pprof>,
}

impl Endpoint {
    pub(super) fn find(request: &Request<'_>) -> Result<Self, Limitation> {
        let pprof = IN_USE.get((request.process.pid(), request.address));
        let listener = pprof.listener.get_or_init(|| search(request)).clone()?;
        Ok(Self { listener, pprof })
    }

    pub(super) fn port(&self) -> u16 {
        self.listener.port()
    }

    pub(super) fn ask(&self, what: &str) -> Result<Pending, Limitation> {
        Pending::send(&self.listener, &format!("/debug/pprof/{what}"), &Window::of(REPLY_TIME))
    }

    /// One at a time: serving a profile takes over a megabyte, which a count of the heap beside it would include.
    pub(super) fn get(&self, what: &str) -> Result<Response, Limitation> {
        let _turn = self.pprof.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.ask(what)?.finish(&Window::of(REPLY_TIME))
    }

    /// Whether monitor's CPU profile is running; it does not start or stop while this is held. It takes a
    /// megabyte of the target's heap, and two as it is handed over, which is enough to hide a slow leak.
    pub(super) fn cpu_profile(&self) -> MutexGuard<'_, bool> {
        self.pprof.is_profiling.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` for a profile with nothing in it.
    pub(super) fn decode(&self, response: &Response) -> Result<Option<Profile>, Limitation> {
        let port = self.port();
        if response.status != 200 {
            let said = String::from_utf8_lossy(&response.body);
            let message =
                format!("pprof on port {port} answered {}: {}", response.status, clip(said.trim(), 120));
            let recovery = match () {
                () if said.contains("WriteTimeout") => {
                    "give the server of pprof a longer WriteTimeout, or none"
                }
                () if said.contains("already in use") => "run it again once no other profiler is using it",
                () => "let requests from this machine reach /debug/pprof/",
            };
            return Err(Limitation::new(Code::ProfilerFailed, message, recovery));
        }
        match monitor_formats::decode(&response.body) {
            Ok(decoded) => Ok(Some(decoded.profile)),
            Err(DecodeError::NoSamples { .. }) => Ok(None),
            Err(error) => Err(Limitation::new(
                Code::BadCapture,
                format!("pprof on port {port} sent no profile: {error}"),
                RECOVERY,
            )),
        }
    }

    pub(super) fn profile(&self, what: &str) -> Result<Option<Profile>, Limitation> {
        self.decode(&self.get(what)?)
    }

    /// A profile as it was sent, with the columns that monitor does not read.
    pub(super) fn bytes(&self, what: &str) -> Result<Vec<u8>, Limitation> {
        let response = self.get(what)?;
        self.decode(&response)?;
        Ok(response.body)
    }
}

/// A server that is busy accepting is missed by one look, so there are a few.
#[cfg(target_os = "linux")]
fn http_descriptors(request: &Request<'_>) -> Result<Vec<i32>, Limitation> {
    let mut found = Vec::new();
    for _ in 0..3 {
        found.extend(
            monitor_sampler::go_http_descriptors(request.process)
                .map_err(|why| unknown_ports(&why.message))?,
        );
        if request.process.listeners().iter().all(|listener| found.contains(&listener.descriptor())) {
            break;
        }
        request.run.wait(Duration::from_millis(10));
    }
    Ok(found)
}

#[cfg(not(target_os = "linux"))]
fn http_descriptors(_: &Request<'_>) -> Result<Vec<i32>, Limitation> {
    Err(unknown_ports("its memory cannot be read on this system"))
}

fn unknown_ports(because: &str) -> Limitation {
    let message = format!("none of its ports is known to speak HTTP, so none was asked for pprof: {because}");
    Limitation::new(Code::NoProfilingPort, message, "give the address of its pprof with --pprof-addr")
}

/// Nothing passive says which HTTP server has pprof, so each is asked: the usual port first, and then the others
/// at once. A port that may speak anything else gets no byte.
fn search(request: &Request<'_>) -> Result<OwnedListener, Limitation> {
    let process = request.process;
    let missing = |why: &str| Limitation::new(Code::NoProfilingPort, why, RECOVERY);
    let named = request.address.map(|address| process.prove_owns(address)).transpose();
    let mut listeners = named
        .map_err(|error| http::unproven(&error))?
        .map_or_else(|| process.listeners(), |named| vec![named]);
    if listeners.is_empty() {
        return Err(missing("it listens on no port, so pprof cannot be asked"));
    }
    if !Executable::of(process).contains(b"net/http/pprof.Profile") {
        return Err(missing("its binary does not link net/http/pprof, so its ports were not asked"));
    }
    if request.address.is_none() {
        let http = http_descriptors(request)?;
        listeners.retain(|listener| http.contains(&listener.descriptor()));
    }
    if listeners.is_empty() {
        return Err(missing("net/http serves none of its ports, so they were not asked for pprof"));
    }
    listeners.sort_by_key(|listener| (listener.port() != USUAL_PORT, !listener.address().ip().is_loopback()));
    listeners.truncate(MOST_PORTS);
    let (usual, others) = listeners.split_at(usize::from(listeners[0].port() == USUAL_PORT));
    let found = first_with_pprof(usual, request).or_else(|| first_with_pprof(others, request));
    found.ok_or_else(|| missing("none of its ports serves /debug/pprof/ over plain HTTP"))
}

fn first_with_pprof(listeners: &[OwnedListener], request: &Request<'_>) -> Option<OwnedListener> {
    let patience = request.run.dependant(PROBE_TIME);
    let serves_pprof = |listener: &OwnedListener| {
        let pending = Pending::send(listener, "/debug/pprof/", &patience).ok()?;
        request.touched.add(format!("asked its port {} for /debug/pprof/", listener.port()));
        let index = pending.finish(&patience).ok().filter(|response| response.status == 200)?;
        memchr::memmem::find(&index.body, b"goroutine?debug=")?;
        // The others need not be waited for.
        patience.cut(monitor_model::Cut::Interrupted);
        Some(listener.clone())
    };
    std::thread::scope(|scope| {
        let probes: Vec<_> =
            listeners.iter().map(|listener| scope.spawn(|| serves_pprof(listener))).collect();
        probes.into_iter().find_map(|probe| probe.join().ok()?)
    })
}
