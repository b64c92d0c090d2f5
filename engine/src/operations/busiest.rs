//! The processes to offer when no target was given.

use monitor_model::{ProcessRow, Window};
use serde::{Deserialize, Serialize};

use super::{GLANCE, Operation};
use crate::{Engine, Error};

const LISTED: usize = 10;

/// Asks for the busiest of the processes that are not protected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BusiestRequest {}

impl Operation for BusiestRequest {
    const NAME: &str = "busiest";
    type Output = Vec<ProcessRow>;

    fn run(&self, _: &Engine, run: &Window) -> Result<Vec<ProcessRow>, Error> {
        let mut rows = super::processes::readable(monitor_host::process_rows(GLANCE, run))?;
        rows.retain(|row| !row.is_protected);
        let load = |row: &ProcessRow| row.cpu_percent.unwrap_or(0.0);
        rows.sort_by(|a, b| load(b).total_cmp(&load(a)).then(b.memory.cmp(&a.memory)));
        rows.truncate(LISTED);
        Ok(rows)
    }
}
