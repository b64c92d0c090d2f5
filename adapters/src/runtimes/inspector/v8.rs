//! What Node and Deno have in common: reaching a V8 inspector, and the profilers behind it.

use std::net::SocketAddr;
use std::time::Duration;

use monitor_host::OwnedListener;
use monitor_model::{Code, Cut, Limitation, Signal, Window};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call_sites::{Evaluated, console_evaluation, evaluation};
use super::{
    ANSWER_TIME, FIRST_ANSWER_TIME, HANDSHAKE_TIME, InspectOption, Scripts, Session, Thread, awaits, cpu,
    heap, holders, opens,
};
use crate::runtimes::http;
use crate::runtimes::{Attach, Opened, Pause, Profiler, Request};

const DEOPTIMISING: Pause =
    Pause { what: "discarding its optimised code", per_million: Duration::from_micros(1600) };

const LISTING_SCRIPTS: Pause =
    Pause { what: "asking for its source maps", per_million: Duration::from_micros(500) };

/// How one runtime's V8 differs from another's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    /// It has Node's own domains, which reach worker threads, and Node's server.
    pub(crate) is_node: bool,
    /// Its optimised code has no positions, so lines are right only after that code is discarded.
    pub(crate) loses_positions: bool,
    /// The stacks of its errors already have their source maps applied.
    pub(crate) maps_stacks: bool,
}

/// No walk of a heap of this size is over any budget.
const SMALL_HEAP: f64 = 25e6;
const LARGE_OBJECT_BYTES: &str = "require('node:v8').getHeapSpaceStatistics()
    .filter((it) => it.space_name.endsWith('large_object_space')).reduce((sum, it) => sum + it.space_used_size, 0)";
/// A walk costs by the object, so a byte of a large array or string costs at most this share of another.
const COST_OF_LARGE_OBJECTS: f64 = 0.3;
const TROUGH_TIME: Duration = Duration::from_millis(250);
const LARGEST_YOUNG: f64 = 128e6;
/// Running unoptimised can cost a program most of its throughput.
pub(super) const LONGEST_UNOPTIMISED: Duration = Duration::from_millis(300);

/// A runtime that is built on V8.
pub(crate) trait V8: Sized {
    const PROVIDER: &str;
    const DIALECT: Dialect;
    const CPU: Profiler = inside::<Self>("inspector_cpu", Signal::OnCpu, |request| {
        cpu::open(Connection::open::<Self>(request)?, false)
    });
    /// The same where its profiler fits the budget. Otherwise the next profiler serves.
    #[cfg(target_os = "linux")]
    const CPU_IF_CHEAP: Profiler = inside::<Self>("inspector_cpu", Signal::OnCpu, |request| {
        let opened = Self::is_preferred(request).then(|| cpu::open(Connection::open::<Self>(request)?, true));
        opened.and_then(Result::ok).ok_or_else(crate::runtimes::pass)
    });
    const HEAP_SIZE: Profiler = inside::<Self>("heap_size", Signal::LiveHeap, |request| {
        heap::count(Connection::open::<Self>(request)?)
    });
    const ALLOCATIONS: Profiler = inside::<Self>("inspector_heap", Signal::Allocations, |request| {
        heap::sample(Connection::open::<Self>(request)?)
    });
    const HOLDERS: Profiler = inside::<Self>("heap_snapshots", Signal::Holders, |request| {
        holders::open(Connection::open::<Self>(request)?)
    });
    const OPENS: Profiler = inside::<Self>("hook", Signal::Opens, |request| {
        let attach = request.attach(
            "only a hook in the program shows where it opens them",
            "names the line that opens the descriptors",
        )?;
        opens::open(Connection::open::<Self>(request)?, attach)
    });
    const AWAITS: Profiler = inside::<Self>("awaits", Signal::Tasks, |request| {
        let attach = request.attach("only a hook in the program shows where it awaits", "names the await")?;
        awaits::open(Connection::open::<Self>(request)?, attach)
    });

    /// Whether its inspector is open already, and gives lines as good as its memory does.
    #[cfg(target_os = "linux")]
    fn is_preferred(_request: &Request<'_>) -> bool {
        true
    }

    /// Finds or opens the inspector.
    fn reach<'a>(request: &'a Request<'a>) -> Result<Box<dyn Reached + 'a>, Limitation>;
}

const fn inside<R: V8>(
    method: &'static str,
    signal: Signal,
    open: for<'a> fn(&'a Request<'a>) -> Opened<'a>,
) -> Profiler {
    Profiler { provider: R::PROVIDER, method, signal, is_inside: true, open }
}

/// The use of an inspector. Dropping it puts back what was changed to reach it.
pub(crate) trait Reached {
    fn listener(&self) -> &OwnedListener;

    /// The same as dropping it, but says what could not be put back.
    fn leave(self: Box<Self>) -> Option<Limitation> {
        None
    }
}

impl Reached for OwnedListener {
    fn listener(&self) -> &OwnedListener {
        self
    }
}

/// A session with a V8 runtime that runs commands.
pub(super) struct Connection<'a> {
    /// It comes first, so that it ends before the inspector is closed.
    pub(super) session: Session,
    inspector: Box<dyn Reached + 'a>,
    pub(super) dialect: Dialect,
    pub(super) request: &'a Request<'a>,
}

