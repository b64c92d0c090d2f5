//! Calls that may never return, made under a deadline.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// One more thread joins in each time that this passes with calls still to be made.
const HELP_AFTER: Duration = Duration::from_millis(20);
const MOST_THREADS: usize = 32;

/// One kind of call, such as asking a mount for its size. At most one thread is ever inside the call for a
/// key, so a key that hangs costs one thread and one wait, however often it is asked for.
pub struct Blocking<K> {
    patience: Duration,
    /// The calls under way, and when each is given up on.
    under_way: Mutex<Vec<(K, Instant)>>,
    returned: Condvar,
}

struct Batch<K, F> {
    keys: Vec<K>,
    next: AtomicUsize,
    call: F,
}

impl<K: Clone + PartialEq + Send + Sync> Blocking<K> {
    /// Calls that are given up on after `patience`.
    pub const fn within(patience: Duration) -> Self {
        Self { patience, under_way: Mutex::new(Vec::new()), returned: Condvar::new() }
    }

    /// The answer for each key, in order, or `None` where it did not come in time.
    pub fn each<T: Send + 'static>(
        &'static self,
        keys: Vec<K>,
        call: impl Fn(&K) -> T + Send + Sync + 'static,
    ) -> Vec<Option<T>> {
        let count = keys.len();
        let mut answers: Vec<Option<T>> = keys.iter().map(|_| None).collect();
        let batch = Arc::new(Batch { keys, next: AtomicUsize::new(0), call });
        let (sender, receiver) = mpsc::channel();
        let (mut help_at, mut threads, mut missing) = (Instant::now(), 0, count);
        let deadline = help_at + self.patience;
        while missing > 0 && Instant::now() < deadline {
            if Instant::now() >= help_at {
                help_at = Instant::now() + HELP_AFTER;
                if threads < MOST_THREADS && batch.next.load(Ordering::Relaxed) < count {
                    let (batch, sender) = (Arc::clone(&batch), sender.clone());
                    let thread = std::thread::Builder::new().name("blocking-call".into());
                    threads +=
                        usize::from(thread.spawn(move || self.serve(&batch, &sender, deadline)).is_ok());
                }
            }
            if let Ok((index, answer)) = receiver.recv_timeout(HELP_AFTER) {
                answers[index] = answer;
                missing -= 1;
            }
        }
        batch.next.store(count, Ordering::Relaxed);
        receiver.try_iter().for_each(|(index, answer)| answers[index] = answer);
        answers
    }

    fn serve<T>(
        &self,
        batch: &Batch<K, impl Fn(&K) -> T>,
        to: &Sender<(usize, Option<T>)>,
        deadline: Instant,
    ) {
        loop {
            let index = batch.next.fetch_add(1, Ordering::Relaxed);
            let Some(key) = batch.keys.get(index) else { return };
            let answer = self.claim(key, deadline).then(|| {
                let answer = (batch.call)(key);
                self.under_way().retain(|(other, _)| other != key);
                self.returned.notify_all();
                answer
            });
            // Nobody listens once the deadline has passed.
            let _ = to.send((index, answer));
        }
    }

    /// Waits for another caller's turn at `key` to end, unless that one is overdue.
    fn claim(&self, key: &K, deadline: Instant) -> bool {
        let mut under_way = self.under_way();
        while let Some((_, due)) = under_way.iter().find(|(other, _)| other == key) {
            let Some(left) = due.checked_duration_since(Instant::now()) else { return false };
            under_way = self.returned.wait_timeout(under_way, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        under_way.push((key.clone(), deadline));
        true
    }

    fn under_way(&self) -> MutexGuard<'_, Vec<(K, Instant)>> {
        self.under_way.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_hangs_is_entered_once_and_holds_up_no_other() {
        static CALLS: Blocking<u32> = Blocking::within(Duration::from_secs(2));
        static ENTERED: AtomicUsize = AtomicUsize::new(0);
        static GATE: Mutex<()> = Mutex::new(());
        let double = |key: &u32| {
            if *key == 1 {
                ENTERED.fetch_add(1, Ordering::Relaxed);
                drop(GATE.lock());
            }
            key * 2
        };
        let closed = GATE.lock().unwrap();
        for _ in 0..5 {
            assert_eq!(CALLS.each(vec![1, 2, 3], double), [None, Some(4), Some(6)]);
        }
        assert_eq!(ENTERED.load(Ordering::Relaxed), 1);
        drop(closed);
        drop(CALLS.returned.wait_while(CALLS.under_way(), |calls| !calls.is_empty()));
        assert_eq!(CALLS.each(vec![1], double), [Some(2)]);
    }
}
