//! The buffer through which the kernel hands over one CPU's records.
#![allow(unsafe_code)]

use std::mem::offset_of;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, ptr, slice};

use perf_event_open_sys::bindings::perf_event_mmap_page;
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::param::page_size;

/// A control page, then `size` bytes of records.
pub(super) struct Ring {
    owner: OwnedFd,
    start: *mut u8,
    size: usize,
}

impl Ring {
    /// `size` is a power of two, and at least a page.
    pub(super) fn new(owner: OwnedFd, size: usize) -> io::Result<Self> {
        let rights = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks an address that nothing else uses.
        let start =
            unsafe { mmap(ptr::null_mut(), page_size() + size, rights, MapFlags::SHARED, &owner, 0) }?;
        Ok(Self { owner, start: start.cast(), size })
    }

    pub(super) fn descriptor(&self) -> BorrowedFd<'_> {
        self.owner.as_fd()
    }

    fn counter(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offset is that of an aligned u64 in the control page, which both sides access whole.
        unsafe { AtomicU64::from_ptr(self.start.add(offset).cast()) }
    }

    /// The end of what the kernel has written so far.
    pub(super) fn head(&self) -> u64 {
        self.counter(offset_of!(perf_event_mmap_page, data_head)).load(Ordering::Acquire)
    }

    /// The start of what has not been released.
    pub(super) fn tail(&self) -> u64 {
        self.counter(offset_of!(perf_event_mmap_page, data_tail)).load(Ordering::Relaxed)
    }

    /// The whole record at `position`, which lies between tail and head. One that wraps around the end
    /// of the ring is put together in `scratch`.
    pub(super) fn record<'a>(&'a self, position: u64, scratch: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        let available = self.head().checked_sub(position).filter(|_| position >= self.tail())? as usize;
        let start = position as usize % self.size;
        let first = available.min(self.size - start);
        // SAFETY: both ranges are inside the ring and between tail and head, where the kernel does not
        // write until `release`, which needs `&mut self`.
        let (first, second) = unsafe {
            let data = self.start.add(page_size());
            (
                slice::from_raw_parts(data.add(start), first),
                slice::from_raw_parts(data, (available - first).min(start)),
            )
        };
        let size = usize::from(u16::from_ne_bytes(*first.get(6..)?.first_chunk()?));
        if size <= first.len() {
            return first.get(..size).filter(|_| size >= 8);
        }
        scratch.clear();
        scratch.extend_from_slice(first);
        scratch.extend_from_slice(second.get(..size - first.len())?);
        Some(scratch)
    }

    /// Lets the kernel overwrite all that comes before `position`.
    pub(super) fn release(&mut self, position: u64) {
        self.counter(offset_of!(perf_event_mmap_page, data_tail)).store(position, Ordering::Release);
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is our own mapping, and no borrow of it outlives `self`.
        let _ = unsafe { munmap(self.start.cast(), page_size() + self.size) };
    }
}
