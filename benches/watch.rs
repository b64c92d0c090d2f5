//! What watching costs: `monitor watch` beside `top -b` with 1,000 processes, and its memory over an hour's ticks.
//!
//! `cargo bench --bench watch [-- CPU_TICKS MEMORY_TICKS]`. It takes about seven minutes, and needs Linux and `top`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

const PROCESSES: usize = 1000;
/// Both programs read more at their start than they ever do again.
const WARM_UP: Duration = Duration::from_secs(3);

struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Reaped {
    fn start(command: &mut Command) -> Result<Self> {
        Ok(Self(command.stdin(Stdio::null()).spawn().with_context(|| format!("cannot start {command:?}"))?))
    }

    /// By the process's own clock, which also counts the threads that have ended.
    fn cpu_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        let ticks: f64 = fields.map(str::parse::<f64>).sum::<Result<_, _>>()?;
        Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
    }

    fn resident_kibibytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("it has ended")?;
        Ok(line.trim_end_matches("kB").trim().parse()?)
    }
}

fn sleeper() -> Result<Reaped> {
    Reaped::start(Command::new("sleep").arg("3600"))
}

fn watcher(home: &Path, interval: &str, output: Stdio) -> Result<Reaped> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_monitor"));
    command.args(["watch", "--interval", interval]).env_clear().env("HOME", home);
    Reaped::start(command.stdout(output))
}

/// The two run at once, so that they see the same processes under the same load.
fn cpu(home: &Path, ticks: u64) -> Result<()> {
    let top = Reaped::start(Command::new("top").args(["-b", "-d", "1"]).stdout(Stdio::null()))?;
    let monitor = watcher(home, "1s", Stdio::null())?;
    std::thread::sleep(WARM_UP);
    let before = [monitor.cpu_seconds()?, top.cpu_seconds()?];
    std::thread::sleep(Duration::from_secs(ticks));
    let each_tick = |after: f64, before: f64| 1e3 * (after - before) / ticks as f64;
    let (ours, theirs) =
        (each_tick(monitor.cpu_seconds()?, before[0]), each_tick(top.cpu_seconds()?, before[1]));
    println!(
        "CPU in each of {ticks} ticks: monitor {ours:.1} ms, top {theirs:.1} ms, ratio {:.2}",
        ours / theirs
    );
    Ok(())
}

/// An hour at ten times the speed, with a process replaced at each tick. The history is cut to 600 ticks.
fn memory(home: &Path, ticks: usize, crowd: &mut [Reaped]) -> Result<()> {
    fs::create_dir_all(home.join(".config/monitor"))?;
    fs::write(home.join(".config/monitor/config.toml"), "retention.metrics = '1m'")?;
    let mut monitor = watcher(home, "100ms", Stdio::piped())?;
    let lines = BufReader::new(monitor.0.stdout.take().context("no output")?).lines().map_while(Result::ok);
    let mut resident = Vec::new();
    for (tick, _) in lines.filter(|line| line.starts_with(r#"{"type":"tick""#)).take(ticks).enumerate() {
        crowd[tick % PROCESSES] = sleeper()?;
        resident.push(monitor.resident_kibibytes()?);
    }
    ensure!(resident.len() == ticks && ticks > 0, "the watcher ended after {} ticks", resident.len());
    let (early, late) = (resident[ticks / 4], resident[ticks - 1]);
    println!(
        "resident at tick {}: {early} KiB, at tick {ticks}: {late} KiB, ratio {:.3}",
        ticks / 4,
        late / early
    );
    Ok(())
}

fn main() -> Result<()> {
    let mut counts = std::env::args().filter_map(|argument| argument.parse::<usize>().ok());
    let (cpu_ticks, memory_ticks) = (counts.next().unwrap_or(60), counts.next().unwrap_or(3600));
    let home = tempfile::tempdir()?;
    let mut crowd = (0..PROCESSES).map(|_| sleeper()).collect::<Result<Vec<_>>>()?;
    cpu(home.path(), cpu_ticks as u64)?;
    memory(home.path(), memory_ticks, &mut crowd)
}
