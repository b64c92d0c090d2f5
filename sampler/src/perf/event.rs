//! `perf_event_open`, and what is asked of it.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use perf_event_open_sys::{ioctls, perf_event_open};

use crate::registers;

/// What is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Cpu,
    PageFaults,
    /// A hardware breakpoint on this instruction, or on writes to this word. A thread can have four.
    Execute(u64),
    Write(u64),
}

/// The choices that shape a sample.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) event: Event,
    /// Nanoseconds or faults per sample.
    pub(super) period: u64,
    pub(super) stack_bytes: u32,
    /// Whether what happens inside system calls is sampled too.
    pub(super) sees_kernel: bool,
    /// Whether the kernel (5.13 on) can leave forked children alone and give the size of a faulted page.
    pub(super) is_recent_kernel: bool,
}

impl Settings {
    /// The most that the kernel grants, found by trying on this thread.
    pub(super) fn best(event: Event, period: u64, stack_bytes: u32) -> io::Result<Self> {
        let attempt = |(sees_kernel, is_recent_kernel)| {
            let settings = Self { event, period, stack_bytes, sees_kernel, is_recent_kernel };
            let mut attributes = settings.attributes();
            attributes.set_disabled(1);
            open(&mut attributes, 0, -1).map(|_| settings)
        };
        let richer = [(true, true), (false, true), (true, false)];
        richer.into_iter().find_map(|choice| attempt(choice).ok()).map_or_else(|| attempt((false, false)), Ok)
    }

    pub(super) fn has_page_size(&self) -> bool {
        self.event == Event::PageFaults && self.is_recent_kernel
    }

    fn attributes(&self) -> perf_event_attr {
        let mut attributes = match self.event {
            Event::Cpu => software(sys::PERF_COUNT_SW_CPU_CLOCK),
            // Unlike `page-faults`, this fires once the page is there, when its size is known.
            Event::PageFaults => software(sys::PERF_COUNT_SW_PAGE_FAULTS_MIN),
            Event::Execute(address) => breakpoint(sys::HW_BREAKPOINT_X, address, INSTRUCTION_BYTES),
            Event::Write(address) => breakpoint(sys::HW_BREAKPOINT_W, address, 8),
        };
        attributes.sample_period = self.period;
        let page_size = if self.has_page_size() { sys::PERF_SAMPLE_DATA_PAGE_SIZE } else { 0 };
        attributes.sample_type = u64::from(
            sys::PERF_SAMPLE_TID
                | sys::PERF_SAMPLE_TIME
                | sys::PERF_SAMPLE_ADDR
                | sys::PERF_SAMPLE_ID
                | sys::PERF_SAMPLE_CALLCHAIN
                | sys::PERF_SAMPLE_REGS_USER
                | sys::PERF_SAMPLE_STACK_USER
                | page_size,
        );
        attributes.sample_regs_user = registers::PERF_MASK;
        attributes.sample_stack_user = self.stack_bytes;
        attributes.set_exclude_kernel((!self.sees_kernel).into());
        attributes.set_exclude_callchain_kernel(1);
        attributes.set_inherit(1);
        attributes.set_inherit_thread(self.is_recent_kernel.into());
        attributes.set_mmap(1);
        attributes.set_mmap2(1);
        attributes.set_comm(1);
        attributes.set_comm_exec(1);
        attributes.set_task(1);
        attributes.set_sample_id_all(1);
        attributes
    }

    /// Samples a thread, and the threads that it starts, on one CPU into `ring`.
    pub(super) fn open(&self, thread: u32, cpu: u32, ring: BorrowedFd<'_>) -> io::Result<OwnedFd> {
        let event = open(&mut self.attributes(), thread as i32, cpu as i32)?;
        // SAFETY: the call takes two descriptors and touches no memory of ours.
        let outcome = unsafe { ioctls::SET_OUTPUT(event.as_raw_fd(), ring.as_raw_fd()) };
        if outcome < 0 { Err(io::Error::last_os_error()) } else { Ok(event) }
    }
}

fn software(config: sys::perf_sw_ids) -> perf_event_attr {
    let mut attributes = perf_event_attr {
        type_: sys::PERF_TYPE_SOFTWARE,
        size: size_of::<perf_event_attr>() as u32,
        config: config.into(),
        ..perf_event_attr::default()
    };
    attributes.set_exclude_kernel(1);
    attributes.set_exclude_hv(1);
    // The default clock is not comparable between CPUs.
    attributes.set_use_clockid(1);
    attributes.clockid = libc::CLOCK_MONOTONIC;
    attributes
}

const INSTRUCTION_BYTES: u64 = if cfg!(target_arch = "x86_64") { 8 } else { 4 };

fn breakpoint(kind: u32, address: u64, length: u64) -> perf_event_attr {
    let mut attributes = software(0);
    (attributes.type_, attributes.bp_type) = (sys::PERF_TYPE_BREAKPOINT, kind);
    (attributes.bp_addr, attributes.bp_len) = (address, length);
    attributes
}

fn open(attributes: &mut perf_event_attr, thread: i32, cpu: i32) -> io::Result<OwnedFd> {
    // SAFETY: `attributes` is a whole `perf_event_attr` that states its own size.
    let descriptor =
        unsafe { perf_event_open(attributes, thread, cpu, -1, sys::PERF_FLAG_FD_CLOEXEC.into()) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

/// An event on this thread that counts nothing. It owns a CPU's ring, which so outlives any of the
/// target's threads, and becomes readable once `watermark` bytes wait there.
pub(super) fn open_ring_owner(cpu: u32, watermark: u32) -> io::Result<OwnedFd> {
    let mut attributes = software(sys::PERF_COUNT_SW_DUMMY);
    attributes.set_watermark(1);
    attributes.wakeup_watermark = watermark;
    open(&mut attributes, 0, cpu as i32)
}

pub(crate) fn probe() -> io::Result<()> {
    Settings::best(Event::Cpu, 1_000_000, 8 << 10).map(drop)
}
