//! What to do next, as values. Each front-end has them worded for its own reader.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A next step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Read the code at this place.
    StartAt(String),
    /// Investigate a process.
    Investigate(u32),
    /// Watch a process from outside.
    Analyze(u32),
    /// Profile a process with the system's sampler.
    Sample(u32),
    /// Something to do that is none of monitor's commands.
    Advice(String),
    /// Investigate the same target again, with leave to attach. It holds the advice that says so.
    Attach(String),
}

/// A next step for a program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum NextStep {
    /// Read the code at `place`, a file and a line.
    Read { place: String },
    /// Call a tool. `confirm` is left to whoever may give it.
    Call { tool: String, arguments: Value },
    /// Something to do that is no tool of monitor's.
    Advice { text: String },
}

/// Who reads a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Audience {
    /// Someone who types commands.
    #[default]
    Person,
    /// A program that calls tools.
    Agent,
}

/// How a next step is said.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Voice {
    /// To whom.
    pub audience: Audience,
    /// The server that the result is about, by the name that its reader has for it. A pid means nothing without it.
    pub server: Option<String>,
    /// The flags that a person needs beside `--server` to get there.
    pub server_flags: Vec<String>,
}

impl Voice {
    /// The line that runs a command of monitor's on the machine that the result is about.
    pub fn command(&self, command: &str) -> String {
        let flags = self.server_flags.iter().map(|flag| format!("{flag} ")).collect::<String>();
        let server = self.server.as_ref().map(|server| format!("--server {server} {flags}"));
        format!("monitor {}{command}", server.unwrap_or_default())
    }

    /// A command of monitor's for a person, or a tool with its arguments for an agent.
    pub fn call(&self, command: &str, tool: &str, arguments: &[&str]) -> String {
        match (self.audience, &self.server) {
            (Audience::Person, _) => format!("`{}`", self.command(command)),
            (Audience::Agent, server) => {
                let server = server.as_ref().map(|server| format!(" (server={server})")).unwrap_or_default();
                let with = if arguments.is_empty() { "" } else { " with " };
                format!("{tool}{server}{with}{}", arguments.join(" and "))
            }
        }
    }

    /// An action in words.
    pub fn say(&self, action: &Action) -> String {
        match action {
            Action::StartAt(place) => format!("start at {place}"),
            Action::Investigate(pid) => self.call(
                &format!("investigate {pid}"),
                "monitor_investigate",
                &[&format!("pid={pid}"), "confirm=true"],
            ),
            Action::Analyze(pid) => {
                self.call(&format!("analyze --pid {pid}"), "monitor_analyze", &[&format!("pid={pid}")])
            }
            Action::Sample(pid) => {
                let arguments = [&format!("pid={pid}"), "type=sample", "confirm=true"];
                self.call(&format!("profile {pid} --type sample"), "monitor_profile_capture", &arguments)
                    + " shows every thread"
            }
            Action::Advice(advice) | Action::Attach(advice) => advice.clone(),
        }
    }

    /// An action as a value. `target` is the pid that was investigated.
    pub fn step(&self, action: &Action, target: u32) -> NextStep {
        let (tool, mut arguments) = match action {
            Action::StartAt(place) => return NextStep::Read { place: place.clone() },
            Action::Advice(text) => return NextStep::Advice { text: text.clone() },
            Action::Investigate(pid) => ("monitor_investigate", json!({"pid": pid})),
            Action::Attach(_) => ("monitor_investigate", json!({"pid": target, "attach": true})),
            Action::Analyze(pid) => ("monitor_analyze", json!({"pid": pid})),
            Action::Sample(pid) => ("monitor_profile_capture", json!({"pid": pid, "type": "sample"})),
        };
        if let Some(server) = &self.server {
            arguments["server"] = json!(server);
        }
        NextStep::Call { tool: tool.into(), arguments }
    }
}
