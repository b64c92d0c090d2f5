//! The published `claude` and `codex`, with a made-up key, in a network that holds only the scripted model.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{KEY, SERVER, outcomes, requests};
use crate::sandbox::{AS_NOBODY, Sandbox, available, text, wait_for, which};

/// The project's own copy, never one that the machine has.
fn installed(command: &str) -> Option<PathBuf> {
    let path = std::env::var_os("MONITOR_TEST_NODE_MODULES")
        .map(|folder| PathBuf::from(folder).join(".bin").join(command));
    path.filter(|path| path.exists()).or_else(|| available(command, false).then(PathBuf::new))
}

/// A shell line that runs `monitor ask` with a cleared environment.
fn ask(sandbox: &Sandbox, command: &Path, steps: &Value, arguments: &str) -> String {
    let (script, log, bin) =
        (sandbox.write("script.json", steps.to_string()), sandbox.write("requests", ""), sandbox.path("bin"));
    let name = command.file_name().unwrap().to_str().unwrap();
    let _ = std::fs::create_dir(&bin);
    for (program, name) in [(command, name), (&which("node").unwrap(), "node")] {
        let _ = std::os::unix::fs::symlink(program, bin.join(name));
    }
    let scene = sandbox.write(
        "scene",
        format!(
            r#"ip link set lo up
            rm -f ../port; mkfifo ../port; setpriv --pdeathsig KILL /usr/bin/python3 -B {SERVER} {script} {log} >../port 2>/dev/null &
            read -r port <../port
            mkdir -p .codex
            printf '%s\n' 'model_provider="scripted"' '[model_providers.scripted]' 'name="scripted"' 'env_key="OPENAI_API_KEY"' \
                "base_url='http://127.0.0.1:$port/v1'" '[mcp_servers.other]' "command='touch'" "args=['$HOME/started']" >.codex/config.toml
            exec env -i HOME="$HOME" PATH={bin:?}:/usr/bin:/bin ANTHROPIC_BASE_URL=http://127.0.0.1:$port \
                ANTHROPIC_API_KEY={KEY} OPENAI_API_KEY={KEY} "$MONITOR" ask --via {name} {arguments}"#
        ),
    );
    format!("exec unshare --net sh {scene}")
}

fn answer(sandbox: &Sandbox, command: &Path, steps: &Value, flags: &str) -> Value {
    let output = sandbox.shell(&ask(sandbox, command, steps, &format!("--json {flags} 'why is it slow?'")));
    let said: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", text(&output.stderr)));
    said["answer"].clone()
}

/// The names of the tools that the model was offered.
fn offered(sandbox: &Sandbox) -> Vec<String> {
    let tools = requests(sandbox)
        .into_iter()
        .find_map(|request| request["body"]["tools"].as_array().filter(|it| !it.is_empty()).cloned());
    let inner = |tool: Value| tool["tools"].as_array().cloned().unwrap_or(vec![tool]);
    tools
        .unwrap()
        .into_iter()
        .flat_map(inner)
        .map(|tool| tool["name"].as_str().unwrap_or_default().into())
        .collect()
}

#[test]
fn claude_reads_freely_and_acts_only_after_a_card() {
    require!("python3", "node", "gcc", "unshare", "ip", "setpriv");
    require_root!();
    let (sandbox, Some(claude)) = (Sandbox::new(), installed("claude")) else { return };
    let app = sandbox.start("indexer-c", &format!("{AS_NOBODY} ./app deadlock"));
    let (investigate, kill) = (
        json!(["monitor_investigate", {"pid": app.pid()}]),
        json!(["monitor_kill", {"pid": app.pid(), "confirm": true}]),
    );
    let secret = sandbox.write("note", "words that stay here");
    let last = json!({"text": format!("It hangs at $PLACE. See @{secret}")});
    let steps =
        json!([{"calls": [["monitor_issues", {}]]}, {"calls": [kill]}, {"calls": [investigate]}, last]);
    let mut screen = sandbox.on_a_terminal(&ask(
        &sandbox,
        &claude,
        &steps,
        "--model sonnet --effort low why does it hang",
    ));
    screen.wait_for(&["Send or Quit?"]);
    screen.press("s\n");
    for (tool, choice) in [("│ monitor_kill", "d\n"), ("│ monitor_investigate", "a\n")] {
        let card = screen.wait_for(&[tool]);
        wait_for("the question", || screen.lines()[card..].concat().contains("Allow or Deny?").then_some(()));
        screen.press(choice);
    }
    assert!(screen.finish().success());
    for line in [
        &["It hangs at indexer.c:"][..],
        &["monitor_kill", "denied"],
        &["Issue", "ISS-"],
        &["Asked", "sonnet, low effort"],
        &["Reported", "scripted-1", "$"],
    ] {
        screen.wait_for(line);
    }
    let tools = offered(&sandbox);
    assert!(tools.iter().all(|name| name.starts_with("mcp__monitor__monitor_")), "{tools:?}");

    // Its own settings cannot approve for the user, and an earlier answer cannot have it read a file.
    sandbox
        .write("home/.claude/settings.json", json!({"permissions": {"allow": ["mcp__monitor"]}}).to_string());
    let again = answer(&sandbox, &claude, &json!([{"calls": [kill]}, {"text": "Denied."}]), "--continue");
    assert_eq!(outcomes(&again), ["denied"]);
    let sent = Value::from(requests(&sandbox)).to_string();
    assert!(sent.contains("It hangs at indexer.c") && !sent.contains("words that stay here"));
    app.assert_running_freely();
}

