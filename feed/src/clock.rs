//! Telling a clock that was set from time that has passed.

use jiff::Timestamp;

use crate::time::Millis;

/// A smaller jump is left alone.
const TOLERANCE: Millis = 2_000;

/// The wall clock beside one that nobody can set, and that every process since the last boot shares.
pub(crate) struct Reading {
    pub(crate) wall: Millis,
    pub(crate) uptime: Millis,
    /// What `uptime` counts from; empty where that is not known.
    pub(crate) boot: String,
}

impl Reading {
    pub(crate) fn now() -> Self {
        loop {
            let (before, wall, after) =
                (steady::uptime(), Timestamp::now().as_millisecond(), steady::uptime());
            // A process that was stopped between two of these would take that for a jump.
            if after - before < TOLERANCE / 4 {
                return Self { wall, uptime: before, boot: steady::boot() };
            }
        }
    }

    /// How far the wall clock was set since `earlier`. Across a boot, only a step back shows.
    pub(crate) fn jump_since(&self, earlier: &Self) -> Millis {
        let moved = self.wall.saturating_sub(earlier.wall);
        let jump = if !self.boot.is_empty() && self.boot == earlier.boot {
            moved.saturating_sub(self.uptime.saturating_sub(earlier.uptime))
        } else {
            moved.min(0)
        };
        if jump.saturating_abs() > TOLERANCE { jump } else { 0 }
    }

    /// Whether `earlier` would serve to find the next jump as well as this one would.
    pub(crate) fn is_like(&self, earlier: &Self) -> bool {
        self.boot == earlier.boot && self.wall.abs_diff(earlier.wall) < 1_000 && self.jump_since(earlier) == 0
    }
}

#[cfg(target_os = "linux")]
mod steady {
    use std::fs;
    use std::sync::LazyLock;

    use rustix::time::{ClockId, clock_gettime};

    pub(super) fn uptime() -> super::Millis {
        let time = clock_gettime(ClockId::Boottime);
        time.tv_sec * 1_000 + time.tv_nsec / 1_000_000
    }

    pub(super) fn boot() -> String {
        static BOOT: LazyLock<Option<String>> = LazyLock::new(|| {
            // A container can have an uptime of its own.
            let offsets = fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
            let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
            Some((id + &offsets).split_whitespace().collect::<Vec<_>>().join(" "))
        });
        BOOT.clone().unwrap_or_default()
    }
}

#[cfg(not(target_os = "linux"))]
mod steady {
    pub(super) fn uptime() -> super::Millis {
        0
    }

    pub(super) fn boot() -> String {
        String::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uptime_is_trusted_only_within_one_boot() {
        const HOUR: Millis = 3_600_000;
        let at = |wall, uptime, boot: &str| Reading {
            wall: wall * HOUR,
            uptime: uptime * HOUR,
            boot: boot.into(),
        };
        let later = [at(13, 8, "a"), at(13, 6, "a"), at(4, 6, "a"), at(13, 900, "b"), at(4, 1, "b")];
        assert_eq!(later.map(|now| now.jump_since(&at(10, 5, "a")) / HOUR), [0, 2, -7, 0, -6]);
        assert_eq!(at(13, 0, "").jump_since(&at(10, 0, "")), 0);
    }
}
