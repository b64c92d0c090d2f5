//! What works on this machine, and what would enable the rest.

use std::collections::{BTreeMap, BTreeSet};

use monitor_adapters::companions::{self, CompanionStatus};
use monitor_adapters::profilers::{self, ProfilerStatus};
use monitor_adapters::recorder;
use monitor_model::{Limitation, Window, clip};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Operation;
use crate::{Engine, Error, StoreChecks};

/// Asks for a [`Checkup`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DoctorRequest {}

/// Whether the screen can be filmed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecorderStatus {
    /// Whether there is a recorder and a display.
    pub available: bool,
    /// The recorder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// What is missing.
    #[serde(flatten)]
    pub limitation: Option<Limitation>,
}

/// What monitor can use here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checkup {
    /// Each profiler, by name.
    pub profilers: BTreeMap<String, ProfilerStatus>,
    /// The screen recorder.
    pub recorder: RecorderStatus,
    /// The stores of issues and of evidence.
    pub stores: StoreChecks,
    /// Each optional companion tool, under its own name.
    #[serde(flatten)]
    pub companions: BTreeMap<String, CompanionStatus>,
}

impl Checkup {
    /// Those of the `required` that are not available. `strict` requires every companion too.
    pub fn missing<'a>(&'a self, required: &'a [String], strict: bool) -> Result<BTreeSet<&'a str>, Error> {
        let mut missing = BTreeSet::new();
        for name in required.iter().chain(self.companions.keys().filter(|_| strict)).map(|name| name.trim()) {
            missing.extend((!self.has(name)?).then_some(name));
        }
        Ok(missing)
    }

    /// Whether a companion, a profiler, the `recorder` or both `stores` are available.
    fn has(&self, name: &str) -> Result<bool, Error> {
        let companions = self.companions.iter().map(|(name, status)| (name.as_str(), status.available));
        let profilers = self.profilers.iter().map(|(name, status)| (name.as_str(), status.available));
        let stores = self.stores.issues.ok && self.stores.evidence.ok;
        let others = [("recorder", self.recorder.available), ("stores", stores)];
        let all: BTreeMap<_, _> = companions.chain(profilers).chain(others).collect();
        all.get(name).copied().ok_or_else(|| {
            let known = all.keys().copied().collect::<Vec<_>>().join(", ");
            Error::InvalidArgument(format!("doctor does not check {:?}; choose from {known}", clip(name, 40)))
        })
    }
}

impl Operation for DoctorRequest {
    const NAME: &str = "doctor";
    type Output = Checkup;

    fn run(&self, engine: &Engine, _: &Window) -> Result<Checkup, Error> {
        let recorder = recorder::availability();
        Ok(Checkup {
            profilers: profilers::survey(),
            recorder: RecorderStatus {
                available: recorder.is_ok(),
                provider: recorder.as_ref().ok().map(|provider| (*provider).into()),
                limitation: recorder.err(),
            },
            stores: engine.check_stores(),
            companions: companions::survey()
                .into_iter()
                .map(|(name, status)| (name.into(), status))
                .collect(),
        })
    }
}