impl<'a> Connection<'a> {
    fn open<R: V8>(request: &'a Request<'a>) -> Result<Self, Limitation> {
        let inspector = R::reach(request)?;
        let greeted = connect_v8(inspector.listener()).and_then(|mut session| {
            request
                .touched
                .add(format!("connected to the inspector on port {}", inspector.listener().port()));
            greet(&mut session, R::DIALECT, request).map(|()| session)
        });
        match greeted {
            Ok(session) => Ok(Self { session, inspector, dialect: R::DIALECT, request }),
            Err(why) => Err(inspector.leave().iter().fold(why, Limitation::and)),
        }
    }

    /// Reads one message, or none for a short while. Returns whether `by` is still open.
    pub(super) fn listen(&mut self, by: &Window) -> Result<bool, Limitation> {
        /// Node holds its exit while any session is open, and says so with this event.
        const EXITING: &str = "NodeRuntime.waitingForDisconnect";
        if by.is_open() {
            self.session.pump()?;
        }
        if !self.session.events::<Value>(EXITING).is_empty() {
            self.request.run.cut(Cut::TargetExited);
        }
        Ok(by.is_open() && self.request.run.is_open())
    }

    /// The bytes in a thread's heap, garbage too. Asking costs it nothing.
    pub(super) fn used_bytes(&mut self, thread: &Thread) -> Result<f64, Limitation> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Usage {
            used_size: f64,
        }
        let patience = self.request.run.dependant(ANSWER_TIME);
        let asked = self.session.send(thread, "Runtime.getHeapUsage", json!({}))?;
        Ok(self.session.wait::<Usage>(thread, asked, &patience)?.used_size)
    }

    /// Node's major version.
    pub(super) fn node_version(&mut self) -> Result<u32, Limitation> {
        let (asked, patience) =
            (evaluation("Number.parseInt(process.versions.node)"), self.request.run.dependant(ANSWER_TIME));
        Ok(self.session.call::<Evaluated<u32>>("Runtime.evaluate", asked, &patience)?.result.value)
    }

    /// The bytes in a thread's heap, by what it costs to walk them.
    pub(super) fn heap_bytes(&mut self, thread: &Thread) -> Result<f64, Limitation> {
        let (used, patience) = (self.used_bytes(thread)?, self.request.run.dependant(ANSWER_TIME));
        if used < SMALL_HEAP {
            return Ok(used);
        }
        let asked = self.session.send(thread, "Runtime.evaluate", console_evaluation(LARGE_OBJECT_BYTES))?;
        let large =
            self.session.wait::<Evaluated<f64>>(thread, asked, &patience).map_or(0.0, |it| it.result.value);
        Ok(used - large.clamp(0.0, used) * (1.0 - COST_OF_LARGE_OBJECTS))
    }

    /// Runs a command that walks a thread's heap, if the budget allows.
    pub(super) fn walk(
        &mut self,
        pause: Pause,
        thread: &Thread,
        method: &str,
        params: Value,
    ) -> Result<(), Limitation> {
        let (mut bytes, request) = (self.heap_bytes(thread)?, self.request);
        // A busy program's heap is smallest just after one of its own young collections.
        let patience = request.run.dependant(TROUGH_TIME);
        while request.afford(pause, bytes).is_err()
            && request.afford(pause, (bytes - LARGEST_YOUNG).max(0.0)).is_ok()
            && patience.wait(TROUGH_TIME / 40)
        {
            bytes = self.heap_bytes(thread)?;
        }
        request.pause(pause, bytes, || {
            let asked = self.session.send(thread, method, params)?;
            self.session.wait::<Value>(thread, asked, &Window::of(ANSWER_TIME)).map(drop)
        })
    }

    /// Asks where the source maps are, if the budget allows. Without that, only those on the disk are found.
    pub(super) fn ask_for_maps(&mut self, scripts: &mut Scripts) -> Result<(), Limitation> {
        let (bytes, request) = (self.heap_bytes(&Thread::Main)?, self.request);
        request.pause(LISTING_SCRIPTS, bytes, || {
            scripts.ask_runtime(&mut self.session);
            Ok(())
        })
    }

    /// Discards a thread's optimised code. None is made until [`Self::optimise_again`], or the session's end.
    pub(super) fn stop_optimising(&mut self, thread: &Thread, _: Attach) -> Result<(), Limitation> {
        self.session.send(thread, "Profiler.enable", json!({}))?;
        self.walk(
            DEOPTIMISING,
            thread,
            "Profiler.startPreciseCoverage",
            json!({"callCount": true, "detailed": false}),
        )?;
        self.request.touched.add("discarded its optimised code, which it compiles again");
        Ok(())
    }

    pub(super) fn optimise_again(&mut self, thread: &Thread) -> Result<(), Limitation> {
        self.session.send(thread, "Profiler.stopPreciseCoverage", json!({})).map(drop)
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.inspector.listener().address()
    }

    pub(super) fn close(self) -> Option<Limitation> {
        drop(self.session);
        self.inspector.leave()
    }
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
    if dialect.is_node {
        session.part_gently()?;
    }
    session.call::<Value>("Runtime.getHeapUsage", json!({}), &request.run.dependant(FIRST_ANSWER_TIME))?;
    if dialect.is_node {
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
