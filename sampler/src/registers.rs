//! A thread's registers, under their DWARF numbers, and all that differs between processors.

pub(crate) use native::*;

#[cfg(not(target_arch = "aarch64"))]
mod native {
    pub(crate) const FRAME_POINTER: u16 = 6;
    pub(crate) const STACK_POINTER: u16 = 7;
    pub(crate) const PROGRAM_COUNTER: u16 = 16;
    /// Where a call leaves its return address, if not on the stack.
    pub(crate) const LINK: Option<u16> = None;
    pub(crate) const CODE_ADDRESS_BITS: u64 = u64::MAX;
    pub(crate) const ARGUMENTS: [u16; 2] = [5, 4];
    pub(crate) const RESULT: u16 = 0;
    /// Those that a function must give back as they were.
    pub(crate) const PRESERVED: &[u16] = &[3, 6, 12, 13, 14, 15];

    pub(crate) const PERF_MASK: u64 = 0xff_01ff;
    /// The registers of a perf sample: ax, bx, cx, dx, si, di, bp, sp, ip, r8 to r15.
    pub(crate) const PERF_ORDER: &[u16] = &[0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15];

    const OTHER: u16 = u16::MAX;
    /// The fields of `user_regs_struct`.
    pub(crate) const PTRACE_ORDER: &[u16] =
        &[15, 14, 13, 12, 6, 3, 11, 10, 9, 8, 0, 2, 1, 4, 5, OTHER, 16, OTHER, OTHER, 7];

    /// Whether `user_regs_struct` shows a system call that was woken from its sleep by our stop.
    pub(crate) fn was_asleep(words: &[u64]) -> bool {
        let (Some(&result), Some(&call)) = (words.get(10), words.get(15)) else { return false };
        call as i64 >= 0 && matches!(result as i64, -4 | -516..=-512)
    }

    /// For a call that a stop has made fail with EINTR: the word to change, and the value (`ERESTARTNOHAND`) that
    /// has the kernel begin the call again, unless a signal's handler is to run. `close` must never be repeated.
    pub(crate) fn restart(words: &[u64]) -> Option<(usize, i64)> {
        let (result, call) = (*words.get(10)? as i64, *words.get(15)? as i64);
        (result == -i64::from(libc::EINTR)
            && call >= 0
            && ![libc::SYS_close, libc::SYS_rt_sigreturn].contains(&call))
        .then_some((10, -514))
    }

    pub(crate) const CAN_RESTART_CALLS: bool = true;
}

#[cfg(target_arch = "aarch64")]
mod native {
    pub(crate) const FRAME_POINTER: u16 = 29;
    pub(crate) const STACK_POINTER: u16 = 31;
    pub(crate) const PROGRAM_COUNTER: u16 = 32;
    /// Where a call leaves its return address, if not on the stack.
    pub(crate) const LINK: Option<u16> = Some(30);
    /// The bits above these hold a pointer authentication code.
    pub(crate) const CODE_ADDRESS_BITS: u64 = (1 << 48) - 1;
    pub(crate) const ARGUMENTS: [u16; 2] = [0, 1];
    pub(crate) const RESULT: u16 = 0;
    /// Those that a function must give back as they were.
    pub(crate) const PRESERVED: &[u16] = &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28];

    pub(crate) const PERF_MASK: u64 = (1 << 33) - 1;
    pub(crate) const PERF_ORDER: &[u16] = &[
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27,
        28, 29, 30, 31, 32,
    ];
    pub(crate) const PTRACE_ORDER: &[u16] = PERF_ORDER;

    /// The kernel has already rewound an interrupted call, which leaves no trace of it here.
    pub(crate) fn was_asleep(_words: &[u64]) -> bool {
        false
    }

    pub(crate) fn restart(_words: &[u64]) -> Option<(usize, i64)> {
        None
    }

    /// By the time of a stop, a call that failed because of it has lost its first argument.
    pub(crate) const CAN_RESTART_CALLS: bool = false;
}

/// Whether this processor's registers are the ones described above.
pub(crate) const SUPPORTED: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

/// The general registers of one frame. Zero stands for a value that is not known.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Registers([u64; PERF_ORDER.len()]);

impl Registers {
    /// From values that come in `order`.
    pub(crate) fn of(order: &[u16], values: impl IntoIterator<Item = u64>) -> Self {
        let mut registers = Self([0; PERF_ORDER.len()]);
        order.iter().zip(values).for_each(|(&number, value)| registers.set(number, value));
        registers
    }

    pub(crate) fn all(&self) -> &[u64] {
        &self.0
    }

    pub(crate) fn get(&self, number: u16) -> u64 {
        self.0.get(usize::from(number)).copied().unwrap_or(0)
    }

    pub(crate) fn set(&mut self, number: u16, value: u64) {
        if let Some(slot) = self.0.get_mut(usize::from(number)) {
            *slot = value;
        }
    }

    pub(crate) fn pc(&self) -> u64 {
        self.get(PROGRAM_COUNTER) & CODE_ADDRESS_BITS
    }

    pub(crate) fn sp(&self) -> u64 {
        self.get(STACK_POINTER)
    }

    pub(crate) fn fp(&self) -> u64 {
        self.get(FRAME_POINTER)
    }

    /// These registers, moved to another frame.
    pub(crate) fn at(mut self, pc: u64, sp: u64, fp: u64) -> Self {
        self.set(PROGRAM_COUNTER, pc);
        self.set(STACK_POINTER, sp);
        self.set(FRAME_POINTER, fp);
        self
    }
}
