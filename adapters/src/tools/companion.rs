//! What codemap, vecgrep and fcheap have in common: a version line, subcommands and JSON answers.

use std::ffi::OsStr;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use monitor_model::{Code, Limitation, Window};
use serde::de::DeserializeOwned;

use super::{Environment, Output, Tool, excerpt};

/// A companion that answered to its name. Only [`Companion::open`] builds one.
#[derive(Debug)]
pub(crate) struct Companion<'a> {
    name: &'static str,
    tool: Tool,
    window: &'a Window,
}

impl<'a> Companion<'a> {
    /// Finds `name` and checks that it is that tool. `adds` completes "install it to".
    pub(crate) fn open(
        environment: &Environment,
        name: &'static str,
        adds: &str,
        window: &'a Window,
    ) -> Result<Self, Limitation> {
        let tool = environment.find(name).ok_or_else(|| {
            let recovery = format!("install {name} to {adds}");
            Limitation::new(Code::CompanionMissing, format!("{name} is not on PATH"), recovery)
        })?;
        let companion = Self { name, tool, window };
        let output = companion.run("--version", &["--version"])?;
        let said = String::from_utf8_lossy(&output.stdout);
        if output.status.success() && said.trim_start().starts_with(&format!("{name} version ")) {
            return Ok(companion);
        }
        let answer = if output.status.success() {
            format!("printed \"{}\"", excerpt(&said))
        } else {
            format!("failed with {}", output.complaint())
        };
        let path = excerpt(&companion.tool.path().to_string_lossy());
        Err(Limitation::new(
            Code::CompanionFailed,
            format!("{path} is not the {name} that monitor works with: `--version` {answer}"),
            format!("put the right {name} before it on PATH to {adds}"),
        ))
    }

    pub(crate) fn in_folder(self, folder: &Path) -> Self {
        Self { tool: self.tool.in_folder(folder), ..self }
    }

    /// Runs it with `args`. Here and below, `command` names the call in a limitation.
    pub(crate) fn run(&self, command: &str, args: &[impl AsRef<OsStr>]) -> Result<Output, Limitation> {
        self.tool.run(args, self.window).map_err(|error| {
            error.limitation(
                &format!("`{} {command}`", self.name),
                Code::CompanionFailed,
                self.by_hand(command),
            )
        })
    }

    /// The one JSON value on stdout.
    pub(crate) fn parse<T: DeserializeOwned>(&self, command: &str, output: &Output) -> Result<T, Limitation> {
        serde_json::from_slice(&output.stdout).map_err(|error| self.garbled(command, error))
    }

    /// An answer that breaks the contract.
    pub(crate) fn garbled(&self, command: &str, fault: impl Display) -> Limitation {
        let (name, fault) = (self.name, excerpt(&fault.to_string()));
        Limitation::new(
            Code::CompanionFailed,
            format!("`{name} {command}` gave an answer that monitor cannot use: {fault}"),
            format!("upgrade {name}, or monitor if {name} is current"),
        )
    }

    /// A failure that the contract gives no meaning to.
    pub(crate) fn failed(&self, command: &str, output: &Output) -> Limitation {
        let message = format!("`{} {command}` failed with {}", self.name, output.complaint());
        Limitation::new(Code::CompanionFailed, message, self.by_hand(command))
    }

    fn by_hand(&self, command: &str) -> String {
        format!("run `{} {command}` by hand to see why, then try again", self.name)
    }
}

/// The codebase as a companion will see it: absolute, with its links resolved.
pub(crate) fn resolve_root(root: &Path) -> Result<PathBuf, Limitation> {
    root.canonicalize().map_err(|error| {
        let message = format!("the codebase {} cannot be opened: {error}", excerpt(&root.to_string_lossy()));
        Limitation::new(Code::SourceUnavailable, message, "name a checkout of it with --codebase")
    })
}
