//! A process that burns CPU.

use monitor_model::{Aspect, Confidence, Measurements, Symptom, seconds_text};

use super::{MOMENT, Sign};

const BUSY_CORES: f64 = 0.25;
/// A starved or throttled process gets less than it asks for, but more than an idle one uses.
const STARVED_CORES: f64 = 0.03;
const MOSTLY: f64 = 0.8;

pub(super) fn examine(measured: &Measurements) -> Option<Sign> {
    let cores = measured.cores_busy()?;
    let ready =
        measured.readings.iter().filter(|reading| reading.threads_running.is_some_and(|count| count > 0));
    let is_always_ready = ready.count() as f64 >= MOSTLY * measured.readings.len() as f64;
    let fills_its_quota = measured.cgroup.cpu_quota_cores.is_some_and(|quota| cores >= MOSTLY * quota);
    let is_starved = cores >= STARVED_CORES && (is_always_ready || fills_its_quota);
    if cores < BUSY_CORES && !is_starved {
        return None;
    }
    let headline = format!("{cores:.1} cores busy for {}", seconds_text(measured.seconds()));
    let confidence = if measured.seconds() < MOMENT { Confidence::Low } else { Confidence::High };
    let mut sign = Sign::new(Symptom::Cpu, headline.clone(), confidence, Some(Aspect::Cpu));
    sign.evidence.push(headline);
    if is_always_ready && cores < 0.6 && measured.host.cpu_percent.is_some_and(|busy| busy > 90.0) {
        sign.evidence.push("it was ready to run throughout, but the machine's CPUs were all busy".into());
    }
    Some(sign)
}
