//! Sorts the sensors that a system has into the snapshot's fields.

use std::time::Duration;

use monitor_model::{MetricState, MetricStates, Temperature};

use crate::counters::Observed;

/// How long sensors have to answer. Some sit on a slow bus, or wake a device.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);

/// A sensor that is not connected reads as 0, or as a number far out of range.
const PLAUSIBLE: std::ops::Range<f64> = -60.0..200.0;

/// What a sensor measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Package,
    Core,
    Gpu,
    NeuralEngine,
    Battery,
    Ambient,
}

impl Part {
    /// By the words that drivers use in a sensor's name. An unknown sensor is not guessed at.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let parts: [(&[&str], Self); 6] = [
            (&["gpu", "nouveau", "radeon", "i915"], Self::Gpu),
            (&["core ", "tccd", "acc mtr"], Self::Core),
            (
                &["package", "pkg", "tdie", "tctl", "cpu_thermal", "cpu-thermal", "cpu proximity"],
                Self::Package,
            ),
            (&["ane mtr"], Self::NeuralEngine),
            (&["bat"], Self::Battery),
            (&["ambient"], Self::Ambient),
        ];
        parts.iter().find(|(words, _)| words.iter().any(|word| name.contains(word))).map(|(_, part)| *part)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Sensors {
    pub(crate) source: &'static str,
    pub(crate) celsius: Vec<(Part, f64)>,
    /// Each fan's speed, and how it is driven.
    pub(crate) fans: Vec<(u32, Option<&'static str>)>,
}

impl Sensors {
    pub(crate) fn hottest(&self, part: Part) -> Option<f64> {
        let readings = self.celsius.iter().filter(|(of, _)| *of == part).map(|(_, degrees)| *degrees);
        readings.filter(|degrees| PLAUSIBLE.contains(degrees) && *degrees != 0.0).max_by(f64::total_cmp)
    }
}

pub(crate) fn no_answer() -> MetricState {
    MetricState::unavailable("the sensors did not answer within 1 s")
}

pub(crate) fn temperature(sensors: Observed<Sensors>) -> Temperature {
    let (sensors, missing) = match sensors {
        Ok(sensors) => (sensors, MetricState::unsupported("this machine shows no such sensor")),
        Err(state) => (Sensors::default(), state),
    };
    let mut states = MetricStates::default();
    let mut read = |field, part| states.record(field, sensors.hottest(part).ok_or_else(|| missing.clone()));
    let fan = sensors.fans.iter().max();
    let found = Temperature {
        cpu_package: read("cpu_package", Part::Package),
        cpu_cores: read("cpu_cores", Part::Core),
        gpu: read("gpu", Part::Gpu),
        ane: read("ane", Part::NeuralEngine),
        battery: read("battery", Part::Battery),
        ambient: read("ambient", Part::Ambient),
        fan_rpm: states.record("fan_rpm", fan.map(|(rpm, _)| *rpm).ok_or_else(|| missing.clone())),
        fan_mode: states.record("fan_mode", fan.and_then(|(_, mode)| mode.map(String::from)).ok_or(missing)),
        ..Temperature::default()
    };
    let available = states.0.values().any(MetricState::is_observed);
    Temperature {
        available,
        source: if available { sensors.source } else { "none" }.into(),
        history: found.cpu_package.into_iter().collect(),
        metric_states: states,
        ..found
    }
}
