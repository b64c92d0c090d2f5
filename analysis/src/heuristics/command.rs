//! Rules on a command line. It can hold secrets, so no message quotes it.

use monitor_model::{ProcessDetails, Severity};

use super::{Remark, Table, executable, file_name, has, is_one_of};

const MALWARE: &str =
    "minerd cpu_miner xmrig kdevtmpfsi kinsing diagree watchbog sysguard crond64 moneroocean";
/// Also the names of tools that come with macOS and systemd.
const BORROWED_NAMES: &str = "mkfile sysupdate";
const MINER_MARKS: [&str; 6] =
    ["--donate-level", "--max-cpu-usage", "pool.monero", "pool.supportxmr", "mine.monero", "stratum+tcp://"];
/// Their arguments are what somebody is looking for.
const SEARCHERS: &str = "grep egrep fgrep zgrep pgrep rg ag ack find journalctl";
const SHELLS: &str = "sh bash zsh dash ash ksh";

fn command_line(process: &ProcessDetails) -> String {
    match is_one_of(SEARCHERS, &process.name) {
        true => String::new(),
        false => process.command_line.expose().to_lowercase(),
    }
}

pub(super) fn known_threat(process: &ProcessDetails, _: &Table<'_>) -> Remark {
    let may_be_a_tool = executable::is_installed(process) || process.exe == ProcessDetails::UNREADABLE;
    if has(process, MALWARE) || (has(process, BORROWED_NAMES) && !may_be_a_tool) {
        return Some((Severity::Critical, "its name is that of a known miner or worm".into()));
    }
    let line = command_line(process);
    let mines = MINER_MARKS.iter().any(|mark| line.contains(mark));
    mines.then(|| (Severity::Critical, "its arguments are those of a cryptocurrency miner".into()))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'`();&".contains(c))
        .filter(|word| !word.is_empty())
        .map(file_name)
}

/// Whether what a command that passes `is_source` prints is piped, at once or later, into a shell.
fn feeds_a_shell(line: &str, is_source: impl Fn(&str) -> bool) -> bool {
    let is_shell = |stage: &str| {
        let mut program = words(stage).filter(|word| !is_one_of("sudo env", word) && !word.starts_with('-'));
        program.next().is_some_and(|program| is_one_of(SHELLS, program))
    };
    let mut pipelines =
        line.split([';', '\n']).flat_map(|part| part.split("||")).flat_map(|part| part.split("&&"));
    pipelines.any(|pipeline| pipeline.split('|').skip_while(|stage| !is_source(stage)).skip(1).any(is_shell))
}

pub(super) fn runs_a_download(process: &ProcessDetails, _: &Table<'_>) -> Remark {
    let line = command_line(process);
    let holds = |marks: &[&str]| marks.iter().any(|mark| line.contains(mark));
    let downloads = |stage: &str| words(stage).any(|word| is_one_of("curl wget", word));
    let decodes = |stage: &str| stage.contains("base64 -d") || stage.contains("base64 --decode");
    // `ip=$(curl …)` keeps a value; only a substitution in the place of a command is run.
    let runs_output = ["eval ", "sh -c ", "sh ", "source "].iter().any(|runner| {
        line.split(runner).skip(1).any(|rest| {
            let rest = rest.trim_start_matches(['"', '\'', ' ']);
            ["$(curl", "$(wget", "<(curl", "<(wget", "`curl", "`wget"]
                .iter()
                .any(|start| rest.starts_with(start))
        })
    });
    let is_inline_python = line.contains("python") && line.contains(" -c ");
    let what = if feeds_a_shell(&line, downloads) || runs_output {
        "it runs a download as a shell script"
    } else if feeds_a_shell(&line, decodes) {
        "it runs decoded base64 as a shell script"
    } else if is_inline_python && holds(&["urllib", "requests", "b64decode"]) && holds(&["exec(", "eval("]) {
        "inline Python runs code that it fetches or decodes"
    } else if is_inline_python && holds(&["socket"]) && holds(&["dup2", "pty.spawn"]) {
        "inline Python connects a shell to a socket"
    } else {
        return None;
    };
    Some((Severity::Critical, what.into()))
}
