//! A CPU profile from JavaScriptCore's sampler.

use std::time::Duration;

use monitor_formats::v8::CallFrame;
use monitor_model::{Limitation, ProfileBuilder, ProfileKind, Unit, Window};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::inspector::{ANSWER_TIME, FIRST_ANSWER_TIME, Position, Scripts, Session};
use crate::runtime::{Capture, Request};

/// JavaScriptCore's fixed rate.
const INTERVAL: Duration = Duration::from_millis(1);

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

pub(super) fn profile(request: &Request<'_>) -> Result<Capture, Limitation> {
    let (listener, path) = super::find(request.process)?;
    let mut session = Session::open(&listener, &path)?;
    request
        .touched
        .add(format!("connected to the inspector on port {}, and ran its sampler", listener.port()));
    let mut traces = Vec::new();
    let outcome =
        request.slices().try_for_each(|slice| track(&mut session, &slice).map(|more| traces.extend(more)));
    let cut_short = match outcome {
        Err(limitation) if traces.is_empty() => return Err(limitation),
        outcome => outcome.err().filter(|_| request.process.is_alive()),
    };
    // Bun transpiles every file, JavaScript too.
    let mut scripts = Scripts::new(request.process.files());
    scripts.ask_runtime(&mut session);
    drop(session);
    let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Nanoseconds);
    for trace in &traces {
        let stack =
            builder.stack_of(trace.stack_frames.iter().rev().map(|frame| frame.resolve(&mut scripts)));
        builder.add(stack, INTERVAL.as_nanos() as f64, 1);
    }
    let limitations = cut_short.into_iter().chain(scripts.limitation()).collect();
    Ok(Capture { limitations, address: Some(listener.address()), ..Capture::of(&builder.finish()) })
}

fn track(session: &mut Session, slice: &Window) -> Result<Vec<Trace>, Limitation> {
    let start = json!({"includeSamples": true});
    session.call::<Value>("ScriptProfiler.startTracking", start, &slice.dependant(FIRST_ANSWER_TIME))?;
    while slice.is_open() {
        session.pump()?;
        session.events::<Value>("ScriptProfiler.trackingUpdate");
    }
    // The samples come as an event, ahead of the reply.
    session.call::<Value>("ScriptProfiler.stopTracking", json!({}), &Window::of(ANSWER_TIME))?;
    let tracked = session.events::<Tracked>("ScriptProfiler.trackingComplete");
    Ok(tracked.into_iter().flat_map(|tracked| tracked.samples.stack_traces).collect())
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
