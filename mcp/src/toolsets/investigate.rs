//! The tool `monitor_investigate`.

use std::path::PathBuf;

use monitor_engine::{InvestigateOptions, RunOptions, Target, Ttl};
use monitor_model::RunContext;
use schemars::JsonSchema;
use serde::Deserialize;

use super::actions::clamped;
use crate::arguments::{Pid, Seconds};
use crate::call::Call;
use crate::failure::Failure;
use crate::report::{self, Reply};
use crate::tool::{Effect, Tool};

pub(super) fn tool() -> Tool {
    let description = "Finds what is wrong with a process and names the guilty line, in finding.culprit. It profiles the \
        running process, keeps the evidence as a bundle, and records the fault as an issue.";
    let tool = Tool::new("monitor_investigate", description, investigate);
    tool.writes(Effect::Adds, "investigated").within(report::WHOLE_BYTES).sparing(report::SPARES)
}

#[derive(Deserialize, JsonSchema)]
struct InvestigateArguments {
    /// The process. A wrapper such as npm or a shell leads to the descendant that does the work.
    pid: Option<Pid>,
    /// In place of pid: :PORT, or the name of an executable, script, module, systemd unit or container.
    target: Option<String>,
    /// Return only the finding, its source line and the next steps, in at most 3 KB.
    compact: Option<bool>,
    /// Seconds to watch, from 1 to 300. By default until the answer is sure: 1 to 30.
    duration: Option<Seconds>,
    /// Allow opening Node's inspector by signal, attaching to a JVM, and stopping threads briefly.
    attach: Option<bool>,
    /// Seconds that a probe may pause it for: 0.05 by default, 0.25 with attach.
    max_pause: Option<Seconds>,
    /// The root of the source, if it cannot be found by itself.
    codebase: Option<PathBuf>,
    /// How long to keep the bundle: 90m, 24h, 7d, a date, or never. 7d unless the settings say otherwise.
    #[schemars(with = "Option<String>")]
    ttl: Option<Ttl>,
    /// Write no bundle. The occurrence is still recorded, without evidence.
    no_save: Option<bool>,
    /// Film the screen during the window, and add the video to the bundle.
    record: Option<bool>,
    #[serde(flatten)]
    context: RunContext,
}

fn investigate(arguments: InvestigateArguments, call: &Call<'_>) -> Result<Reply, Failure> {
    let target = match (arguments.pid, arguments.target.filter(|target| !target.is_empty())) {
        (Some(Pid(pid)), None) => Target::Pid(pid),
        (None, Some(target)) => target.parse()?,
        _ => return Err(Failure::invalid("give either pid or target")),
    };
    let run = RunOptions {
        codebase: arguments.codebase.filter(|root| !root.as_os_str().is_empty()),
        ttl: arguments.ttl,
        no_save: arguments.no_save.unwrap_or(false),
        context: arguments.context,
        ..RunOptions::default()
    };
    let options = InvestigateOptions {
        run,
        duration: arguments.duration.map(clamped),
        attach: arguments.attach.unwrap_or(false),
        max_pause: arguments.max_pause.map(|Seconds(time)| time),
        record_screen: arguments.record.unwrap_or(false),
        ..InvestigateOptions::default()
    };
    let report = call.investigate(&target, &options)?;
    Ok(Reply::of(report, arguments.compact.unwrap_or(false), call))
}
