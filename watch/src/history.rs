//! The last minutes of one process's readings. Most processes are idle, so equal readings are kept as one.

use std::collections::VecDeque;

use monitor_model::Reading;

/// However short the tick and long the retention.
const MOST_READINGS: usize = 3600;

#[derive(Debug)]
struct Run {
    /// The last of them.
    reading: Reading,
    first_at: f64,
    count: usize,
}

impl Run {
    fn step(&self) -> f64 {
        (self.reading.at_seconds - self.first_at) / (self.count.max(2) - 1) as f64
    }
}

#[derive(Debug, Default)]
pub(crate) struct History {
    runs: VecDeque<Run>,
    count: usize,
}

impl History {
    pub(crate) fn last(&self) -> Option<&Reading> {
        self.runs.back().map(|run| &run.reading)
    }

    /// Adds a reading, and drops those that are more than `seconds` older.
    pub(crate) fn push(&mut self, reading: Reading, seconds: f64) {
        let now = reading.at_seconds;
        match self.runs.back_mut() {
            Some(run) if (Reading { at_seconds: now, ..run.reading }) == reading => {
                (run.reading, run.count) = (reading, run.count + 1);
            }
            _ => self.runs.push_back(Run { reading, first_at: now, count: 1 }),
        }
        self.count += 1;
        while let Some(oldest) = self.runs.front_mut()
            && (oldest.first_at < now - seconds || self.count > MOST_READINGS)
        {
            oldest.first_at += oldest.step();
            (oldest.count, self.count) = (oldest.count - 1, self.count - 1);
            if oldest.count == 0 {
                self.runs.pop_front();
            }
        }
    }

    /// Every reading, oldest first, with times counted from `origin`.
    pub(crate) fn readings(&self, origin: f64) -> Vec<Reading> {
        let mut readings = Vec::with_capacity(self.count);
        for run in &self.runs {
            let times = (0..run.count).map(|index| run.first_at + run.step() * index as f64 - origin);
            readings.extend(times.map(|at_seconds| Reading { at_seconds, ..run.reading }));
        }
        readings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(second: u32, rss_bytes: u64) -> Reading {
        Reading { at_seconds: second.into(), rss_bytes, ..Reading::default() }
    }

    #[test]
    fn it_gives_back_the_latest_readings_and_keeps_equal_ones_as_one() {
        let all: Vec<_> = (0..1000).map(|second| reading(second, (second / 40).into())).collect();
        let mut history = History::default();
        all.iter().for_each(|reading| history.push(reading.clone(), 60.0));
        assert_eq!(history.readings(0.0), all[939..]);
        assert_eq!(history.runs.len(), 2);
    }

    #[test]
    fn it_is_bounded_whatever_the_retention() {
        let mut history = History::default();
        (0..9000).for_each(|second| history.push(reading(second, second.into()), f64::MAX));
        assert_eq!(history.runs.len(), MOST_READINGS);
    }
}
