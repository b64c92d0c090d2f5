//! Read-only file mappings that survive the file being truncated.
//!
//! Reading past the new end of a mapped file raises SIGBUS. For the mappings made here, a handler puts
//! zeros in place of the missing part, which then reads like any other damaged file.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{io, mem, ptr, slice};

use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

const LARGEST_FILE: u64 = 64 << 30;

/// A mapping that the handler may repair. It is free when `start` is 0, and guards nothing while `end` is.
struct Guarded {
    start: AtomicUsize,
    end: AtomicUsize,
}

static GUARDED: [Guarded; 8192] =
    [const { Guarded { start: AtomicUsize::new(0), end: AtomicUsize::new(0) } }; 8192];
static PAGE_SIZE: AtomicUsize = AtomicUsize::new(0);
static EARLIER_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

pub(crate) struct MappedFile {
    start: usize,
    length: usize,
    guard: Option<&'static Guarded>,
}

impl MappedFile {
    pub(super) fn new(file: &File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        if length > LARGEST_FILE {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let length = length as usize;
        EARLIER_HANDLER.get_or_init(install_handler);
        // SAFETY: the kernel picks an address that nothing else uses.
        let start = unsafe { mmap(ptr::null_mut(), length, ProtFlags::READ, MapFlags::PRIVATE, file, 0) }?;
        let start = start.expose_provenance();
        let guard = GUARDED.iter().find(|slot| slot.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok());
        let mapped = Self { start, length, guard };
        guard.ok_or_else(|| io::Error::other("too many files are mapped"))?.end.store(start + length, SeqCst);
        Ok(mapped)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the range stays readable until drop, by the handler if need be. Another process may
        // change the bytes; they are only parsed, with bounds checks, and text is copied before use.
        unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(self.start), self.length) }
    }
}

impl Drop for MappedFile {
    fn drop(&mut self) {
        if let Some(guard) = self.guard {
            guard.end.store(0, SeqCst);
            guard.start.store(0, SeqCst);
        }
        // SAFETY: this is our own mapping, and no borrow of it outlives `self`.
        let _ = unsafe { munmap(ptr::with_exposed_provenance_mut(self.start), self.length) };
    }
}

fn install_handler() -> libc::sigaction {
    PAGE_SIZE.store(rustix::param::page_size(), SeqCst);
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature of SA_SIGINFO.
    unsafe {
        let (mut action, mut earlier): (libc::sigaction, libc::sigaction) = (mem::zeroed(), mem::zeroed());
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &action, &mut earlier);
        earlier
    }
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`.
    let address = unsafe { (*info).si_addr() }.addr();
    let page = address & !(PAGE_SIZE.load(SeqCst) - 1);
    for slot in &GUARDED {
        let (start, end) = (slot.start.load(SeqCst), slot.end.load(SeqCst));
        if start != 0 && (start..end).contains(&address) && slot.start.load(SeqCst) == start {
            let (at, flags) = (ptr::with_exposed_provenance_mut(page), MapFlags::PRIVATE | MapFlags::FIXED);
            // SAFETY: the range is the tail of a mapping that the faulting thread is borrowing.
            if unsafe { mmap_anonymous(at, end - page, ProtFlags::READ, flags) }.is_ok() {
                return;
            }
        }
    }
    // Not ours: the access is tried again, and faults into whatever handled it before.
    // SAFETY: both calls are async-signal-safe, and put back what the kernel gave us.
    unsafe {
        match EARLIER_HANDLER.get() {
            Some(earlier) => _ = libc::sigaction(signal, earlier, ptr::null_mut()),
            None => _ = libc::signal(signal, libc::SIG_DFL),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_truncated_under_its_mapping_reads_as_zeros() {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&vec![7; 1 << 20]).unwrap();
        let mapped = MappedFile::new(&file).unwrap();
        file.set_len(1 << 16).unwrap();
        assert_eq!(mapped.bytes().iter().map(|&byte| usize::from(byte)).sum::<usize>(), 7 << 16);
    }
}
