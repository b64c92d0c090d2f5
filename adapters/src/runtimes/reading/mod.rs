//! Runtimes that are read from their memory, with nothing asked of them.
//!
//! One that keeps its frames on the machine's stack is a [`FrameReader`](monitor_sampler::FrameReader), and is
//! [`sampled`] by perf events. One that keeps them in its heap is a [`StackReader`], and is [`polled`].

mod image;
pub(crate) mod polled;
#[cfg(any(test, fuzzing))]
pub(crate) mod recorded;
pub(crate) mod sampled;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use monitor_model::Frame;

pub(crate) use image::{Image, Live, is_address, unknown_layout};

pub(crate) trait StackReader {
    /// The stacks of those of its threads that are wanted, by this machine's ids. `None` means that they changed
    /// while they were read, or make no sense.
    fn stacks(&mut self, is_wanted: &dyn Fn(u32) -> bool) -> Option<Vec<ThreadStack>>;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ThreadStack {
    pub(crate) thread: u32,
    /// Outermost first.
    pub(crate) frames: Vec<Frame>,
    /// Whether a wait on a futex there is only for its turn at the interpreter.
    pub(crate) is_ready: bool,
}

/// What has been read of objects, by their addresses. It is forgotten now and then, since they move and are freed.
pub(crate) struct Cache<K, V> {
    known: HashMap<K, V>,
    since: Instant,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { known: HashMap::new(), since: Instant::now() }
    }
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    const MOST: usize = 20_000;
    const LIFE: Duration = Duration::from_secs(2);

    pub(crate) fn get(&mut self, key: &K) -> Option<V> {
        if self.known.len() >= Self::MOST || self.since.elapsed() > Self::LIFE {
            *self = Self::default();
        }
        self.known.get(key).cloned()
    }

    pub(crate) fn get_or_read(&mut self, key: K, read: impl FnOnce() -> Option<V>) -> Option<V> {
        self.get(&key).or_else(|| Some(self.keep(key, read()?)))
    }

    pub(crate) fn keep(&mut self, key: K, value: V) -> V {
        self.known.insert(key, value.clone());
        value
    }
}
