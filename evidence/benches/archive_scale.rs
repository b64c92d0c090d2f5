//! Times the search for expired bundles among 100,000, whose expiries are spread over a week.

use std::error::Error;
use std::fs;
use std::time::Instant;

use jiff::Timestamp;
use monitor_evidence::{Archive, NewBundle, Trigger};
use monitor_model::sha256_hex;

const BUNDLES: i64 = 100_000;
const SECONDS_APART: i64 = 6;
const START: i64 = 1_767_225_600;

fn main() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let archive = Archive::at(home.path());
    archive.write(NewBundle::new(Trigger::Manual, "model", Timestamp::now()))?;
    let mut entry = archive.list()?.entries.remove(0);
    // Entries and marks as the archive writes them, without the bundles and the waits for the disk.
    for second in (0..BUNDLES).map(|number| START + number * SECONDS_APART) {
        let end = Timestamp::from_second(second)?;
        entry.tree_hash = sha256_hex(&second.to_be_bytes());
        (entry.id, entry.expires_at) = (entry.tree_hash[..12].to_owned(), Some(end));
        let (slot, marks) =
            (home.path().join(&entry.id), home.path().join(format!(".expiry/{}", second / 3_600)));
        fs::create_dir(&slot)?;
        fs::write(slot.join("entry.json"), serde_json::to_vec(&entry)?)?;
        fs::create_dir_all(&marks)?;
        fs::write(marks.join(format!("{}_{}", end.as_nanosecond(), entry.tree_hash)), "")?;
    }
    for due in [1, 1_000] {
        let (now, mut times) = (Timestamp::from_second(START + (due - 1) * SECONDS_APART)?, Vec::new());
        for _ in 0..21 {
            let began = Instant::now();
            assert_eq!(archive.expired(now)?.len() as i64, due);
            times.push(began.elapsed());
        }
        times.sort();
        println!("{due} expired of {BUNDLES}: median {:.2?}", times[times.len() / 2]);
    }
    Ok(())
}
