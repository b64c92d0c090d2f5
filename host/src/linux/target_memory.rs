//! The one reader of a target's memory. It never stops the target, and what it reads is outside input.
#![allow(unsafe_code)]

use crate::Process;

/// The memory of a process.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    thread: u32,
}

impl Process {
    /// Its memory. Reading that takes the right to trace it.
    pub fn memory(&self) -> Memory {
        Memory::through(self.threads().living())
    }
}

impl Memory {
    /// The memory that one thread sees.
    pub fn through(thread: u32) -> Self {
        Self { thread }
    }

    /// Fills `buffer` as far as the memory is readable, and returns how far.
    pub fn read(self, address: u64, buffer: &mut [u8]) -> usize {
        let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let theirs = libc::iovec {
            iov_base: std::ptr::without_provenance_mut(address as usize),
            iov_len: buffer.len(),
        };
        // SAFETY: the kernel writes only to `buffer`, and checks the other address itself.
        let count = unsafe { libc::process_vm_readv(self.thread as libc::pid_t, &ours, 1, &theirs, 1, 0) };
        usize::try_from(count).unwrap_or(0)
    }

    /// Exactly this many bytes.
    pub fn bytes<const N: usize>(self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        (self.read(address, &mut bytes) == N).then_some(bytes)
    }

    /// Exactly this many 64-bit words.
    pub fn words<const N: usize>(self, address: u64) -> Option<[u64; N]> {
        let mut words = [[0; 8]; N];
        (self.read(address, words.as_flattened_mut()) == 8 * N).then(|| words.map(u64::from_ne_bytes))
    }

    /// Up to this many, as far as the memory is readable.
    pub fn run_of_words(self, address: u64, count: usize) -> Vec<u64> {
        let mut words = vec![[0; 8]; count];
        let length = self.read(address, words.as_flattened_mut());
        words.into_iter().take(length / 8).map(u64::from_ne_bytes).collect()
    }

    /// One 64-bit word.
    pub fn word(self, address: u64) -> Option<u64> {
        self.bytes(address).map(u64::from_ne_bytes)
    }

    /// One 32-bit word.
    pub fn half_word(self, address: u64) -> Option<u32> {
        self.bytes(address).map(u32::from_ne_bytes)
    }
}
