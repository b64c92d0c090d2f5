//! The first three steps on a live process: identify, and then snapshot and profile across the window.

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use monitor_adapters::recorder;
use monitor_analysis::{Assessment, LONGEST_SECONDS, assess};
use monitor_codebase::{Installed, package_of};
use monitor_host::Process;
use monitor_model::{
    Code, Cut, Ended, Files, Limitation, LocalFiles, Receipt, Recording, StepName, Window, count_text,
};

use super::step::{Outcome, Running, joined};
use super::{Capture, SourceCode, identify, json_bytes};
use crate::window::{self, Plan, Reach, Watched};
use crate::{Error, InvestigateOptions};

/// What the window may take beyond its length. It is longer than a probe may.
const OVERRUN: Duration = Duration::from_secs(60);

pub(crate) fn capture(
    process: Process,
    reach: Reach,
    options: &InvestigateOptions,
    run: &Window,
) -> Result<Capture, Error> {
    let (started_at, began) = (Timestamp::now(), Instant::now());
    let target = identify(process, &options.run)?;
    let (identifying, longest) =
        (began.elapsed(), options.length().unwrap_or(Duration::from_secs_f64(LONGEST_SECONDS)));
    let plan = Plan {
        length: options.length(),
        reach,
        attach: options.attach,
        max_pause: options.max_pause,
        address: options.pprof_address,
        history: options.history.clone(),
        run: options.run.clone(),
        progress: options.progress.clone(),
        ..Plan::default()
    };
    let (on_screen, run) = (run.dependant(longest), run.clone());
    let filming = options.record_screen.then(|| on_screen.clone());
    let filming =
        filming.map(|window| Running::start(StepName::Snapshot, longest + OVERRUN, move || film(&window)));
    let (watched, took) =
        Running::start(StepName::Snapshot, longest + OVERRUN, move || window::watch(target, &plan, &run))
            .wait();
    on_screen.cut(Cut::Answered);
    let (video, unfilmed) = filming
        .map(|filming| filming.wait().0.flatten())
        .map_or((None, None), |it| (it.clone().ok(), it.err()));
    let Watched { mut recording, processes, window, touched } = watched??;

    let assessment = assess(&recording).ok_or_else(unread)?;
    if let Some(frame) = &assessment.cause_frame {
        let who = &processes[assessment.subject];
        let (executable, open) = (who.process.executable(), who.process.open_files());
        let (file, module) =
            (frame.file.as_deref().unwrap_or_default(), frame.module.as_deref().map(Path::new));
        let package = package_of(
            &*who.files,
            Installed { file, module, executable: executable.as_deref(), open: &open },
        );
        recording.tracks[assessment.subject]
            .code
            .packages
            .extend(frame.path().map(String::from).zip(package));
    }
    let (track, subject) = (&recording.tracks[assessment.subject], &processes[assessment.subject]);
    // A child that has come and gone is no service of its own.
    let named = if track.has_exited && !recording.tracks[0].has_exited { &processes[0] } else { subject };
    let cut = match window.ended {
        Ended::Exit if !options.until_exit => Some(Cut::TargetExited),
        Ended::Interrupt => Some(Cut::Interrupted),
        Ended::Exit | Ended::Sure | Ended::Time => None,
    };
    let length = Duration::from_secs_f64(window.seconds);
    let cut = cut.map(|cut| cut.limitation(length));
    let produced = format!("a {} process of the service {}", subject.runtime.name, named.service);
    let identified = Outcome::ok((), Receipt::of("host", produced, &json_bytes(&track.identity)), None);
    let steps = vec![
        identified.into_step(StepName::Identify, identifying).1,
        snapshot(&recording, assessment.subject, joined(cut.clone().into_iter().chain(unfilmed)))
            .into_step(StepName::Snapshot, length)
            .1,
        profile(&recording, &assessment, cut).into_step(StepName::Profile, took).1,
    ];
    let source = SourceCode {
        codebase: subject.codebase.clone(),
        is_contained: !subject.codebase_is_local,
        target_files: Some(subject.files.clone()),
        moved: None,
    };
    let (id, named) = (options.run.capture_id(track.key.pid), named.clone());
    Ok(Capture {
        host: Some(monitor_host::hostname()),
        window: Some(window),
        touched,
        steps,
        recording,
        source,
        video,
        ..Capture::new(id, started_at, named.project, named.service, named.context)
    })
}

fn unread() -> Limitation {
    Limitation::new(Code::PermissionDenied, "its counters could not be read", "run monitor with sudo")
}

fn snapshot(recording: &Recording, subject: usize, limitation: Option<Limitation>) -> Outcome<()> {
    if recording.tracks[0].measurements.readings.len() < 2 {
        return Outcome::failed(limitation.unwrap_or_else(unread));
    }
    let measured = &recording.tracks[subject].measurements;
    Outcome::ok(
        (),
        Receipt::of("host", format!("{} readings", measured.readings.len()), &json_bytes(measured)),
        limitation,
    )
}

/// The profile step, judged by the signal that the finding needs and the one that the report shows.
fn profile(recording: &Recording, assessment: &Assessment, cut: Option<Limitation>) -> Outcome<()> {
    let (track, shown) = (&recording.tracks[assessment.subject], assessment.shown.as_ref());
    let signals = [assessment.signal, shown.map_or(monitor_model::Signal::OnCpu, |(signal, _)| *signal)];
    let streams = || signals.iter().filter_map(|signal| track.stream(*signal));
    // A connection that broke because the target exited is not a second fact.
    let limitations = streams().flat_map(|stream| stream.limitations().cloned());
    let limitations = limitations.filter(|why| !track.has_exited || why.code != Code::ProfilerFailed);
    let limitation = joined(cut.clone().into_iter().chain(limitations));
    if let Some((signal, profile)) = shown {
        let produced = format!("a {} profile of {} samples", signal.noun(), count_text(profile.samples()));
        let provider = recording.source(assessment.subject, *signal).map_or("", |source| &source.provider);
        return Outcome::ok(
            (),
            Receipt::of(provider, produced, &monitor_formats::pprof::encode(profile)),
            limitation,
        );
    }
    let saw_it_idle =
        cut.is_none() && (streams().count() == 0 || streams().any(|stream| stream.source.is_some()));
    let idle = || {
        Limitation::new(
            Code::TargetIdle,
            "it used no CPU to sample",
            "capture again while the slow work is running",
        )
    };
    let why = limitation.unwrap_or_else(idle);
    if saw_it_idle { Outcome::skipped(why) } else { Outcome::failed(why) }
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
    let recording = recorder::record(&folder.path().join(super::bundle::SCREEN), window).map_err(
        |error| match error {
            recorder::RecordError::Refused(why) | recorder::RecordError::Failed(why) => why,
        },
    )?;
    let bytes = LocalFiles.read(&recording.path, monitor_evidence::MAX_FILE_BYTES / 2).map_err(unstored)?;
    Ok((recording.path.file_name().unwrap_or_default().to_string_lossy().into_owned(), bytes))
}
