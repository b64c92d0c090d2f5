//! The system's `sample` tool.

use std::ffi::OsString;
use std::time::Duration;

use monitor_model::{Chunk, Code, Files, Limitation, LocalFiles, ProfileBuilder, Signal, Window};

use crate::Environment;
use crate::runtimes::{Opened, Probe, Profiler, Request};

/// How long `sample` may take to name the frames once it has stopped.
const SYMBOL_TIME: Duration = Duration::from_secs(30);
const RECOVERY: &str = "run monitor as the target's user or with sudo; hardened programs cannot be sampled";

pub(crate) static PROFILERS: &[Profiler] =
    &[Profiler { provider: "macos-sample", method: "sample", signal: Signal::OnCpu, is_inside: false, open }];

struct Sampling<'a>(&'a Request<'a>, Option<ProfileBuilder>);

fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    Ok(Box::new(Sampling(request, None)))
}

impl Probe for Sampling<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        let unreadable = |error| {
            Limitation::new(
                Code::BadCapture,
                format!("what `sample` wrote cannot be read: {error}"),
                "run it again",
            )
        };
        let profile = monitor_formats::decode(&sample(self.0, by)?).map_err(unreadable)?.profile;
        let all = self.1.get_or_insert_with(|| ProfileBuilder::new(profile.kind, profile.unit));
        all.merge(&profile);
        Ok(Chunk::of(all.copy().finish()))
    }
}

fn sample(request: &Request<'_>, by: &Window) -> Result<Vec<u8>, Limitation> {
    let failed =
        |why: String| Limitation::new(Code::ProfilerFailed, format!("`sample` failed: {why}"), RECOVERY);
    let tool = Environment::default().with("PATH", "/usr/bin").find("sample");
    let tool = tool.ok_or_else(|| failed("it is not in /usr/bin".into()))?;
    let folder = tempfile::tempdir().map_err(|error| failed(error.to_string()))?;
    let report = folder.path().join("sample.txt");
    let seconds = by.remaining().as_secs_f64().round().max(1.0);
    let arguments: [OsString; 6] = [
        request.process.pid().to_string().into(),
        seconds.to_string().into(),
        "-mayDie".into(),
        "-fullPaths".into(),
        "-file".into(),
        report.clone().into(),
    ];
    let broke = |error: crate::tools::RunError| error.limitation("sample", Code::ProfilerFailed, RECOVERY);
    let mut running = tool.start(&arguments).map_err(broke)?;
    request.touched.add("sampled its threads with the system's `sample`");
    by.wait(Duration::MAX);
    if by.cut_by().is_some() {
        running.interrupt();
    }
    let output = running.finish(&Window::of(SYMBOL_TIME)).map_err(broke)?;
    let bytes = LocalFiles
        .read(&report, monitor_formats::MAX_PROFILE_BYTES)
        .map_err(|_| failed(output.complaint()))?;
    Ok(bytes)
}

pub(crate) static LAST_RESORTS: &[Profiler] = &[];
