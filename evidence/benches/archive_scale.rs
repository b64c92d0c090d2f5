//! Times what every run does to the archive, among a thousand bundles and among a hundred thousand.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::time::Instant;

use jiff::Timestamp;
use monitor_evidence::{Archive, NewBundle, Trigger};
use monitor_model::sha256_hex;
use monitor_test_support::{compare_sizes, size_heading};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const SIZES: [i64; 2] = [1_000, 100_000];
const RUNS: usize = 51;
const SECONDS_APART: i64 = 6;
const START: i64 = 1_767_225_600;

fn main() -> Outcome {
    let home = tempfile::tempdir()?;
    let archives =
        [filled(&home.path().join("small"), SIZES[0])?, filled(&home.path().join("large"), SIZES[1])?];
    let compare = |name: &str, operation: &dyn Fn(&Archive, usize) -> Outcome| {
        compare_sizes(name, RUNS, |size, run| {
            let began = Instant::now();
            operation(&archives[size], run).map(|()| began.elapsed())
        })
    };
    size_heading("Bundles in the archive:", "1,000", "100,000");
    for due in [1, 1_000] {
        let now = Timestamp::from_second(START + (due - 1) * SECONDS_APART)?;
        compare(&format!("find {due} that expired"), &|archive, _| {
            assert_eq!(archive.expired(now)?.len() as i64, due);
            Ok(())
        })?;
    }
    compare("write one, and open it", &|archive, run| {
        let stash = archive.write(NewBundle::new(Trigger::Manual, run.to_string(), Timestamp::now()))?;
        Ok(archive.open(&stash.uri).map(drop)?)
    })
}

/// Entries and marks as the archive writes them, without the bundles and the waits for the disk. Those that never
/// fall due are only names, because some disks take minutes to free so many blocks.
fn filled(folder: &Path, bundles: i64) -> Outcome<Archive> {
    let archive = Archive::at(folder);
    archive.write(NewBundle::new(Trigger::Manual, "model", Timestamp::now()))?;
    let mut entry = archive.list()?.entries.remove(0);
    for second in (0..bundles).map(|number| START + number * SECONDS_APART) {
        let end = Timestamp::from_second(second)?;
        entry.tree_hash = sha256_hex(&second.to_be_bytes());
        (entry.id, entry.expires_at) = (entry.tree_hash[..12].to_owned(), Some(end));
        let (slot, marks) = (folder.join(&entry.id), folder.join(format!(".expiry/{}", second / 3_600)));
        if second < START + SIZES[0] * SECONDS_APART {
            fs::create_dir(&slot)?;
            fs::write(slot.join("entry.json"), serde_json::to_vec(&entry)?)?;
        } else {
            fs::write(slot, "")?;
        }
        fs::create_dir_all(&marks)?;
        fs::write(marks.join(format!("{}_{}", end.as_nanosecond(), entry.tree_hash)), "")?;
    }
    Ok(archive)
}
