//! A scratch folder with the fixture programs in it, and the cost of commands that run there.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

const RUNS: usize = 5;

pub(crate) struct Bench(TempDir);

/// A program that ends when this is dropped.
pub(crate) struct Target(pub(crate) Child);

#[derive(Clone, Copy)]
pub(crate) struct Cost {
    pub(crate) seconds: f64,
    /// The peak resident memory.
    pub(crate) mebibytes: f64,
}

pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub(crate) fn judge(what: &str, ours: f64, theirs: f64, limit: f64) {
    let verdict = if ours <= limit * theirs { "within" } else { "OVER" };
    println!("{what}: {ours:.3} / {theirs:.3} = {:.2}, {verdict} {limit}", ours / theirs);
}

impl Bench {
    pub(crate) fn new() -> Result<Self> {
        let bench = Self(tempfile::tempdir()?);
        bench.cost(concat!("cp -r '", env!("CARGO_MANIFEST_DIR"), "'/fixtures/programs/* ."))?;
        Ok(bench)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("MONITOR", env!("CARGO_BIN_EXE_monitor")).stdin(Stdio::null());
        command.envs(
            ["XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "PPROF_TMPDIR"]
                .map(|name| (name, self.0.path())),
        );
        command
    }

    pub(crate) fn shell(&self, script: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-ec", script]);
        command
    }

    /// Starts a program, waits for its first line, and lets it warm up.
    pub(crate) fn start(&self, script: &str) -> Result<Target> {
        let mut target = Target(self.shell(script).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
        let output = target.0.stdout.as_mut().context("no stdout")?;
        ensure!(BufReader::new(output).read_line(&mut String::new())? > 0, "`{script}` did not start");
        std::thread::sleep(Duration::from_secs(2));
        Ok(target)
    }

    pub(crate) fn json(&self, script: &str) -> Result<serde_json::Value> {
        Ok(serde_json::from_slice(&self.shell(script).output()?.stdout)?)
    }

    pub(crate) fn cost(&self, script: &str) -> Result<Cost> {
        let (began, mut timed) = (Instant::now(), self.command("/usr/bin/time"));
        let output = timed
            .args(["-f%M", "-o"])
            .arg(self.path("peak"))
            .args(["sh", "-ec", script])
            .stdout(Stdio::null())
            .output()?;
        let seconds = began.elapsed().as_secs_f64();
        ensure!(output.status.success(), "`{script}` failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(Cost {
            seconds,
            mebibytes: std::fs::read_to_string(self.path("peak"))?.trim().parse::<f64>()? / 1024.0,
        })
    }

    /// The median cost of each of two commands, which take turns.
    pub(crate) fn side_by_side(&self, scripts: [&str; 2]) -> Result<[Cost; 2]> {
        let pairs: Vec<[Cost; 2]> =
            (0..RUNS).map(|_| Ok([self.cost(scripts[0])?, self.cost(scripts[1])?])).collect::<Result<_>>()?;
        Ok([0, 1].map(|side| Cost {
            seconds: median(pairs.iter().map(|pair| pair[side].seconds).collect()),
            mebibytes: median(pairs.iter().map(|pair| pair[side].mebibytes).collect()),
        }))
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
