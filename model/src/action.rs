//! What to do next, as values. Each front-end has them worded for its own reader.

use serde::{Deserialize, Serialize};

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
            Action::Advice(advice) => advice.clone(),
        }
    }
}
