//! Temperatures and fans, from `hwmon` and the thermal zones.

use std::path::{Path, PathBuf};

use super::cgroup::number;
use super::proc_file::read_text;
use crate::blocking::Blocking;
use crate::counters::Observed;
use crate::temperature::{PATIENCE, Part, Sensors, no_answer};

static SENSORS: Blocking<PathBuf> = Blocking::within(PATIENCE);

pub(super) fn sensors(root: &Path) -> Observed<Sensors> {
    SENSORS.each(vec![root.join("sys/class")], |classes| read(classes)).pop().flatten().ok_or_else(no_answer)
}

fn read(classes: &Path) -> Sensors {
    let mut sensors = Sensors { source: "hwmon", ..Sensors::default() };
    entries(&classes.join("hwmon")).iter().for_each(|chip| read_chip(chip, &mut sensors));
    // Most zones repeat a chip's sensor, so a zone only fills a gap.
    let zones = entries(&classes.join("thermal"));
    let zones = zones.iter().filter_map(|zone| {
        let part = Part::named(&word(&zone.join("type"))).filter(|part| sensors.hottest(*part).is_none())?;
        Some((part, celsius(&zone.join("temp"))?))
    });
    let zones: Vec<_> = zones.collect();
    if sensors.celsius.is_empty() && !zones.is_empty() {
        sensors.source = "thermal";
    }
    sensors.celsius.extend(zones);
    sensors
}

/// A sensor is read only if it is wanted: reading a disk's would wake the disk.
fn read_chip(chip: &Path, sensors: &mut Sensors) {
    let (name, files) = (word(&chip.join("name")), entries(chip));
    let inputs =
        files.iter().filter_map(|file| Some((file, file.file_name()?.to_str()?.strip_suffix("_input")?)));
    let labelled: Vec<_> =
        inputs.map(|(file, id)| (file, id, word(&chip.join(format!("{id}_label"))))).collect();
    // Where AMD shows both, Tctl is the die's temperature plus an offset for the fan control.
    let has_die = labelled.iter().any(|(_, _, label)| label == "Tdie");
    for (file, id, label) in labelled {
        if let Some(fan) = id.strip_prefix("fan") {
            let mode = number(chip, &[&format!("pwm{fan}_enable")]).map(|mode| match mode {
                0 => "full",
                1 => "manual",
                _ => "auto",
            });
            sensors.fans.extend(word(file).parse().ok().map(|rpm| (rpm, mode)));
        } else if id.starts_with("temp")
            && !(has_die && label == "Tctl")
            && let Some(part) = Part::named(&format!("{name}/{label}"))
        {
            sensors.celsius.extend(celsius(file).map(|degrees| (part, degrees)));
        }
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().map_while(Result::ok).map(|entry| entry.path()).collect()
}

fn word(file: &Path) -> String {
    read_text(file).unwrap_or_default().trim().into()
}

/// The kernel gives thousandths of a degree.
fn celsius(file: &Path) -> Option<f64> {
    word(file).parse::<i32>().ok().map(|thousandths| (f64::from(thousandths) / 100.0).round() / 10.0)
}
