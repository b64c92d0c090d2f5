//! A CPU profile from JavaScriptCore's sampler.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use monitor_formats::v8::CallFrame;
use monitor_model::{Chunk, Limitation, ProfileBuilder, ProfileKind, Unit, Window};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::runtimes::inspector::{ANSWER_TIME, FIRST_ANSWER_TIME, Position, Scripts, Session};
use crate::runtimes::{Opened, Probe, Request};

/// JavaScriptCore's fixed rate.
const INTERVAL: Duration = Duration::from_millis(1);
/// At that rate it slows a program by a seventh, so it runs in spells, with this many times as long between them.
const SPELL: Duration = Duration::from_millis(70);
const REST: u32 = 11;
/// Another client of the sampler may take a spell's samples, so a few empty ones are soon tried again.
const RETRIES: u32 = 4;

#[derive(Deserialize)]
struct Tracked {
    samples: Samples,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Samples {
    stack_traces: Vec<Trace>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trace {
    /// Innermost first.
    stack_frames: Vec<SampledFrame>,
}

/// Lines and columns count from 1; a native function has nonsense there.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SampledFrame {
    name: String,
    url: String,
    line: i64,
    column: i64,
    expression_location: Option<Location>,
}

#[derive(Deserialize)]
struct Location {
    line: i64,
    column: i64,
}

struct Sampling<'a> {
    request: &'a Request<'a>,
    session: Session,
    address: SocketAddr,
    scripts: Option<Scripts>,
    builder: ProfileBuilder,
    retries: u32,
}

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let (listener, path) = super::find(request.process)?;
    let session = Session::open(&listener, &path)?;
    request
        .touched
        .add(format!("connected to the inspector on port {}, and ran its sampler", listener.port()));
    let builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Nanoseconds);
    let address = listener.address();
    Ok(Box::new(Sampling { request, session, address, scripts: None, builder, retries: RETRIES }))
}

impl Probe for Sampling<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        let (mut traces, mut tracked, began) = (Vec::new(), Duration::ZERO, Instant::now());
        loop {
            let (more, time) = track(&mut self.session, self.request.run)?;
            let tries_again = more.is_empty() && self.retries > 0;
            self.retries -= u32::from(tries_again);
            traces.extend(more);
            tracked += time;
            if !by.wait(if tries_again { SPELL } else { SPELL * REST }) {
                break;
            }
        }
        let worth = INTERVAL.as_nanos() as f64 * began.elapsed().div_duration_f64(tracked.max(INTERVAL));
        // Bun transpiles every file, JavaScript too.
        let scripts = self.scripts.get_or_insert_with(|| {
            let mut scripts = Scripts::new(self.request.process.files());
            scripts.ask_runtime(&mut self.session);
            scripts
        });
        for trace in &traces {
            let stack =
                self.builder.stack_of(trace.stack_frames.iter().rev().map(|frame| frame.resolve(scripts)));
            self.builder.add(stack, worth, 1);
        }
        Ok(Chunk {
            limitations: Vec::from_iter(scripts.limitation()),
            ..Chunk::of(self.builder.copy().finish())
        })
    }

    fn address(&self) -> Option<SocketAddr> {
        Some(self.address)
    }
}

/// One spell: its samples, and how long it was.
fn track(session: &mut Session, run: &Window) -> Result<(Vec<Trace>, Duration), Limitation> {
    let start = json!({"includeSamples": true});
    session.call::<Value>("ScriptProfiler.startTracking", start, &run.dependant(FIRST_ANSWER_TIME))?;
    let spell = run.dependant(SPELL);
    while spell.is_open() {
        session.pump()?;
        session.events::<Value>("ScriptProfiler.trackingUpdate");
    }
    // The samples come as an event, ahead of the reply.
    session.call::<Value>("ScriptProfiler.stopTracking", json!({}), &Window::of(ANSWER_TIME))?;
    let tracked = session.events::<Tracked>("ScriptProfiler.trackingComplete");
    Ok((tracked.into_iter().flat_map(|tracked| tracked.samples.stack_traces).collect(), spell.elapsed()))
}

impl SampledFrame {
    fn resolve(&self, scripts: &mut Scripts) -> monitor_model::Frame {
        let counted = |number: i64| {
            i32::try_from(number)
                .ok()
                .and_then(|number| u32::try_from(number).ok())
                .filter(|number| *number > 0)
        };
        let function = CallFrame {
            function: self.name.clone(),
            url: self.url.clone(),
            script_id: String::new(),
            line: counted(self.line),
            column: counted(self.column).map(|column| column - 1),
        };
        let position = self.expression_location.as_ref().and_then(|at| {
            Some(Position {
                line: counted(at.line)?,
                column: counted(at.column).map(|column| column - 1),
                is_original: false,
            })
        });
        scripts.frame(&function, position)
    }
}
