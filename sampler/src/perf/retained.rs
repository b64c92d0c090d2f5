//! Works out from sampled page faults how much memory each stack still holds.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::recorder::StackId;

const MOST_PAGES: usize = 16_384;
/// A stack that keeps less than this share of what it touched is recycling buffers. What it happens to hold
/// when the window ends is not growth, and is scaled down in proportion.
const SHARE_KEPT_BY_A_LEAK: f64 = 0.5;

struct Page {
    stack: StackId,
    /// The bytes that this sample stands for.
    bytes: u64,
}

#[derive(Default)]
pub(super) struct Retained {
    /// The last sampled fault at each address.
    pages: BTreeMap<u64, Page>,
    touched: HashMap<StackId, f64>,
    /// One page in two to this power is followed, which bounds `pages`.
    thinning: u32,
    next_to_check: u64,
}

/// A choice that is as good as random, and the same each time for one page.
fn is_followed(address: u64, thinning: u32) -> bool {
    let mixed = address.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() >= thinning
}

impl Retained {
    pub(super) fn fault(&mut self, stack: StackId, address: u64, page_size: u64, period: u64) {
        let (address, bytes) = (address - address % page_size, page_size.saturating_mul(period));
        *self.touched.entry(stack).or_default() += bytes as f64;
        if is_followed(address, self.thinning) {
            self.pages.insert(address, Page { stack, bytes });
        }
        if self.pages.len() > MOST_PAGES {
            self.thinning += 1;
            self.pages.retain(|&address, _| is_followed(address, self.thinning));
        }
    }

    /// Asks about the next `count` pages, going round, and forgets those that are not held.
    pub(super) fn check(&mut self, count: usize, is_held: impl Fn(u64) -> bool) {
        let round = self.pages.range(self.next_to_check..).chain(self.pages.range(..self.next_to_check));
        for address in round.map(|(&address, _)| address).take(count).collect::<Vec<_>>() {
            self.next_to_check = address.saturating_add(1);
            if !is_held(address) {
                self.pages.remove(&address);
            }
        }
    }

    /// The bytes that each stack holds, and the number of samples that say so.
    pub(super) fn by_stack(&self) -> impl Iterator<Item = (StackId, f64, u64)> {
        let mut held: HashMap<StackId, (f64, u64)> = HashMap::default();
        let mut next = u64::MAX;
        for (&address, page) in self.pages.iter().rev() {
            // Samples that lie closer than the bytes they stand for are of the same memory, faulted again.
            let (bytes, samples) = held.entry(page.stack).or_default();
            *bytes += page.bytes.min(next - address) as f64 * f64::from(self.thinning).exp2();
            *samples += 1;
            next = address;
        }
        held.into_iter().map(|(stack, (bytes, samples))| {
            let share = bytes / self.touched.get(&stack).copied().unwrap_or(bytes);
            (stack, (bytes * (share / SHARE_KEPT_BY_A_LEAK).min(1.0)).round(), samples)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: u64 = 4096;

    fn bytes_of(retained: &Retained, stack: u32) -> f64 {
        retained.by_stack().find(|found| found.0 == StackId(stack)).map_or(0.0, |found| found.1)
    }

    #[test]
    fn a_page_belongs_to_the_stack_that_faulted_it_last_while_it_is_held() {
        let mut retained = Retained::default();
        retained.fault(StackId(0), PAGE, PAGE, 1);
        retained.fault(StackId(1), PAGE + 8, PAGE, 1);
        retained.fault(StackId(2), 9 * PAGE, PAGE, 1);
        retained.check(usize::MAX, |address| address == PAGE);
        assert_eq!([0, 1, 2].map(|stack| bytes_of(&retained, stack)), [0.0, PAGE as f64, 0.0]);
    }

    #[test]
    fn a_large_recycled_buffer_weighs_less_than_a_small_leak() {
        let mut retained = Retained::default();
        (0..4000).for_each(|sample| retained.fault(StackId(0), sample * 101 % 4096 * PAGE, PAGE, 101));
        (0..10).for_each(|sample| retained.fault(StackId(1), (1 << 32) + sample * 101 * PAGE, PAGE, 101));
        assert_eq!(bytes_of(&retained, 1), (10 * 101 * PAGE) as f64);
        assert!(bytes_of(&retained, 0) < bytes_of(&retained, 1) / 5.0);
    }

    #[test]
    fn thinning_bounds_memory_and_keeps_the_total() {
        let mut retained = Retained::default();
        (0..200_000).for_each(|page| retained.fault(StackId(0), page * PAGE, PAGE, 1));
        assert!(retained.pages.len() <= MOST_PAGES);
        assert!((bytes_of(&retained, 0) / (200_000 * PAGE) as f64 - 1.0).abs() < 0.05);
    }
}
