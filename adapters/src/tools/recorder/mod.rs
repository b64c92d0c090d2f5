//! Films the whole screen: with ffmpeg's x11grab on Linux, with screencapture on macOS.

mod ffmpeg;
mod screencapture;

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use monitor_model::{Code, Limitation, Window};

use self::ffmpeg::Ffmpeg;
use self::screencapture::Screencapture;
use crate::tools::{Environment, Output, RunError, Running, excerpt};

/// The longest recording, whatever the window.
const LENGTH_LIMIT: Duration = Duration::from_secs(3600);
/// How long a recorder may take to start, and again to complete its file.
const GRACE: Duration = Duration::from_secs(10);

/// A video that was seen to exist and not to be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recording {
    /// The file, readable by its owner alone.
    pub path: PathBuf,
    /// Its size.
    pub size_bytes: u64,
    /// `ffmpeg-x11grab` or `screencapture`.
    pub provider: &'static str,
}

/// Why there is no video. No file is left behind.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    /// There is no recorder, display or permission.
    #[error(transparent)]
    Refused(Limitation),
    /// The recording was tried, and came to nothing.
    #[error(transparent)]
    Failed(Limitation),
}

trait Recorder {
    fn provider(&self) -> &'static str;
    fn extension(&self) -> &'static str;
    /// Films into `file`, an absolute path, for `length` or until `window` is cut.
    fn film(&self, file: &Path, length: Duration, window: &Window) -> Result<(), RecordError>;
}

/// The provider that would record here. Only recording shows whether the display lets it in.
pub fn availability() -> Result<&'static str, Limitation> {
    availability_in(&Environment::default())
}

/// [`availability`] in another environment.
pub fn availability_in(environment: &Environment) -> Result<&'static str, Limitation> {
    find(environment).map(|recorder| recorder.provider())
}

/// Films for the time left in `window`, into `output_stem` plus `.mp4` or `.mov`, which must not exist.
/// A cut ends the video early and keeps it.
pub fn record(output_stem: &Path, window: &Window) -> Result<Recording, RecordError> {
    record_in(&Environment::default(), output_stem, window)
}

/// [`record`] in another environment.
pub fn record_in(
    environment: &Environment,
    output_stem: &Path,
    window: &Window,
) -> Result<Recording, RecordError> {
    record_with(&*find(environment).map_err(RecordError::Refused)?, output_stem, window)
}

fn find(environment: &Environment) -> Result<Box<dyn Recorder>, Limitation> {
    Ok(if cfg!(target_os = "macos") {
        Box::new(Screencapture::find(environment)?)
    } else {
        Box::new(Ffmpeg::find(environment)?)
    })
}

fn record_with(recorder: &dyn Recorder, stem: &Path, window: &Window) -> Result<Recording, RecordError> {
    let length = window.remaining().min(LENGTH_LIMIT);
    if length.is_zero() {
        let over = || Limitation::new(Code::Timeout, "no time was left to record", "record for longer");
        return Err(RecordError::Failed(
            window.cut_by().map_or_else(over, |cut| cut.limitation(window.elapsed())),
        ));
    }
    let path = stem.with_added_extension(recorder.extension());
    let unwritable = |error: io::Error| {
        let message = format!("cannot write the video {}: {error}", excerpt(&path.to_string_lossy()));
        RecordError::Failed(Limitation::new(
            Code::StoreFailed,
            message,
            "record to a new file in a writable folder",
        ))
    };
    if path.symlink_metadata().is_ok() {
        return Err(unwritable(io::ErrorKind::AlreadyExists.into()));
    }

    // The recorder makes the file with its own permissions, so it works in a private folder, whose
    // removal also clears up after a failure.
    let absolute = std::path::absolute(&path).map_err(unwritable)?;
    let folder = tempfile::Builder::new()
        .prefix(".monitor-rec-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(absolute.parent().unwrap_or(&absolute))
        .map_err(unwritable)?;
    let draft = folder.path().join("screen").with_extension(recorder.extension());
    recorder.film(&draft, length, window)?;

    let size_bytes = draft.symlink_metadata().ok().filter(fs::Metadata::is_file).map_or(0, |file| file.len());
    if size_bytes == 0 {
        return Err(failed(format!("{} left no video", recorder.provider())));
    }
    fs::set_permissions(&draft, Permissions::from_mode(0o600)).map_err(unwritable)?;
    let draft = tempfile::TempPath::try_from_path(draft).map_err(unwritable)?;
    draft.persist_noclobber(&absolute).map_err(|refused| unwritable(refused.error))?;
    Ok(Recording { path, size_bytes, provider: recorder.provider() })
}

/// How a recorder ended.
struct Take {
    output: Output,
    interrupted: bool,
}

/// Waits for a recorder that stops by itself after `length`. If the window is cut or the recorder
/// overruns, it is interrupted, but not before its stdout shows that it has `begun`.
fn supervise(
    provider: &str,
    started: Result<Running, RunError>,
    length: Duration,
    window: &Window,
    begun: impl Fn(&[u8]) -> bool,
) -> Result<Take, RecordError> {
    let take = started.and_then(|mut running| {
        let interrupted = running.read_until(&window.dependant(length + GRACE), |_| false)?.is_none()
            && running.read_until(&Window::of(GRACE), begun)?.is_none();
        if interrupted {
            running.interrupt();
        }
        Ok(Take { output: running.finish(&Window::of(GRACE))?, interrupted })
    });
    take.map_err(|error| RecordError::Failed(error.limitation(provider, Code::CompanionFailed, RETRY)))
}

const RETRY: &str = "check that the recorder works by hand and that the disk has room, then record again";

fn failed(message: String) -> RecordError {
    RecordError::Failed(Limitation::new(Code::CompanionFailed, message, RETRY))
}
