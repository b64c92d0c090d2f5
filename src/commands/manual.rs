//! `monitor completions` and `monitor man`, both made from the commands' definitions.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::output;

/// Print a shell's completions
#[derive(Args)]
#[command(
    after_help = "Example:\n  monitor completions bash > ~/.local/share/bash-completion/completions/monitor"
)]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

/// Print the manual page
#[derive(Args)]
#[command(after_help = "Example:\n  monitor man | man -l -")]
pub(crate) struct Man {
    /// Write a page for each command into this folder instead
    #[arg(long, value_name = "FOLDER")]
    into: Option<PathBuf>,
}

impl Completions {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "monitor", &mut script);
        output::bytes(&script)
    }
}

impl Man {
    pub(crate) fn run(self) -> Result<ExitCode> {
        if let Some(folder) = self.into {
            let written = std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
            return written
                .map(|()| ExitCode::SUCCESS)
                .map_err(|error| anyhow!("cannot write into {}: {error}", folder.display()));
        }
        let mut page = Vec::new();
        clap_mangen::Man::new(Cli::command()).render(&mut page)?;
        output::bytes(&page)
    }
}
