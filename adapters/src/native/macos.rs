//! The system's `sample` tool.

use std::ffi::OsString;
use std::time::Duration;

use monitor_model::{Aspect, Code, Files, Limitation, LocalFiles, Window};

use crate::Environment;
use crate::runtime::{Capture, Profiler, Request};

/// How long `sample` may take to name the frames once it has stopped.
const SYMBOL_TIME: Duration = Duration::from_secs(30);
const RECOVERY: &str = "run monitor as the target's user or with sudo; hardened programs cannot be sampled";

pub(crate) static PROFILERS: &[Profiler] =
    &[Profiler { provider: "macos-sample", method: "sample", aspect: Aspect::Cpu, capture: sample }];

fn sample(request: &Request<'_>) -> Result<Capture, Limitation> {
    let failed =
        |why: String| Limitation::new(Code::ProfilerFailed, format!("`sample` failed: {why}"), RECOVERY);
    let tool = Environment::default().with("PATH", "/usr/bin").find("sample");
    let tool = tool.ok_or_else(|| failed("it is not in /usr/bin".into()))?;
    let folder = tempfile::tempdir().map_err(|error| failed(error.to_string()))?;
    let report = folder.path().join("sample.txt");
    let seconds = request.window.remaining().as_secs_f64().round().max(1.0);
    let arguments: [OsString; 6] = [
        request.process.pid().to_string().into(),
        seconds.to_string().into(),
        "-mayDie".into(),
        "-fullPaths".into(),
        "-file".into(),
        report.clone().into(),
    ];
    let broke = |error: crate::tool::RunError| error.limitation("sample", Code::ProfilerFailed, RECOVERY);
    let mut running = tool.start(&arguments).map_err(broke)?;
    request.touched.add("sampled its threads with the system's `sample`");
    request.window.wait(Duration::MAX);
    if request.window.cut_by().is_some() {
        running.interrupt();
    }
    let output = running.finish(&Window::of(SYMBOL_TIME)).map_err(broke)?;
    let bytes = LocalFiles
        .read(&report, monitor_formats::MAX_PROFILE_BYTES)
        .map_err(|_| failed(output.complaint()))?;
    Ok(Capture { bytes: Some(bytes), ..Capture::default() })
}
