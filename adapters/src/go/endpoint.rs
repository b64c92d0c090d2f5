//! Finding pprof among a target's ports, and asking it.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use monitor_formats::DecodeError;
use monitor_host::OwnedListener;
use monitor_model::{Code, Limitation, Point, Profile, ProfileBuilder, ProfileKind, Unit, Window, clip};

use crate::http::{self, Pending, Response};
use crate::runtime::{Executable, Request, Shared};

const USUAL_PORT: u16 = 6060;
const MOST_PORTS: usize = 16;
/// A port that speaks another protocol may never answer.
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
            return Err(Limitation::new(
                Code::ProfilerFailed,
                message,
                "run it again once no other profiler is using it",
            ));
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

    /// The totals of a profile across the window, and what its last gained on its first.
    pub(super) fn growth(
        &self,
        request: &Request<'_>,
        what: &str,
        (kind, unit): (ProfileKind, Unit),
        mut exact_total: impl FnMut() -> Result<Option<f64>, Limitation>,
    ) -> Result<(Vec<Point>, Profile), Limitation> {
        let empty = || ProfileBuilder::new(kind, unit).finish();
        let (mut first, mut last) = (None, empty());
        let series = request.series(|| {
            let total = exact_total()?;
            last = self.profile(what)?.unwrap_or_else(empty);
            first.get_or_insert_with(|| last.clone());
            Ok(total.unwrap_or_else(|| last.total_weight()))
        })?;
        Ok((series, last.growth_since(&first.unwrap_or_else(empty))))
    }
}

/// Nothing passive says which listener serves pprof, so the target's own are asked: the usual port first,
/// and then the others at once.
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
    listeners.sort_by_key(|listener| (listener.port() != USUAL_PORT, !listener.address().ip().is_loopback()));
    listeners.truncate(MOST_PORTS);
    let (usual, others) = listeners.split_at(usize::from(listeners[0].port() == USUAL_PORT));
    let found = first_with_pprof(usual, request).or_else(|| first_with_pprof(others, request));
    found.ok_or_else(|| missing("none of its ports serves /debug/pprof/ over plain HTTP"))
}

fn first_with_pprof(listeners: &[OwnedListener], request: &Request<'_>) -> Option<OwnedListener> {
    let patience = request.window.dependant(PROBE_TIME);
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
