//! Records an X display with ffmpeg.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use monitor_model::{Code, Limitation, Window};

use super::{RecordError, Recorder, Take, failed, supervise};
use crate::tools::{Environment, Tool, excerpt};

/// The encoder shares the CPU with the process under investigation, so it does as little as it can.
const H264: &str = "-c:v libx264 -preset ultrafast -tune zerolatency";
/// For builds without x264.
const MPEG4: &str = "-c:v mpeg4 -q:v 4";
/// Most players need yuv420p, which needs even dimensions.
const PICTURE: &str = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2 -pix_fmt yuv420p";
/// ffmpeg's exit status after a signal, with its file complete.
const INTERRUPTED: i32 = 255;

pub(super) struct Ffmpeg {
    tool: Tool,
    display: OsString,
}

impl Ffmpeg {
    pub(super) fn find(environment: &Environment) -> Result<Self, Limitation> {
        let tool = environment.find("ffmpeg").ok_or_else(|| {
            Limitation::new(
                Code::CompanionMissing,
                "ffmpeg is not on PATH",
                "install ffmpeg to record the screen",
            )
        })?;
        let display = environment.var("DISPLAY").ok_or_else(|| {
            let recovery = "run monitor in an X11 session, or set DISPLAY";
            Limitation::new(Code::Unsupported, "there is no screen to record: DISPLAY is not set", recovery)
        })?;
        Ok(Self { tool, display })
    }

    fn take(&self, codec: &str, file: &Path, length: Duration, window: &Window) -> Result<Take, RecordError> {
        let seconds = length.as_secs_f64().max(0.1);
        let input = format!(
            "-nostdin -y -loglevel error -progress pipe:1 -f x11grab -framerate 10 -probesize 32 -t {seconds:.3} -i"
        );
        let mut args: Vec<&OsStr> = input.split(' ').map(OsStr::new).collect();
        args.push(&self.display);
        args.extend(codec.split(' ').chain(PICTURE.split(' ')).map(OsStr::new));
        args.push(file.as_os_str());
        supervise(self.provider(), self.tool.start(&args), length, window, has_frames)
    }
}

impl Recorder for Ffmpeg {
    fn provider(&self) -> &'static str {
        "ffmpeg-x11grab"
    }

    fn extension(&self) -> &'static str {
        "mp4"
    }

    fn film(&self, file: &Path, length: Duration, window: &Window) -> Result<(), RecordError> {
        // ffmpeg gives its reasons only as text.
        let says = |take: &Take, sign| take.output.stderr.contains(sign);
        let mut take = self.take(H264, file, length, window)?;
        if says(&take, "Unknown encoder") || says(&take, "Unrecognized option") {
            take = self.take(MPEG4, file, length, window)?;
        }

        let Take { output, interrupted } = &take;
        if output.status.success() || (*interrupted && output.status.code() == Some(INTERRUPTED)) {
            // A file with no frames still has a header, so its size proves nothing.
            return has_frames(&output.stdout)
                .then_some(())
                .ok_or_else(|| failed("ffmpeg recorded no frame".into()));
        }
        Err(if says(&take, "Cannot open display") {
            RecordError::Refused(Limitation::new(
                Code::PermissionDenied,
                format!("ffmpeg cannot open the display {}", excerpt(&self.display.to_string_lossy())),
                "check that DISPLAY names a running X server, and that XAUTHORITY grants access to it",
            ))
        } else if says(&take, "Unknown input format") {
            let recovery = "install a build of ffmpeg with x11grab";
            RecordError::Refused(Limitation::new(
                Code::Unsupported,
                "this ffmpeg cannot record X11",
                recovery,
            ))
        } else {
            failed(format!("ffmpeg failed with {}", output.complaint()))
        })
    }
}

// frame=12
// fps=10.02
// progress=continue
fn has_frames(progress: &[u8]) -> bool {
    let progress = String::from_utf8_lossy(progress);
    progress.lines().filter_map(|line| line.strip_prefix("frame=")?.trim().parse::<u64>().ok()).any(|n| n > 0)
}
