//! The services to offer when no target was given.

use std::time::Duration;

use monitor_model::{Overview, Window};
use serde::{Deserialize, Serialize};

use super::Operation;
use crate::survey::{Census, FIRST_GAP};
use crate::{Engine, Error};

/// Asks for an [`Overview`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OverviewRequest {}

impl Operation for OverviewRequest {
    const NAME: &str = "overview";
    type Output = Overview;

    fn run(&self, _: &Engine, run: &Window) -> Result<Overview, Error> {
        let mut census = Census::new();
        let (mut overview, window) = (census.read()?, run.dependant(self.length()));
        while window.is_open() {
            run.wait(FIRST_GAP);
            overview = census.read()?;
        }
        Ok(overview)
    }

    fn length(&self) -> Duration {
        Duration::from_secs(2)
    }
}
