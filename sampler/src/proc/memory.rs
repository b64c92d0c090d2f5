//! Reads the target's memory, without stopping it.
#![allow(unsafe_code)]

/// Fills `buffer` from a thread's memory as far as that is readable, and returns how far.
pub(crate) fn read_memory(thread: u32, address: u64, buffer: &mut [u8]) -> usize {
    let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let theirs =
        libc::iovec { iov_base: std::ptr::without_provenance_mut(address as usize), iov_len: buffer.len() };
    // SAFETY: the kernel writes only to `buffer`, and checks the other address itself.
    let count = unsafe { libc::process_vm_readv(thread as libc::pid_t, &ours, 1, &theirs, 1, 0) };
    usize::try_from(count).unwrap_or(0)
}
