//! What a watcher pays each second: `cargo run -p monitor-host --example cost`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use monitor_host::{MachineMeter, list_processes};

/// The median is little moved by other load.
fn median_of<T>(mut work: impl FnMut() -> T) -> Duration {
    let time = |_| {
        let began = Instant::now();
        black_box(work());
        began.elapsed()
    };
    let mut times: Vec<_> = (0..51).map(time).collect();
    times.sort();
    times[times.len() / 2]
}

fn main() {
    println!("list_processes, {} processes: {:.1?}", list_processes().len(), median_of(list_processes));
    let mut meter = MachineMeter::new();
    println!("MachineMeter::tick: {:.1?}", median_of(|| meter.tick()));
}