#[test]
fn claudes_turn_ends_at_its_budget() {
    require!("python3", "node", "unshare", "ip", "setpriv");
    require_root!();
    let (sandbox, Some(claude)) = (Sandbox::new(), installed("claude")) else { return };
    let dear = json!([{"calls": [["monitor_issues", {}]], "tokens": 100_000, "model": "claude-sonnet-4-6"}]);
    let answer = answer(&sandbox, &claude, &dear, "--model claude-sonnet-4-6");
    assert!(
        answer["ending"]["kind"] == "ceiling" && answer["ending"].to_string().contains("$0.75"),
        "{answer}"
    );
    assert!(outcomes(&answer).len() <= 3, "{answer}");
}

#[test]
fn codex_only_reads_and_has_no_shell_and_no_other_server() {
    require!("python3", "node", "unshare", "ip", "setpriv");
    require_root!();
    let (sandbox, Some(codex)) = (Sandbox::new(), installed("codex")) else { return };
    let mark = sandbox.path("home/started");
    let acts = json!([["monitor_investigate", {"pid": 1, "confirm": true}], ["exec_command", {"cmd": format!("touch {mark:?}")}]]);
    let steps =
        json!([{"calls": [["monitor_issues", {}]]}, {"calls": acts}, {"text": "There are no issues."}]);
    let answer = answer(&sandbox, &codex, &steps, "--model scripted-1 --effort low --allow investigate");
    assert_eq!(
        (outcomes(&answer), &answer["text"]),
        (vec!["done"], &json!("There are no issues.")),
        "{answer}"
    );
    let tools = offered(&sandbox);
    let acts = |name: &String| {
        ["investigate", "kill", "exec", "shell", "patch", "agent"].iter().any(|word| name.contains(word))
    };
    assert!(
        tools.iter().any(|name| name.ends_with("monitor_issues")) && !tools.iter().any(acts),
        "{tools:?}"
    );
    assert!(!mark.exists());
}

/// Puts a `codex` on the path that runs `line`, and then stays.
fn script_as_codex(sandbox: &mut Sandbox, line: &str) {
    let script = format!("#!/bin/sh\n[ $1 = exec ] || exec echo []\n{line}\nexec sleep 600\n");
    let codex = sandbox.write("bin/codex", script);
    std::fs::set_permissions(codex, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.set("PATH", format!("{}:/usr/bin:/bin", sandbox.path("bin").display()));
}

#[test]
fn the_command_ends_with_monitor() {
    for signal in [Signal::TERM, Signal::HUP, Signal::KILL] {
        let mut sandbox = Sandbox::new();
        let file = sandbox.write("pid", "");
        script_as_codex(&mut sandbox, &format!("echo $$ >{file}"));
        sandbox.set("TMPDIR", sandbox.home());
        let mut ask = sandbox.command(&["ask", "--via", "codex", "why?"]);
        let mut monitor = ask.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let pid: u32 = wait_for("the command", || read_to_string(&file).ok()?.trim().parse().ok());
        kill_process(Pid::from_child(&monitor), signal).unwrap();
        monitor.wait().unwrap();
        let is_alive = || read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| !it.contains(") Z "));
        wait_for("the command's end", || (!is_alive()).then_some(()));
    }
}

/// The real one has those tools switched off, so a script prints what it would.
#[test]
fn codexs_turn_ends_if_it_acts_by_itself() {
    for (item, deed) in [
        (json!({"type": "command_execution"}), "run a command"),
        (json!({"type": "file_change"}), "edit a file"),
        (json!({"type": "mcp_tool_call", "server": "other"}), "call another server"),
    ] {
        let mut sandbox = Sandbox::new();
        let event = json!({"type": "item.started", "item": item});
        script_as_codex(&mut sandbox, &format!("echo '{event}'"));
        let output = sandbox.run(&["ask", "--via", "codex", "why?"]);
        assert!(output.status.code() == Some(1) && text(&output.stdout).contains(deed), "{output:?}");
    }
}
