//! What an investigation costs its target: throughput while sampled, over throughput while left alone.
//!
//! `cargo bench --bench overhead [-- RUNTIME…]`. `PAIRS` sets the number of interleaved pairs.

use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

const WINDOW: Duration = Duration::from_secs(3);
const WARM_UP: Duration = Duration::from_secs(4);
const LIMIT_PERCENT: f64 = 3.0;

/// A runtime, how its program is built, and how it is started.
const RUNTIMES: &[(&str, &str, &str)] = &[
    ("native", "cc -O2 -g -o work work.c", "./work"),
    ("go", "go build -o work work.go", "./work"),
    ("node", "true", "node --inspect=127.0.0.1:0 work.mjs"),
    ("deno", "true", "deno run -A --inspect=127.0.0.1:0 work.mjs"),
    ("bun", "true", "bun --inspect=127.0.0.1:0/bench work.mjs"),
    ("python", "true", "python3 work.py"),
    ("jvm", "javac Work.java", "java -Xmn32m Work"),
];

struct Target {
    child: Child,
    units: Arc<AtomicU64>,
}

impl Target {
    fn start(folder: &Path, build: &str, start: &str) -> Result<Self> {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/programs/throughput");
        let shell = |script: String| {
            let mut command = Command::new("sh");
            command.arg("-c").arg(script).env("SOURCES", &sources).current_dir(folder).stderr(Stdio::null());
            command
        };
        ensure!(shell(format!("cp \"$SOURCES\"/* . && {build}")).status()?.success(), "`{build}` failed");
        let mut child = shell(format!("exec {start}")).stdout(Stdio::piped()).spawn()?;
        let (mut output, units) = (child.stdout.take().context("no stdout")?, Arc::new(AtomicU64::new(0)));
        let counted = Arc::clone(&units);
        std::thread::spawn(move || {
            while let Ok(read @ 1..) = output.read(&mut [0; 256]) {
                counted.fetch_add(read as u64, Ordering::Relaxed);
            }
        });
        Ok(Self { child, units })
    }

    /// Units of work in each second while `meanwhile` runs.
    fn rate_during(&self, meanwhile: impl FnOnce() -> Result<()>) -> Result<f64> {
        let (began, before) = (Instant::now(), self.units.load(Ordering::Relaxed));
        meanwhile()?;
        Ok((self.units.load(Ordering::Relaxed) - before) as f64 / began.elapsed().as_secs_f64())
    }

    fn investigate(&self, home: &Path) -> Result<()> {
        let mut monitor = Command::new(env!("CARGO_BIN_EXE_monitor"));
        monitor.args(["investigate", &self.child.id().to_string(), "--attach", "--no-save", "--duration"]);
        let output = monitor
            .arg(WINDOW.as_secs().to_string())
            .env("XDG_DATA_HOME", home)
            .env("XDG_STATE_HOME", home)
            .output()?;
        let report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        ensure!(
            report["finding"]["culprit"].is_object(),
            "no culprit, so the cost means nothing: {}",
            report["finding"]
        );
        Ok(())
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The mean, and the half-width of its 95% confidence interval.
fn estimate(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
    // Student's t, to within 2% from five values up.
    let t = 1.96 + 2.4 / (count - 1.0) + 3.0 / (count - 1.0).powi(2);
    (mean, t * (variance / count).sqrt())
}

fn main() -> Result<()> {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let pairs: usize = std::env::var("PAIRS").map_or(Ok(8), |pairs| pairs.parse())?;
    for (name, build, start) in
        RUNTIMES.iter().filter(|(name, ..)| chosen.is_empty() || chosen.iter().any(|one| one == name))
    {
        let folder = tempfile::tempdir()?;
        let target = Target::start(folder.path(), build, start)?;
        std::thread::sleep(WARM_UP);
        let alone = || {
            target.rate_during(|| {
                std::thread::sleep(WINDOW);
                Ok(())
            })
        };
        let sampled = || target.rate_during(|| target.investigate(folder.path()));
        // Each goes first in turn, so that a drift in the machine's speed favours neither.
        let ratio = |pair: usize| -> Result<f64> {
            Ok(if pair.is_multiple_of(2) { sampled()? / alone()? } else { alone()?.recip() * sampled()? })
        };
        let drops = (0..pairs).map(|pair| Ok(100.0 * (1.0 - ratio(pair)?))).collect::<Result<Vec<f64>>>()?;
        let (mean, margin) = estimate(&drops);
        let verdict = match (mean + margin <= LIMIT_PERCENT, mean - margin > LIMIT_PERCENT) {
            (true, _) => "within",
            (_, true) => "over",
            _ => "inconclusive against",
        };
        println!(
            "{name:7} throughput drops {mean:5.1}% ± {margin:4.1} ({pairs} pairs): {verdict} {LIMIT_PERCENT}%"
        );
    }
    Ok(())
}
