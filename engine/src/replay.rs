//! The same steps on a recording: a profile file, or a bundle.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use monitor_adapters::Observed;
use monitor_evidence::denotes_bundle;
use monitor_formats::{DecodeError, Decoded, MAX_PROFILE_BYTES};
use monitor_model::{
    Aspect, Code, Investigation, Limitation, LocalFiles, Observation, Profile, ProfileKind, Receipt,
    StepName, Window, read_capped, sha256_hex,
};
use monitor_source::Codebase;

use crate::pipeline::{self, Captured, CaseFile, Outcome, RunOptions, code_map};
use crate::{Engine, Error, context};

impl Engine {
    /// Runs the steps on a profile file (`-` is standard input), or on a bundle by its URI, id or folder.
    pub fn replay(&self, source: &Path, options: &RunOptions, run: &Window) -> Result<Investigation, Error> {
        self.storage.look_ahead();
        let options = &self.with_settings(options)?;
        let captured =
            if is_bundle(source) { self.recall(source, options) } else { read_recording(source, options) }?;
        Ok(self.announced(pipeline::conclude(&self.storage, captured, options, run)))
    }

    /// A bundle as it was captured. What was recorded in it stands, apart from what `options` says outright.
    pub(crate) fn recall(&self, reference: &Path, options: &RunOptions) -> Result<Captured, Error> {
        let mut captured = Captured::from_bundle(self.storage.open_bundle(reference)?)?;
        if let Some(root) = &options.codebase {
            let codebase = Codebase::at(Arc::new(LocalFiles), root)?;
            captured.case.code.files = code_map(captured.case.profiles(), Some(&codebase), None).files;
            captured.codebase = Some(codebase);
        }
        let recorded = serde_json::to_value(&captured.case.context).unwrap_or_default();
        let recorded =
            |name: &str| Some(recorded[name.strip_prefix("MONITOR_")?.to_lowercase()].as_str()?.to_owned());
        captured.case.context = context::resolve(&options.context, recorded);
        captured.case.service = captured.case.context.service.clone().unwrap_or(captured.case.service);
        Ok(captured)
    }
}

/// Whether an argument names a bundle, and not a profile file.
pub(crate) fn is_bundle(source: &Path) -> bool {
    source.to_str().map_or_else(|| source.is_dir(), |text| text != "-" && denotes_bundle(text))
}

/// The bytes of a profile file, and what they decode to.
fn read_profile(path: &Path) -> Result<(Vec<u8>, Decoded), Error> {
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
    let decoded = match read() {
        Ok(bytes) => monitor_formats::decode(&bytes).map(|decoded| (bytes, decoded)),
        Err(cause) if cause.kind() == io::ErrorKind::FileTooLarge => Err(DecodeError::TooLarge),
        Err(cause) => return Err(Error::ReadFile { file, cause }),
    };
    decoded.map_err(|cause| Error::Decode { file, cause })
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

pub(crate) fn read_recording(path: &Path, options: &RunOptions) -> Result<Captured, Error> {
    let (started_at, began) = (Timestamp::now(), Instant::now());
    let (bytes, Decoded { profile, format, .. }) = read_profile(path)?;
    let receipt = Receipt::of("replay", format!("a recorded {format} profile"), &bytes);
    let profile_step = Outcome::ok((), receipt.clone(), None).into_step(StepName::Profile, began.elapsed()).1;

    let (began, context) = (Instant::now(), context::from_environment(&options.context));
    let codebase = codebase_of(&profile, options.codebase.as_deref())?;
    let project = codebase.as_ref().and_then(Codebase::project);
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
    let aspect = match profile.kind {
        ProfileKind::Heap => Aspect::Heap,
        ProfileKind::Tasks => Aspect::Tasks,
        ProfileKind::Blocked => Aspect::Stacks,
        _ => Aspect::Cpu,
    };
    let capture_id = sha256_hex(format!("{identity}\x1f{}", receipt.sha256).as_bytes());
    let mut case = CaseFile::new(capture_id, started_at, project, service, context);
    case.code = code_map([&profile], codebase.as_ref(), None);
    case.steps = steps;
    let observation =
        Observation { provider: Some("replay".into()), profile: Some(profile), ..Observation::of(aspect) };
    case.add(Observed { observation, bytes: Some(bytes), method: Some(format), address: None });
    Ok(Captured { codebase, ..Captured::of(case) })
}
