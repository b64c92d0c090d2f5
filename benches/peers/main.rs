//! monitor beside the tools that it replaces, as ratios of the medians of alternating runs.
//!
//! `cargo bench --bench peers [-- live|replay|scale|search|memory]`

mod bench;
mod recordings;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::bench::{Bench, Cost, Target, judge, median};
use crate::recordings::{FORMATS, service_stacks};

const WINDOW: f64 = 3.0;

fn main() -> Result<()> {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts = [
        ("live", live as fn(&Bench) -> Result<()>),
        ("replay", replay),
        ("scale", scale),
        ("search", search),
        ("memory", memory),
    ];
    let mut wanted =
        parts.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|one| one == name));
    wanted.try_for_each(|(_, part)| part(&Bench::new()?))
}

fn live(bench: &Bench) -> Result<()> {
    let perf = "perf record -q --no-bpf-event -F 99 --call-graph dwarf -p $PID -- sleep 3 && perf report --stdio --no-children --sort sym,srcline -g caller,address";
    let pprof = "go tool pprof -top -lines \"http://$(ss -Hltnp | grep pid=$PID, | awk '{print $4}')/debug/pprof/profile?seconds=3\"";
    for (what, start, peer, spent, limit) in [
        (
            "native, seconds past the window, beside perf",
            "cd indexer-c; cc -O2 -g -pthread -o app *.c; exec ./app words",
            perf,
            WINDOW,
            0.5,
        ),
        (
            "Python, seconds in all, beside py-spy",
            "cd reports-py; exec python3 worker.py report",
            "py-spy record -p $PID -d 3 -f raw -o stacks",
            0.0,
            1.1,
        ),
        (
            "Go, seconds in all, beside pprof",
            "cd gateway-go; go build -o app .; exec ./app route pprof",
            pprof,
            0.0,
            1.1,
        ),
    ] {
        let target = bench.start(start)?;
        let with_pid = |script: &str| format!("PID={}; {script}", target.0.id());
        let ours = with_pid("$MONITOR investigate $PID --duration 3s");
        ensure!(
            bench.json(&ours)?["finding"]["culprit"].is_object(),
            "no culprit, so the time means nothing"
        );
        let [ours, theirs] = bench.side_by_side([&ours, &with_pid(peer)])?;
        judge(what, ours.seconds - spent, theirs.seconds - spent, limit);
    }
    Ok(())
}

fn replay(bench: &Bench) -> Result<()> {
    fs::write(bench.path("large"), recordings::pprof(&service_stacks(200_000)))?;
    let [ours, theirs] =
        bench.side_by_side(["$MONITOR replay large --no-save", "go tool pprof -top large"])?;
    judge("200,000 samples, seconds, beside pprof", ours.seconds, theirs.seconds, 0.1);
    judge("200,000 samples, MiB, beside pprof", ours.mebibytes, theirs.mebibytes, 0.33);
    Ok(())
}

fn scale(bench: &Bench) -> Result<()> {
    for (name, write) in FORMATS {
        fs::write(bench.path("small"), write(&service_stacks(10_000)))?;
        fs::write(bench.path("large"), write(&service_stacks(100_000)))?;
        let [large, small]: [Cost; 2] =
            bench.side_by_side(["$MONITOR replay large --no-save", "$MONITOR replay small --no-save"])?;
        judge(&format!("{name}, ten times the samples, seconds"), large.seconds, small.seconds, 12.0);
        judge(&format!("{name}, ten times the samples, MiB"), large.mebibytes, small.mebibytes, 10.0);
    }
    Ok(())
}

fn search(bench: &Bench) -> Result<()> {
    for number in 0..100_000 {
        let folder = bench.path(&format!("shop-js/src/{}", number / 200));
        let function = |index| {
            format!(
                "export function step{number}_{index}(input) {{\n  return input.map((item) => item.id + {index});\n}}\n"
            )
        };
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(format!("part{number}.js")), (0..20).map(function).collect::<String>())?;
    }
    // A live target, because its files are opened with more care than a replay's.
    let target = bench.start("cd shop-js; git init -q; git add server.js; git -c user.name=Bench -c user.email=bench@example.com commit -qm Start; exec node --inspect=127.0.0.1:0 server.js render")?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        let report = bench.json(&format!("$MONITOR investigate {} --duration 1s", target.0.id()))?;
        ensure!(report["semantic_hits"][0].is_object(), "nothing was found, so the time means nothing");
        let seconds = |step: &Value| step["duration_ms"].as_f64().unwrap_or(f64::NAN) / 1000.0;
        ours.push(seconds(&report["steps"][3]).max(seconds(&report["steps"][4])));
        theirs.push(bench.cost("rg renderCatalog shop-js")?.seconds);
    }
    judge("correlate and semantic in 100,000 files, seconds, beside rg", median(ours), median(theirs), 2.0);
    Ok(())
}

/// Samples a build of monitor with full debug information for a minute, while that serves MCP calls without a pause.
fn memory(bench: &Bench) -> Result<()> {
    let binary = concat!(env!("CARGO_MANIFEST_DIR"), "/target/debug-info/debug/monitor");
    bench.cost(concat!(
        "cd '",
        env!("CARGO_MANIFEST_DIR"),
        "' && cargo build -q --locked --target-dir target/debug-info",
        " --config profile.dev.debug=true --config 'profile.dev.package.\"*\".debug=true'"
    ))?;
    let mut server = bench.shell(&format!("exec '{binary}' mcp serve"));
    let mut target = Target(server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
    keep_calling(&mut target)?;
    let mut monitor =
        bench.shell(&format!("exec $MONITOR investigate {} --duration 1m >report", target.0.id())).spawn()?;
    let (began, mut peak) = (Instant::now(), 0.0_f64);
    while monitor.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", monitor.id()))?;
        let anonymous = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse().ok());
        peak = peak.max(anonymous.unwrap_or(0.0));
        std::thread::sleep(Duration::from_millis(5));
    }
    ensure!(began.elapsed().as_secs() >= 60, "the window ended early, so the memory means nothing");
    let report = bench.json("cat report")?;
    ensure!(report["profile"]["symbols"][0]["line"].is_number(), "no lines, so the memory means nothing");
    let size = fs::metadata(binary).context("the debug build")?.len();
    judge(
        &format!("one minute on a binary of {} MB, peak anonymous MB, beside the limit", size / 1_000_000),
        peak * 1024.0 / 1e6,
        150.0,
        1.0,
    );
    Ok(())
}

/// Calls an MCP server's tools, each after the reply to the last, until the server ends.
fn keep_calling(server: &mut Target) -> Result<()> {
    let mut requests = server.0.stdin.take().context("no stdin")?;
    let mut replies = BufReader::new(server.0.stdout.take().context("no stdout")?).lines();
    let mut ask = move |method: &str, params: Value| -> Result<()> {
        writeln!(requests, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))?;
        Ok(replies.next().context("the server ended")?.map(drop)?)
    };
    let client = json!({"name": "bench", "version": "1"});
    ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}))?;
    std::thread::spawn(move || -> Result<()> {
        loop {
            ask("tools/list", json!({}))?;
            ask("tools/call", json!({"name": "monitor_issues", "arguments": {}}))?;
        }
    });
    Ok(())
}
