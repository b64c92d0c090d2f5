//! A JVM's class files, from its jars and folders.

use std::path::PathBuf;

use monitor_model::{Files, read_capped};
use zip::ZipArchive;

use super::{LARGEST_MANIFEST, MOST_JARS};

/// Where an archive keeps its own classes: a plain one, Spring Boot's, and a web application's.
const TOPS: [&str; 3] = ["", "BOOT-INF/classes/", "WEB-INF/classes/"];

/// Hands over each of `classes`, such as `shop/Cart.class`, from the first of `places` that has it.
pub fn read_classes(
    files: &dyn Files,
    places: &[PathBuf],
    classes: &[String],
    mut each: impl FnMut(&str, &[u8]),
) {
    let mut sought: Vec<&String> = classes.iter().collect();
    for place in places.iter().take(MOST_JARS) {
        let is_archive = place.extension().is_some_and(|it| it == "jar" || it == "war") && !sought.is_empty();
        let mut archive = is_archive.then(|| ZipArchive::new(files.open(place).ok()?).ok()).flatten();
        sought.retain(|class| {
            let bytes = match &mut archive {
                Some(archive) => TOPS.iter().find_map(|top| {
                    read_capped(archive.by_name(&format!("{top}{class}")).ok()?, LARGEST_MANIFEST).ok()
                }),
                None => files.read(&place.join(class), LARGEST_MANIFEST).ok(),
            };
            bytes.map(|bytes| each(class, &bytes)).is_none()
        });
    }
}
