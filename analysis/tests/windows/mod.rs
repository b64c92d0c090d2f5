//! The recordings of real runs. `just accuracy --keep --rounds 1` makes them again.

use std::fs::File;
use std::io::BufReader;

use monitor_model::Recording;

pub(crate) fn recording(name: &str) -> Recording {
    let file =
        File::open(format!("{}/../fixtures/windows/{name}.json.gz", env!("CARGO_MANIFEST_DIR"))).unwrap();
    serde_json::from_reader(BufReader::new(flate2::read::GzDecoder::new(file))).unwrap()
}
