//! The processes to offer when no target was given.

use monitor_model::{ProcessRow, Window};
use serde::{Deserialize, Serialize};

use super::Operation;
use crate::{Engine, Error};

/// Asks for [`Engine::busiest_processes`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BusiestRequest {}

impl Operation for BusiestRequest {
    const NAME: &str = "busiest";
    type Output = Vec<ProcessRow>;

    fn run(&self, engine: &Engine, run: &Window) -> Result<Vec<ProcessRow>, Error> {
        Ok(engine.busiest_processes(run))
    }
}
