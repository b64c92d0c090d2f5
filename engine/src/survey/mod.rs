//! A machine's services, again and again.

mod census;
mod round;
mod usage;

use std::time::Duration;

use monitor_model::{Overview, Window, masked};

pub(crate) use self::census::Census;
use crate::operations::OverviewRequest;
use crate::{Engine, Error};

/// The first readings come this soon, so that there is something to show.
pub(crate) const FIRST_GAP: Duration = Duration::from_millis(250);
const FIRST_SECONDS: f64 = 1.0;
const GAP: Duration = Duration::from_secs(1);

/// Keeps watch over every service of the engine's machine or server.
pub struct Survey {
    engine: Engine,
    census: Option<Census>,
}

impl Engine {
    /// It has read nothing yet.
    pub fn survey(&self) -> Survey {
        Survey { engine: self.clone(), census: None }
    }
}

impl Survey {
    /// Waits for the next overview. A server keeps nothing between calls, so each of its overviews stands alone.
    pub fn advance(&mut self, run: &Window) -> Result<Overview, Error> {
        if self.engine.server().is_some() {
            return self.engine.perform(&OverviewRequest::default(), run);
        }
        let census = match &mut self.census {
            Some(census) => census,
            unstarted => {
                let census = unstarted.insert(Census::new());
                census.read()?;
                census
            }
        };
        run.wait(if census.seconds() < FIRST_SECONDS { FIRST_GAP } else { GAP });
        Ok(masked(census.read()?)?)
    }
}
