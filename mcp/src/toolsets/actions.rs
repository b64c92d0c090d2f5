//! The four default tools that act.

use std::time::Duration;

use monitor_engine::operations::{
    KillRequest, ProfileCapture, ProfileRequest, ProfileType, RecordRequest, ScreenRecording,
};
use monitor_engine::{LONGEST_WINDOW, SHORTEST_WINDOW, Target};
use monitor_model::{KillReport, KillResult, KillSafety};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::arguments::{Pid, Seconds};
use crate::call::Call;
use crate::failure::Failure;
use crate::fit::Spare;
use crate::tool::{Effect, Tool};

const USUAL_RECORDING: Duration = Duration::from_secs(30);

pub(super) fn tools() -> [Tool; 4] {
    [
        kill_tool("monitor_kill"),
        Tool::new(
            "monitor_profile_capture",
            "Captures one profile of a process into a private file, and lists its heaviest functions. It \
             records no issue. To find a fault, prefer monitor_investigate, which picks the profile.",
            profile,
        )
        .writes(Effect::Adds, "captured")
        .sparing(&[Spare::Tail { of: "/profile/symbols", keep: 5 }]),
        super::investigate::tool(),
        Tool::new(
            "monitor_record",
            "Films the whole screen, and not only the process's windows, into a private file. It needs a display.",
            record,
        )
        .writes(Effect::Adds, "recording"),
    ]
}

pub(super) fn kill_tool(name: &'static str) -> Tool {
    let description = "Sends a process SIGTERM, waits up to 2 s, and says killed only if it was seen to be gone. \
        It never sends SIGKILL by itself. Protected processes and root's are refused, with no override.";
    Tool::new(name, description, kill).writes(Effect::Destroys, "killed")
}

pub(super) fn clamped(Seconds(length): Seconds) -> Duration {
    length.clamp(SHORTEST_WINDOW, LONGEST_WINDOW)
}

#[derive(Deserialize, JsonSchema)]
struct KillArguments {
    /// The process.
    pid: Pid,
    /// Send SIGKILL, which the process cannot catch.
    force: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Killed {
    Tried {
        #[serde(flatten)]
        result: KillResult,
        force: bool,
        safety: KillSafety,
    },
    Refused {
        pid: u32,
        #[serde(flatten)]
        report: KillReport,
    },
}

fn kill(arguments: KillArguments, call: &Call<'_>) -> Result<Killed, Failure> {
    let (Pid(pid), force) = (arguments.pid, arguments.force.unwrap_or(false));
    let mut report = call.perform(&KillRequest { targets: vec![Target::Pid(pid)], force })?;
    Ok(match report.results.pop() {
        Some(result) => Killed::Tried { result, force, safety: report.safety },
        None => Killed::Refused { pid, report },
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Heap,
    Cpu,
    Goroutine,
    Sample,
}

#[derive(Deserialize, JsonSchema)]
struct ProfileArguments {
    /// The process.
    pid: Pid,
    /// heap by default. cpu prefers the runtime's own profiler; sample is the system's, for any process.
    #[serde(rename = "type")]
    kind: Option<Kind>,
    /// Seconds to watch: 5 by default, from 1 to 300.
    duration: Option<Seconds>,
    /// Allow opening Node's inspector by signal, attaching to a JVM, and stopping threads briefly.
    attach: Option<bool>,
    /// Seconds that a probe may pause it for: 0.05 by default, 0.25 with attach.
    max_pause: Option<Seconds>,
}

fn profile(arguments: ProfileArguments, call: &Call<'_>) -> Result<ProfileCapture, Failure> {
    call.perform(&ProfileRequest {
        target: Target::Pid(arguments.pid.0),
        until_exit: false,
        pprof_address: None,
        output: None,
        kind: match arguments.kind {
            None | Some(Kind::Heap) => ProfileType::Heap,
            Some(Kind::Cpu) => ProfileType::Cpu,
            Some(Kind::Goroutine) => ProfileType::Goroutine,
            Some(Kind::Sample) => ProfileType::Sample,
        },
        duration: arguments.duration.map(clamped),
        attach: arguments.attach.unwrap_or(false),
        max_pause: arguments.max_pause.map(|Seconds(time)| time),
    })
}

#[derive(Deserialize, JsonSchema)]
struct RecordArguments {
    /// The process that the recording is about.
    pid: Pid,
    /// Seconds to film: 30 by default, from 1 to 300.
    duration: Option<Seconds>,
}

fn record(arguments: RecordArguments, call: &Call<'_>) -> Result<ScreenRecording, Failure> {
    call.perform(&RecordRequest {
        pid: arguments.pid.0,
        duration: arguments.duration.map_or(USUAL_RECORDING, clamped),
    })
}
