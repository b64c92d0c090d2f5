//! How full a file system is.

use std::time::Duration;

use monitor_model::{MetricState, Partition, percent};

use crate::counters::Observed;

/// How long the file systems have to say their sizes.
pub(crate) const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) fn no_answer() -> MetricState {
    MetricState::unavailable("no answer within 1 s; a server or a device may be down")
}

/// `mounted` with its total, used and free bytes, or with the reason why it has none.
pub(crate) fn with_sizes(mounted: Partition, sizes: Observed<[u64; 3]>) -> Partition {
    match sizes {
        Ok([total, used, free]) => Partition {
            total_bytes: Some(total),
            used_bytes: Some(used),
            free_bytes: Some(free),
            usage_percent: Some(percent(used as f64, used as f64 + free as f64)),
            state: MetricState::OBSERVED,
            ..mounted
        },
        Err(state) => Partition { state, ..mounted },
    }
}
