//! Stops threads for as long as it takes to copy their registers and stacks.
//!
//! PTRACE_SEIZE and PTRACE_INTERRUPT send no signal, so when the tracer dies the kernel resumes the thread.
//! Nothing here calls `wait`: that could reap a child of ours, and would take a pending signal out of the
//! stop, where the kernel would otherwise deliver it for us.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, mem, ptr, thread};

use monitor_host::{Memory, Process};

use crate::binary::u64_at;
use crate::proc::thread_path;
use crate::registers::{self, PTRACE_ORDER, Registers};
use crate::unwind::Snapshot;

const LONGEST_CHAIN: usize = 256;
/// Most threads stop within microseconds, and stay stopped until we notice.
const SPIN: Duration = Duration::from_micros(200);

/// A copy of a thread, which is running again.
pub(super) struct Copied {
    pub(super) thread: u32,
    pub(super) was_asleep: bool,
    registers: Registers,
    stack: Vec<u8>,
    chain: Vec<u64>,
}

impl Copied {
    pub(super) fn snapshot(&self) -> Snapshot<'_> {
        Snapshot { registers: self.registers, stack: &self.stack, chain: &self.chain }
    }
}

#[derive(Default)]
pub(super) struct Round {
    pub(super) copies: Vec<Copied>,
    /// Threads that did not stop in time.
    pub(super) late: Vec<u32>,
    /// Threads that could not be traced.
    pub(super) refused: Vec<(u32, io::Error)>,
}

/// Copies these threads, giving up on those that have not stopped once `keep_waiting` says no.
pub(super) fn copy_threads(
    process: &Process,
    threads: &[u32],
    stack_bytes: usize,
    keep_waiting: impl Fn() -> bool + Sync,
) -> io::Result<Round> {
    // A thread that never stops cannot be detached, but the kernel lets go of it when its tracer exits.
    // So each round has a tracer of its own.
    let (tracer, round) = thread::scope(|scope| {
        let work = || (rustix::thread::gettid(), trace(process, threads, stack_bytes, &keep_waiting));
        let tracer = thread::Builder::new().name("tracer".into()).spawn_scoped(scope, work)?;
        tracer.join().map_err(|_| io::Error::other("the tracing thread panicked"))
    })?;
    // Joining returns a moment before the kernel has done so.
    let (entry, joined) = (format!("/proc/self/task/{}", tracer.as_raw_nonzero()), Instant::now());
    while round.copies.len() < threads.len() && Path::new(&entry).exists() && joined.elapsed().as_secs() < 1 {
        thread::sleep(SPIN);
    }
    Ok(round)
}

fn trace(process: &Process, threads: &[u32], stack_bytes: usize, keep_waiting: &impl Fn() -> bool) -> Round {
    let mut round = Round::default();
    let is_running = |thread| process.threads().stat(thread).is_some_and(|stat| !stat.has_exited());
    let mut buffer = vec![0; stack_bytes];
    // The id of a thread that has gone may now be another process's.
    for &thread in threads.iter().filter(|&&thread| thread_path(process, thread, "").exists()) {
        match control(Control::Seize, thread, 0).and_then(|()| control(Control::Interrupt, thread, 0)) {
            Ok(()) => round.late.push(thread),
            Err(error) if is_running(thread) => round.refused.push((thread, error)),
            Err(_) => {}
        }
    }
    let started = Instant::now();
    loop {
        let is_spinning = started.elapsed() < SPIN;
        round.late.retain(|&thread| {
            let Some(signal) = stop_signal(thread) else { return is_spinning || is_running(thread) };
            round.copies.extend(copy_and_resume(thread, signal, &mut buffer));
            false
        });
        if round.late.is_empty() || !(is_spinning || keep_waiting()) {
            return round;
        }
        if !is_spinning {
            thread::sleep((started.elapsed() / 8).min(Duration::from_millis(2)));
        }
    }
}

fn copy_and_resume(thread: u32, signal: i32, buffer: &mut [u8]) -> Option<Copied> {
    let copied = read_registers(thread).map(|words| {
        // A thread can enter `epoll_wait` between our look at it and the stop, and the kernel does not restart that.
        if let Some((word, value)) = registers::restart(&words).filter(|_| signal == 0) {
            // SAFETY: this request takes numbers, and touches no memory of ours.
            unsafe { libc::ptrace(libc::PTRACE_POKEUSER, thread as libc::pid_t, word * 8, value) };
        }
        let registers = Registers::of(PTRACE_ORDER, words);
        let length = Memory::through(thread).read(registers.sp(), buffer);
        let chain = follow_frame_pointers(thread, &registers, &buffer[..length]);
        (words, registers, length, chain)
    });
    // This fails only if the thread was killed meanwhile.
    let _ = control(Control::Detach, thread, signal);
    let (words, registers, length, chain) = copied?;
    Some(Copied {
        thread,
        was_asleep: registers::was_asleep(&words),
        registers,
        stack: buffer[..length].to_vec(),
        chain,
    })
}

/// The return addresses along the frame pointers, as the kernel gives them with a perf sample.
fn follow_frame_pointers(thread: u32, registers: &Registers, stack: &[u8]) -> Vec<u64> {
    let mut frame = registers.fp();
    let next = || {
        let copied =
            frame.checked_sub(registers.sp()).and_then(|offset| stack.get(offset as usize..)?.first_chunk());
        let mut record: [u8; 16] = copied.copied().unwrap_or_default();
        if copied.is_none() && Memory::through(thread).read(frame, &mut record) < record.len() {
            return None;
        }
        frame = u64_at(&record, 0)?;
        u64_at(&record, 8)
    };
    std::iter::from_fn(next).take(LONGEST_CHAIN).collect()
}

enum Control {
    Seize,
    Interrupt,
    Detach,
}

fn control(control: Control, thread: u32, signal: i32) -> io::Result<()> {
    let request = match control {
        Control::Seize => libc::PTRACE_SEIZE,
        Control::Interrupt => libc::PTRACE_INTERRUPT,
        Control::Detach => libc::PTRACE_DETACH,
    };
    // SAFETY: these requests take numbers, and touch no memory of ours.
    let outcome =
        unsafe { libc::ptrace(request, thread as libc::pid_t, ptr::null_mut::<c_void>(), signal as usize) };
    if outcome < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// `None` until the thread has stopped. Then the signal that it was about to take, or 0.
fn stop_signal(thread: u32) -> Option<i32> {
    // SAFETY: all zeros is a valid `siginfo_t`, and the kernel writes no more than one.
    let (outcome, info) = unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        let none = ptr::null_mut::<c_void>();
        (libc::ptrace(libc::PTRACE_GETSIGINFO, thread as libc::pid_t, none, &raw mut info), info)
    };
    let is_our_stop = info.si_code == info.si_signo | libc::PTRACE_EVENT_STOP << 8;
    (outcome == 0).then_some(if is_our_stop { 0 } else { info.si_signo })
}

fn read_registers(thread: u32) -> Option<[u64; 40]> {
    let mut words = [0u64; 40];
    let mut place = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(&words) };
    let set = libc::NT_PRSTATUS as usize;
    // SAFETY: the kernel writes at most `iov_len` bytes to `words`.
    let outcome = unsafe { libc::ptrace(libc::PTRACE_GETREGSET, thread as libc::pid_t, set, &raw mut place) };
    // A 32-bit thread has a shorter set, in another layout.
    (outcome == 0 && place.iov_len >= PTRACE_ORDER.len() * 8).then_some(words)
}
