//! What the commands that delete share.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use monitor_engine::{Deletion, Error};
use monitor_model::counted;

use crate::cli::Global;
use crate::output;

#[derive(Args)]
pub(super) struct Request {
    /// Each one's id, or a unique start of it
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Really delete. It cannot be undone
    #[arg(long)]
    yes: bool,
}

impl Request {
    /// The ids, if the user has said --yes.
    pub(super) fn confirmed(&self) -> Result<&[String]> {
        ensure!(self.yes, "nothing was deleted: it cannot be undone, so say it again with --yes");
        Ok(&self.ids)
    }

    pub(super) fn run(
        self,
        global: &Global,
        delete: impl FnOnce(&[String]) -> Result<Deletion, Error>,
    ) -> Result<ExitCode> {
        let done = delete(self.confirmed()?)?;
        done.left.iter().for_each(|left| output::warn(&format!("Warning: {left}")));
        output::either(global, &done, |_| {
            let [issues, bundles] = [(&done.issues, "issue"), (&done.bundles, "bundle")]
                .map(|(ids, noun)| counted(ids.len() as u64, noun));
            format!("Deleted {issues}, {} and {bundles}.", counted(done.occurrences, "occurrence"))
        })
    }
}
