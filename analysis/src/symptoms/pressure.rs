//! What slows a process from outside: a quota, swap, a disk.

use monitor_model::{Measurements, bytes_text, count_text, seconds_text};

const NOTABLE_SHARE: f64 = 0.2;
const FAULTS_PER_SECOND: f64 = 20.0;

pub(super) fn describe(measured: &Measurements) -> Vec<String> {
    [throttling(measured), swapping(measured), disk_waits(measured)].into_iter().flatten().collect()
}

fn throttling(measured: &Measurements) -> Option<String> {
    let (held, quota) = measured.cgroup.throttled_seconds.zip(measured.cgroup.cpu_quota_cores)?;
    (held > measured.seconds() * NOTABLE_SHARE / 4.0)
        .then(|| format!("its cgroup's quota of {quota} cores throttled it for {}", seconds_text(held)))
}

fn swapping(measured: &Measurements) -> Option<String> {
    let (first, last) = measured.readings.first().zip(measured.readings.last())?;
    let faults = last.major_faults?.saturating_sub(first.major_faults?);
    let swapped = last.swap_bytes.filter(|bytes| *bytes > 0)?;
    (faults as f64 > FAULTS_PER_SECOND * measured.seconds()).then(|| {
        let (swapped, faults) = (bytes_text(swapped as f64), count_text(faults));
        format!(
            "it is swapping: {swapped} of it is swapped out, and {faults} page faults waited for the disk"
        )
    })
}

fn disk_waits(measured: &Measurements) -> Option<String> {
    let waiting =
        measured.readings.iter().filter(|reading| reading.threads_on_disk.is_some_and(|count| count > 0));
    let share = waiting.count() as f64 / measured.readings.len() as f64;
    (share >= NOTABLE_SHARE)
        .then(|| format!("a thread was waiting for the disk in {:.0}% of the readings", 100.0 * share))
}
