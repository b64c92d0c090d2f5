//! The flags that `investigate` and `replay` share, and how both end.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use monitor_engine::{Gate, RunOptions, Ttl};
use monitor_model::{Investigation, RunContext};

use crate::cli::Global;
use crate::output;

#[derive(Args)]
pub(super) struct CodebaseFlag {
    /// The root of the source, if it cannot be found by itself. With --server, your checkout on this machine
    #[arg(long, value_name = "FOLDER")]
    pub(super) codebase: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct RunFlags {
    #[command(flatten)]
    source: CodebaseFlag,
    /// How long to keep the bundle: 90m, 24h, 7d, 2w, a date, or never [default: retention.evidence in the settings, else 7d]
    #[arg(long)]
    ttl: Option<Ttl>,
    /// Write no bundle; the occurrence is still recorded
    #[arg(long)]
    no_save: bool,
    /// Exit 3 if the fault is of one of these kinds, or the command that was started fails
    #[arg(long, value_delimiter = ',', value_name = "KINDS")]
    fail_on: Vec<Fault>,
    #[command(flatten)]
    labels: Labels,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Fault {
    /// It has never been seen
    New,
    /// It had been resolved
    Regressed,
}

#[derive(Args)]
#[command(next_help_heading = "Labels (each is also read from MONITOR_<NAME>)")]
struct Labels {
    /// The project, if not the name of the codebase. It is part of an issue's identity
    #[arg(long)]
    project: Option<String>,
    /// The service, which is part of an issue's identity
    #[arg(long)]
    service: Option<String>,
    /// The environment, such as production
    #[arg(long)]
    environment: Option<String>,
    /// The release
    #[arg(long)]
    release: Option<String>,
    /// The commit that was deployed
    #[arg(long)]
    git_sha: Option<String>,
    /// The deployment
    #[arg(long)]
    deployment_id: Option<String>,
    /// The CI run
    #[arg(long)]
    run_id: Option<String>,
    /// The step of the CI run
    #[arg(long)]
    step_id: Option<String>,
    /// The test suite
    #[arg(long)]
    suite: Option<String>,
    /// The attempt of the CI run
    #[arg(long)]
    attempt: Option<String>,
}

impl RunFlags {
    pub(super) fn options(&self) -> RunOptions {
        let labels = &self.labels;
        let mut options = RunOptions::default();
        (options.codebase, options.ttl, options.no_save) =
            (self.source.codebase.clone(), self.ttl, self.no_save);
        options.context = RunContext {
            environment: labels.environment.clone(),
            deployment_id: labels.deployment_id.clone(),
            run_id: labels.run_id.clone(),
            step_id: labels.step_id.clone(),
            suite: labels.suite.clone(),
            attempt: labels.attempt.clone(),
            release: labels.release.clone(),
            project: labels.project.clone(),
            service: labels.service.clone(),
            git_sha: labels.git_sha.clone(),
        };
        options
    }

    /// Prints the report, and applies `--fail-on`.
    pub(super) fn conclude(&self, global: &Global, report: &Investigation) -> Result<ExitCode> {
        output::view_or_piped_json(global, report, |terminal| terminal.investigation(report))?;
        let gate = Gate {
            new: self.fail_on.contains(&Fault::New),
            regressed: self.fail_on.contains(&Fault::Regressed),
        };
        let reasons = gate.reasons(report)?;
        if let Some(ending) = report.command.filter(|ending| ending.has_failed() && reasons.is_empty()) {
            output::warn(&format!("Warning: the command ended with {ending}"));
        }
        Ok(output::gate(&reasons))
    }
}
