//! Finding pprof among a target's ports, and asking it.

use std::time::Duration;

use monitor_formats::DecodeError;
use monitor_host::OwnedListener;
use monitor_model::{Code, Limitation, Point, Profile, ProfileBuilder, ProfileKind, Unit, Window, clip};

use crate::http::{self, Pending, Response};
use crate::runtime::{Executable, Request};

const USUAL_PORT: u16 = 6060;
const MOST_PORTS: usize = 16;
/// A port that speaks another protocol may never answer.
const PROBE_TIME: Duration = Duration::from_millis(1500);
const REPLY_TIME: Duration = Duration::from_secs(10);
const RECOVERY: &str = "serve net/http/pprof on a local port to add heap and goroutine profiles";

pub(super) struct Endpoint {
    listener: OwnedListener,
}

impl Endpoint {
    /// Nothing passive says which listener serves pprof, so the target's own are asked: the usual port first,
    /// and then the others at once.
    pub(super) fn find(request: &Request<'_>) -> Result<Self, Limitation> {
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
        listeners
            .sort_by_key(|listener| (listener.port() != USUAL_PORT, !listener.address().ip().is_loopback()));
        listeners.truncate(MOST_PORTS);
        let (usual, others) = listeners.split_at(usize::from(listeners[0].port() == USUAL_PORT));
        let found = first_with_pprof(usual, request).or_else(|| first_with_pprof(others, request));
        found
            .map(|listener| Self { listener })
            .ok_or_else(|| missing("none of its ports serves /debug/pprof/ over plain HTTP"))
    }

    pub(super) fn port(&self) -> u16 {
        self.listener.port()
    }

    pub(super) fn ask(&self, what: &str) -> Result<Pending, Limitation> {
        Pending::send(&self.listener, &format!("/debug/pprof/{what}"), &Window::of(REPLY_TIME))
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
        self.decode(&self.ask(what)?.finish(&Window::of(REPLY_TIME))?)
    }

    /// A profile as it was sent, with the columns that monitor does not read.
    pub(super) fn bytes(&self, what: &str) -> Result<Vec<u8>, Limitation> {
        let response = self.ask(what)?.finish(&Window::of(REPLY_TIME))?;
        self.decode(&response)?;
        Ok(response.body)
    }

    /// Forces a collection, and reads the heap's size. A profile's own total is sampled every 512 KiB, which is
    /// too coarse to show a slow leak.
    // # HeapAlloc = 48211968
    pub(super) fn live_bytes(&self) -> Result<Option<f64>, Limitation> {
        let response = self.ask("heap?gc=1&debug=1")?.finish(&Window::of(REPLY_TIME))?;
        let text = String::from_utf8_lossy(&response.body);
        Ok(text.lines().rev().find_map(|line| line.strip_prefix("# HeapAlloc = ")?.parse().ok()))
    }

    /// The totals of a profile across the window, and what its last gained on its first.
    pub(super) fn growth(
        &self,
        request: &Request<'_>,
        what: &str,
        (kind, unit): (ProfileKind, Unit),
        exact_total: impl Fn() -> Result<Option<f64>, Limitation>,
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
