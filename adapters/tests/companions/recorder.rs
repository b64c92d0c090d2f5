use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use monitor_adapters::Environment;
use monitor_adapters::recorder::{RecordError, Recording, availability_in, record_in};
use monitor_model::{Code, Cut, Window};
use monitor_test_support::installed;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::stage::{Stage, assert_limited, patient};

/// An X server of the test's own, with odd dimensions, that admits only holders of its cookie.
struct Screen {
    server: Child,
    stage: Stage,
    environment: Environment,
}

impl Screen {
    fn start() -> Option<Self> {
        if !installed(&["Xvfb", "ffmpeg", "ffprobe"]) {
            return None;
        }
        let stage = Stage::new();
        fs::create_dir(stage.path("out")).unwrap();
        let cookie = stage.path("cookie");
        fs::write(&cookie, b"\xff\xff\0\0\0\0\0\x12MIT-MAGIC-COOKIE-1\0\x100123456789abcdef").unwrap();
        let mut server = Command::new("Xvfb")
            .args(["-displayfd", "1", "-screen", "0", "321x241x24", "-nolisten", "tcp", "-noreset", "-auth"])
            .arg(&cookie)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // It picks a free display, and prints the number once it is ready.
        let number = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let environment =
            stage.environment("").with("DISPLAY", format!(":{number}")).with("XAUTHORITY", cookie);
        Some(Self { server, stage, environment })
    }

    fn record(&self, window: &Window) -> Result<Recording, RecordError> {
        record_in(&self.environment, &self.stage.path("out/-take:1.5"), window)
    }

    fn files(&self) -> usize {
        fs::read_dir(self.stage.path("out")).unwrap().count()
    }

    /// Puts an ffmpeg on PATH that runs the real one with one argument replaced.
    fn replace_argument(&self, from: &str, to: &str) {
        let ffmpeg = which::which("ffmpeg").unwrap();
        let rewrite = format!(r#"for a; do shift; [ "$a" = {from} ] && a={to}; set -- "$@" "$a"; done"#);
        self.stage.install("ffmpeg", &format!("{rewrite}\nexec '{}' \"$@\"", ffmpeg.display()));
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // SIGTERM lets it remove its socket.
        kill_process(Pid::from_child(&self.server), Signal::TERM).unwrap();
        self.server.wait().unwrap();
    }
}

/// The video stream as ffprobe sees it after decoding every frame, and its length in seconds.
fn probe(video: &Path) -> (Value, f64) {
    let args = ["-v", "error", "-count_frames", "-show_streams", "-of", "json"];
    let output = Command::new("ffprobe").args(args).arg(video).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    let stream = serde_json::from_slice::<Value>(&output.stdout).unwrap()["streams"][0].take();
    let number = |field: &str| stream[field].as_str().unwrap().parse::<f64>().unwrap();
    assert!(number("nb_read_frames") >= 1.0);
    let seconds = number("duration");
    (stream, seconds)
}

fn brief() -> Window {
    Window::of(Duration::from_secs(1))
}

#[test]
fn an_odd_sized_screen_becomes_a_private_playable_video() {
    let Some(screen) = Screen::start() else { return };
    assert_eq!(availability_in(&screen.environment), Ok("ffmpeg-x11grab"));
    let recording = screen.record(&Window::of(Duration::from_secs(2))).unwrap();
    assert_eq!((&recording.path, screen.files()), (&screen.stage.path("out/-take:1.5.mp4"), 1));
    let file = recording.path.metadata().unwrap();
    assert_eq!((file.permissions().mode() & 0o777, file.len()), (0o600, recording.size_bytes));

    let (stream, seconds) = probe(&recording.path);
    assert_eq!((&stream["width"], &stream["height"]), (&322.into(), &242.into()));
    assert_eq!(stream["pix_fmt"], "yuv420p");
    assert!((1.0..=2.5).contains(&seconds), "{seconds}");

    let Err(RecordError::Failed(again)) = screen.record(&brief()) else { panic!("the video was replaced") };
    assert_limited(&again, Code::StoreFailed, "exists");
    assert_eq!(recording.path.metadata().unwrap().len(), recording.size_bytes);
}

#[test]
fn a_cut_ends_the_video_early_and_leaves_it_readable() {
    let Some(screen) = Screen::start() else { return };
    let window = patient();
    let recording = std::thread::scope(|scope| {
        let recording = scope.spawn(|| screen.record(&window));
        while screen.files() == 0 && window.wait(Duration::from_millis(5)) {}
        window.cut(Cut::TargetExited);
        recording.join().unwrap().unwrap()
    });
    assert!(probe(&recording.path).1 < 60.0);
}

#[test]
fn an_ffmpeg_without_x264_still_records() {
    let Some(screen) = Screen::start() else { return };
    screen.replace_argument("libx264", "absent");
    assert_eq!(probe(&screen.record(&brief()).unwrap().path).0["codec_name"], "mpeg4");
}

#[test]
fn no_recorder_display_or_permission_is_refused() {
    let Some(screen) = Screen::start() else { return };
    let refusal =
        |environment: &Environment| match record_in(environment, &screen.stage.path("out/v"), &brief()) {
            Err(RecordError::Refused(limitation)) => limitation,
            other => panic!("not refused: {other:?}"),
        };
    for (variable, value, code, words) in [
        ("PATH", "", Code::CompanionMissing, "install ffmpeg"),
        ("DISPLAY", "", Code::Unsupported, "DISPLAY is not set"),
        ("XAUTHORITY", "/dev/null", Code::PermissionDenied, "cannot open the display"),
    ] {
        assert_limited(&refusal(&screen.environment.clone().with(variable, value)), code, words);
    }
    screen.replace_argument("x11grab", "absent");
    assert_limited(&refusal(&screen.environment), Code::Unsupported, "with x11grab");
    assert_eq!(screen.files(), 0);
}

#[test]
fn a_failed_or_empty_recording_leaves_no_file() {
    let Some(screen) = Screen::start() else { return };
    for (script, words) in [
        (r#"echo part > "$file"; echo No space left on device >&2; exit 1"#, "No space left"),
        (r#"echo header > "$file"; echo frame=0"#, "no frame"),
        (r#": > "$file"; echo frame=9"#, "left no video"),
    ] {
        screen.stage.install("ffmpeg", &format!("for file; do :; done; {script}"));
        let Err(RecordError::Failed(limitation)) = screen.record(&brief()) else { panic!("{script}") };
        assert_limited(&limitation, Code::CompanionFailed, words);
        assert_eq!(screen.files(), 0);
    }
}
