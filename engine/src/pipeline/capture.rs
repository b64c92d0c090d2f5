//! The window: snapshot and profile, side by side on a live process.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;

use jiff::Timestamp;
use monitor_adapters::{Observed, Request, Touched, recorder};
use monitor_model::{Aspect, Code, Files, Limitation, LocalFiles, Step, StepName, Window, sha256_hex};

use super::identify::Identified;
use super::step::{Running, joined};
use super::{Captured, CaseFile, code_map, profile, snapshot};
use crate::InvestigateOptions;

/// What a step may take beyond the window: a fallback's turn, a late heap capture, delivery and symbols.
const OVERRUN: Duration = Duration::from_secs(60);

/// No two live captures are the same one, even if they hold the same bytes.
pub(crate) fn unique_capture_id(pid: u32) -> String {
    let (host, now, random) = (monitor_host::hostname(), Timestamp::now(), RandomState::new().hash_one(pid));
    sha256_hex(format!("{host} {pid} {now} {random}").as_bytes())
}

pub(crate) fn capture(
    target: Identified,
    identify: Step,
    started_at: Timestamp,
    options: &InvestigateOptions,
    run: &Window,
) -> Captured {
    let (window, deadline) = (run.dependant(options.duration), options.duration + OVERRUN);
    let (touched, (cue_sender, cues)) = (Arc::new(Touched::default()), channel());

    let input = (target.process.clone(), window.clone(), Arc::clone(&touched));
    let (runtime, attach, address) = (target.runtime, options.attach, options.pprof_address);
    let profiling = Running::start(StepName::Profile, deadline, move || {
        profile::observe(
            runtime,
            &Request { process: &input.0, window: &input.1, touched: &input.2, attach, address },
            cues,
        )
    });
    let input = (target.process.clone(), window.clone(), options.history.clone(), options.expects_leak);
    let measuring = Running::start(StepName::Snapshot, deadline, move || {
        snapshot::measure(&input.0, &input.1, input.2, input.3, &cue_sender)
    });
    let input = window.clone();
    let filming =
        options.record_screen.then(|| Running::start(StepName::Snapshot, deadline, move || film(&input)));

    // Opened now, because the target may exit during the window.
    let target_files = Some(target.process.files());
    let Identified { process, codebase, codebase_is_local, mut identity, project, service, context, .. } =
        target;
    let mut case = CaseFile::new(unique_capture_id(process.pid()), started_at, project, service, context);
    case.steps.push(identify);
    case.measurements = measuring.finish(&mut case.steps);
    case.cut =
        case.steps.last().and_then(|step| step.limitation.clone()).filter(|_| window.cut_by().is_some());
    let (observed, took) = profiling.wait();
    case.profile_took = Some(took);
    for seen in observed.unwrap_or_else(|why| vec![Observed::nothing(Aspect::Cpu, [why])]) {
        identity.inspect_addr = identity.inspect_addr.or(seen.address.map(|address| address.to_string()));
        case.add(seen);
    }
    let video = filming.and_then(|filming| match filming.wait().0.flatten() {
        Ok(video) => Some(video),
        Err(why) => {
            let step = case.steps.last_mut()?;
            step.limitation = joined(step.limitation.take().into_iter().chain([why]));
            None
        }
    });
    let executable = identity.exe.clone().filter(|_| runtime.executable_is_own);
    case.code = code_map(case.profiles(), codebase.as_ref(), Some(BTreeSet::from_iter(executable)));
    case.code.interpreter = identity.exe.clone().filter(|_| !runtime.executable_is_own);
    (case.process, case.touched, case.host) =
        (Some(identity), touched.list(), Some(monitor_host::hostname()));
    Captured { case, codebase, codebase_is_local, target_files, stored: None, video }
}

/// The screen during the window, as a file name and its bytes.
fn film(window: &Window) -> Result<(String, Vec<u8>), Limitation> {
    let unstored = |error: std::io::Error| {
        Limitation::new(
            Code::StoreFailed,
            format!("the screen recording cannot be kept: {error}"),
            "record a shorter window",
        )
    };
    let folder = tempfile::tempdir().map_err(unstored)?;
    let recording = recorder::record(&folder.path().join("screen"), window).map_err(|error| match error {
        recorder::RecordError::Refused(why) | recorder::RecordError::Failed(why) => why,
    })?;
    let bytes = LocalFiles.read(&recording.path, monitor_evidence::MAX_FILE_BYTES / 2).map_err(unstored)?;
    Ok((recording.path.file_name().unwrap_or_default().to_string_lossy().into_owned(), bytes))
}
