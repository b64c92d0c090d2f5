//! Finds Ruby's threads. The fields move between releases, so each is found by what it points to.

use crate::runtimes::reading::{Image, is_address};

const MOST_THREADS: usize = 4096;
const MOST_GLOBALS: usize = 1 << 17;
/// In the VM, its list of ractors, the main one, and the main thread.
const RACTORS: u64 = 8;
const MAIN_RACTOR: u64 = 32;
const MAIN_THREAD: u64 = 40;
/// In a thread, which begins with its links in its ractor's list.
const RACTOR: u64 = 24;
const VM: u64 = 32;
const NATIVE_THREAD: u64 = 40;
/// A native thread's handle is among the first so many words of whatever holds it.
const HANDLE_WITHIN: usize = 32;

pub(super) struct Vm {
    at: u64,
    /// In a thread, what it is executing.
    context: u64,
    /// Whether a thread's handle is in a structure of its own, as from Ruby 3.2 on.
    has_native_threads: bool,
}

impl Vm {
    /// Ruby 3.3 hides its symbol. It is the variable whose main thread points back to it.
    pub(super) fn find(image: &dyn Image) -> Option<Self> {
        let of = |at: u64| {
            let thread =
                image.pointer(at, MAIN_THREAD).filter(|thread| image.word(*thread, VM) == Some(at))?;
            (image.pointer(thread, RACTOR)? == image.pointer(at, MAIN_RACTOR)?).then_some(())?;
            let is_context = |offset: &u64| {
                image
                    .pointer(thread, *offset)
                    .is_some_and(|context| image.words(context, 40, 3).contains(&thread))
            };
            let context = [48, 40].into_iter().find(is_context)?;
            Some(Self { at, context, has_native_threads: context != NATIVE_THREAD })
        };
        image.globals().into_iter().find_map(|range| {
            let count = MOST_GLOBALS.min(range.end.saturating_sub(range.start) as usize / 8);
            image
                .words(range.start, 0, count)
                .into_iter()
                .filter(|word| is_address(*word) && word % 8 == 0)
                .find_map(of)
        })
    }

    /// The threads of every ractor.
    pub(super) fn threads(&self, image: &dyn Image) -> Option<Vec<u64>> {
        let ring = |start: u64| {
            let next = move |node: &u64| image.pointer(*node, 0).filter(|next| *next != start);
            std::iter::successors(Some(start), next).take(MOST_THREADS)
        };
        let is_thread = |node: &u64| image.word(*node, VM) == Some(self.at);
        let (main, ractor) = (image.pointer(self.at, MAIN_THREAD)?, image.pointer(self.at, MAIN_RACTOR)?);
        let (mut threads, heads): (Vec<u64>, Vec<u64>) = ring(main).partition(is_thread);
        // The main ractor is the first, and shows how far a ractor's link is from the head of its threads.
        let head = heads.into_iter().find(|head| head.wrapping_sub(ractor) < 4096)?;
        let distance = head.wrapping_sub(image.pointer(self.at, RACTORS)?);
        let others =
            ring(self.at + RACTORS).skip(2).flat_map(|link| ring(link.wrapping_add(distance)).skip(1));
        threads.extend(others.take(MOST_THREADS).filter(is_thread));
        Some(threads)
    }

    pub(super) fn context(&self, image: &dyn Image, thread: u64) -> Option<u64> {
        image.pointer(thread, self.context)
    }

    /// What holds a thread's handle. One that shares native threads has none while it sleeps.
    pub(super) fn holder_of_handle(&self, image: &dyn Image, thread: u64) -> Option<u64> {
        if self.has_native_threads { image.pointer(thread, NATIVE_THREAD) } else { Some(thread) }
    }
}

/// This machine's id of a thread. The id that Ruby keeps is stale after a fork, and that in the handle is not.
pub(super) fn kernel_id(image: &dyn Image, holder: u64) -> Option<u32> {
    let words = image.words(holder, 0, HANDLE_WITHIN).into_iter().filter(|word| is_address(*word));
    words
        .filter(|word| !cfg!(target_arch = "x86_64") || image.word(*word, 0) == Some(*word))
        .find_map(|handle| image.thread_of_handle(handle))
}
