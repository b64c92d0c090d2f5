//! For benchmarks that hold an operation on a small store against the same on a large one.

use std::time::Duration;

/// Prints the heading of a table of [`compare_sizes`].
pub fn size_heading(title: &str, small: &str, large: &str) {
    println!("\n{title:<52}{small:>12}{large:>12}{:>8}", "ratio");
}

/// Prints two medians and their ratio. `time` is given 0 for the small store or 1 for the large, and the number of
/// the run. The two take turns, so that other load weighs on both alike.
pub fn compare_sizes<E>(
    name: &str,
    runs: usize,
    mut time: impl FnMut(usize, usize) -> Result<Duration, E>,
) -> Result<(), E> {
    let mut times = [Vec::new(), Vec::new()];
    for run in 0..runs {
        for (size, times) in times.iter_mut().enumerate() {
            times.push(time(size, run)?);
        }
    }
    let [small, large] = times.map(|mut times| *times.select_nth_unstable(runs / 2).1);
    println!("  {name:<50}{small:>12.2?}{large:>12.2?}{:>7.2}x", large.div_duration_f64(small));
    Ok(())
}
