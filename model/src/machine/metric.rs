//! Whether a value was observed, and if not, why.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether a value could be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Availability {
    /// It was read.
    Observed,
    /// This system does not have it.
    Unsupported,
    /// It could not be read this time, or by this user.
    #[default]
    Unavailable,
}

/// The standing of one value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MetricState {
    /// Whether it was read.
    pub state: Availability,
    /// Why it was not; or, of an observed value, what it was measured against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl MetricState {
    /// A value that was read.
    pub const OBSERVED: Self = Self { state: Availability::Observed, reason: None };

    /// A value that this system does not have.
    pub fn unsupported(reason: impl Into<String>) -> Self {
        Self { state: Availability::Unsupported, reason: Some(reason.into()) }
    }

    /// A value that could not be read this time.
    pub fn unavailable(reason: impl Into<String>) -> Self {
        Self { state: Availability::Unavailable, reason: Some(reason.into()) }
    }

    /// Whether the value was read.
    pub fn is_observed(&self) -> bool {
        self.state == Availability::Observed
    }
}

/// The standing of a group's values, by field name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct MetricStates(pub BTreeMap<String, MetricState>);

impl MetricStates {
    /// Notes how reading `field` went, and returns the value to put there.
    pub fn record<T>(&mut self, field: &str, reading: Result<T, MetricState>) -> Option<T> {
        let value = self.record_gap(field, reading)?;
        self.0.insert(field.into(), MetricState::OBSERVED);
        Some(value)
    }

    /// Like [`Self::record`], but notes only a failure: for rows, of which there are thousands.
    pub fn record_gap<T>(&mut self, field: &str, reading: Result<T, MetricState>) -> Option<T> {
        reading.map_err(|state| self.0.insert(field.into(), state)).ok()
    }

    /// Says what an observed value was measured against.
    pub fn remark(&mut self, field: &str, remark: &str) {
        if let Some(state) = self.0.get_mut(field).filter(|state| state.is_observed()) {
            state.reason = Some(remark.into());
        }
    }

    /// The standing of `field`, if it was noted.
    pub fn get(&self, field: &str) -> Option<&MetricState> {
        self.0.get(field)
    }

    /// The states of the fields that a smaller form keeps, each given as its name here and its name there.
    pub(crate) fn kept<'a>(&self, names: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let kept =
            names.into_iter().filter_map(|(here, there)| Some((there.into(), self.get(here)?.clone())));
        Self(kept.collect())
    }

    pub(crate) fn only(&self, fields: &[&str]) -> Self {
        self.kept(fields.iter().map(|field| (*field, *field)))
    }
}
