//! The same steps on a recording: a profile file, or a bundle.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use monitor_codebase::Codebase;
use monitor_evidence::denotes_bundle;
use monitor_formats::{DecodeError, Decoded, MAX_PROFILE_BYTES};
use monitor_model::{
    Code, Investigation, Limitation, LocalFiles, Profile, ProfileKind, Receipt, Recording, StepName, Window,
    read_capped, sha256_hex,
};

use crate::pipeline::{self, Capture, Outcome, ProfileFile, RunOptions, SourceCode, code_map};
use crate::{Engine, Error, context};

impl Engine {
    /// Runs the steps on a profile file (`-` is standard input), on several dumps of one process, or on a bundle by its
    /// URI, id, folder or export. `kind` chooses among the profiles of a file that has several.
    pub fn replay(
        &self,
        sources: &[PathBuf],
        kind: Option<ProfileKind>,
        options: &RunOptions,
        run: &Window,
    ) -> Result<Investigation, Error> {
        self.storage.look_ahead();
        let options = &self.with_settings(options)?;
        let capture = match sources {
            [source] if is_bundle(source) => self.recall(source, options),
            _ => read_recording(sources, kind, options),
        }?;
        self.announced(pipeline::conclude(self, capture, options, run)?)
    }

    /// A bundle as it was captured. What was recorded in it stands, apart from what `options` says outright.
    pub(crate) fn recall(&self, reference: &Path, options: &RunOptions) -> Result<Capture, Error> {
        let mut capture = Capture::from_bundle(self.storage.open_bundle(reference)?)?;
        if let Some(root) = &options.codebase {
            let codebase = Codebase::at(Arc::new(LocalFiles), root)?;
            for track in &mut capture.recording.tracks {
                track.code.files = code_map(track.profiles(), Some(&codebase), None).files;
            }
            capture.source.codebase = Some(codebase);
        }
        let recorded = serde_json::to_value(&capture.context).unwrap_or_default();
        let recorded =
            |name: &str| Some(recorded[name.strip_prefix("MONITOR_")?.to_lowercase()].as_str()?.to_owned());
        capture.context = context::resolve(&options.context, recorded);
        capture.project = capture.context.project.clone().unwrap_or(capture.project);
        capture.service = capture.context.service.clone().unwrap_or(capture.service);
        Ok(capture)
    }
}

/// Whether an argument names a bundle, and not a profile file.
pub(crate) fn is_bundle(source: &Path) -> bool {
    source.to_str().map_or_else(|| source.is_dir(), |text| text != "-" && denotes_bundle(text))
}

fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    let file = path.to_string_lossy().into_owned();
    let read = || {
        if path == Path::new("-") {
            return read_capped(io::stdin().lock(), MAX_PROFILE_BYTES);
        }
        let opened = File::open(path)?;
        if opened.metadata()?.len() > MAX_PROFILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        read_capped(opened, MAX_PROFILE_BYTES)
    };
    read().map_err(|cause| match cause.kind() {
        io::ErrorKind::FileTooLarge => Error::Decode { file, cause: DecodeError::TooLarge },
        _ => Error::ReadFile { file, cause },
    })
}

/// What some files decode to, and its bytes as they may be stored.
fn read_profile(paths: &[PathBuf], kind: Option<ProfileKind>) -> Result<(Decoded, Vec<u8>), Error> {
    let failed = |path: &Path, cause| Error::Decode { file: path.to_string_lossy().into(), cause };
    let mut bytes = Vec::new();
    for path in paths {
        match paths {
            [_] => bytes = read_file(path)?,
            _ => monitor_formats::join_dumps(&mut bytes, &read_file(path)?)
                .map_err(|cause| failed(path, cause))?,
        }
    }
    let last = paths.last().map_or(Path::new(""), PathBuf::as_path);
    let (mut decoded, mut kept) =
        monitor_formats::decode_to_keep(bytes, kind).map_err(|cause| failed(last, cause))?;
    if !decoded.build_ids.is_empty() {
        decoded.profile = monitor_adapters::name_addresses(&decoded.profile, &decoded.build_ids);
        kept = monitor_formats::pprof::encode(&decoded.profile);
    }
    Ok((decoded, kept))
}

/// `--codebase`, else the project around the working folder, if the profile's files are in it.
fn codebase_of(profile: &Profile, given: Option<&Path>) -> Result<Option<Codebase>, Error> {
    if let Some(root) = given {
        return Ok(Some(Codebase::at(Arc::new(LocalFiles), root)?));
    }
    let around = std::env::current_dir()
        .ok()
        .and_then(|here| Codebase::discover(Arc::new(LocalFiles), None, Some(&here)));
    Ok(around.filter(|codebase| {
        codebase.has_marker() && !code_map([profile], Some(codebase), None).files.is_empty()
    }))
}

pub(crate) fn read_recording(
    paths: &[PathBuf],
    kind: Option<ProfileKind>,
    options: &RunOptions,
) -> Result<Capture, Error> {
    let (started_at, began) = (Timestamp::now(), Instant::now());
    let (Decoded { profile, format, .. }, bytes) = read_profile(paths, kind)?;
    let receipt = Receipt::of("replay", format!("a recorded {format} profile"), &bytes);
    let profile_step = Outcome::ok((), receipt.clone(), None).into_step(StepName::Profile, began.elapsed()).1;

    let (began, context) = (Instant::now(), context::from_environment(&options.context));
    let codebase = codebase_of(&profile, options.codebase.as_deref())?;
    let project = context.project.clone().or_else(|| codebase.as_ref()?.project());
    let service = context.service.clone().or_else(|| project.clone());
    let service = service.unwrap_or_else(|| Investigation::UNNAMED.into());
    let project = project.unwrap_or_else(|| service.clone());
    let identity = format!("{project}\x1f{service}");
    let identified =
        Outcome::ok((), Receipt::of("replay", "the project and service", identity.as_bytes()), None);
    let unmeasured =
        Limitation::new(Code::NothingToDo, "a recording has no process to measure", "none is needed");
    let steps = vec![
        identified.into_step(StepName::Identify, began.elapsed()).1,
        Outcome::<()>::skipped(unmeasured).into_step(StepName::Snapshot, std::time::Duration::ZERO).1,
        profile_step,
    ];
    let capture_id = sha256_hex(format!("{identity}\x1f{}", receipt.sha256).as_bytes());
    let code = code_map([&profile], codebase.as_ref(), None);
    Ok(Capture {
        steps,
        recording: Recording::of_file(profile, format, code.clone()),
        file: Some(ProfileFile { method: format.into(), code, bytes }),
        source: SourceCode { codebase, ..SourceCode::default() },
        ..Capture::new(capture_id, started_at, project, service, context)
    })
}
