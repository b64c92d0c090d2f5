//! The command line: parse, call the engine, print.

mod cli;
mod commands;
mod dialogue;
mod interrupt;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod name_service;
mod output;
mod progress;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::cli::Cli;

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if cfg!(target_feature = "crt-static") {
        name_service::use_built_in_modules();
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            // The Monitor Protocol fixes 2 for a misused command. Everywhere else a failure is 1.
            let understood = Cli::command().ignore_errors(true).try_get_matches();
            let misuse = if understood.is_ok_and(|it| it.subcommand_name() == Some("feed")) { 2 } else { 1 };
            return ExitCode::from(if error.use_stderr() { misuse } else { 0 });
        }
    };
    cli.run().unwrap_or_else(|error| {
        output::warn(&format!("Error: {}", with_causes(&error)));
        ExitCode::FAILURE
    })
}

/// Most messages hold their causes already.
fn with_causes(error: &anyhow::Error) -> String {
    let causes = error.chain().skip(1).map(ToString::to_string);
    causes.fold(
        error.to_string(),
        |said, cause| if said.contains(&cause) { said } else { format!("{said}: {cause}") },
    )
}
