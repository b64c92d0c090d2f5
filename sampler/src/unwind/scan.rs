//! The way out of code that has neither unwind tables nor frame pointers, as musl has not.
//!
//! Its frames hold what earlier calls left. So a return address counts only if it follows a call into such code, and
//! each of its callers in turn called the very function that the last was in.

use super::search::{Callee, callee_before, jumps};
use super::{Method, Snapshot, Step, Unwinder, ruled_step};
use crate::registers::Registers;
use crate::space::{AddressSpace, Location};

const FURTHEST: usize = 32 << 10;
const CALLERS_CHECKED: usize = 512;
const MOST_CANDIDATES: usize = 16;

pub(super) struct Found {
    /// The first frame that the tables describe.
    pub(super) caller: Registers,
    /// The function that it called, where that is known.
    pub(super) entered: Option<Location>,
}

impl Unwinder {
    pub(super) fn scan(
        &mut self,
        space: &mut AddressSpace,
        registers: &Registers,
        snapshot: &Snapshot<'_>,
    ) -> Option<Found> {
        // If the code does keep a frame pointer, its own return address lies there.
        let keeps_one = self.leads_out(space, registers.fp(), snapshot);
        let last = if keeps_one { registers.fp().wrapping_add(8) } else { u64::MAX };
        let slots = (registers.sp()..last).step_by(8).take(FURTHEST / 8);
        let mut checked = 0;
        for (slot, address) in slots.map_while(|slot| Some((slot, snapshot.read(slot)?))) {
            let Some(callee) =
                callee_before(space, address).filter(|_| self.is_described(space, address - 1))
            else {
                continue;
            };
            let entered = match callee {
                Callee::At(start) if is_stub(space, start) => None,
                Callee::At(start) if self.is_described(space, start) => continue,
                Callee::At(start) => space.locate(start),
                Callee::Unknown => None,
            };
            let caller = registers.at(address, slot + 8, 0);
            if self.has_true_callers(space, caller, snapshot) {
                return Some(Found { caller, entered });
            }
            checked += 1;
            (checked < MOST_CANDIDATES).then_some(())?;
        }
        None
    }

    /// Whether frame records lead from `frame` to described code, or go on for long enough to be no accident.
    fn leads_out(&mut self, space: &mut AddressSpace, mut frame: u64, snapshot: &Snapshot<'_>) -> bool {
        for _ in 0..4 {
            let record = snapshot.read(frame).zip(snapshot.read(frame.wrapping_add(8)));
            match record.filter(|(_, pc)| space.locate(*pc).is_some()) {
                // The register may point to a buffer instead, whose text has overwritten part of an old return address.
                Some((_, pc)) if self.is_described(space, pc - 1) => {
                    return callee_before(space, pc).is_some();
                }
                Some((next, _)) if next > frame => frame = next,
                _ => return false,
            }
        }
        true
    }

    fn is_described(&mut self, space: &mut AddressSpace, address: u64) -> bool {
        space.locate(address).is_some_and(|at| matches!(self.method(space.module(at), at), Method::Rule(_)))
    }

    fn has_true_callers(
        &mut self,
        space: &mut AddressSpace,
        mut registers: Registers,
        snapshot: &Snapshot<'_>,
    ) -> bool {
        for _ in 0..CALLERS_CHECKED {
            let inside = registers.pc().wrapping_sub(1);
            let Some(location) = space.locate(inside) else { return false };
            let Method::Rule(rule) = self.method(space.module(location), location) else { return true };
            let start = inside.wrapping_sub(location.address.wrapping_sub(rule.start));
            // The outermost frame, or the end of the copy.
            let Some(Step::Caller { registers: caller, .. }) =
                ruled_step(rule, start, &registers, snapshot, space)
            else {
                return true;
            };
            match callee_before(space, caller.pc()) {
                Some(Callee::At(called))
                    if called != start && !is_stub(space, called) && !jumps(space, called, start) =>
                {
                    return false;
                }
                Some(_) => registers = caller,
                None => return false,
            }
        }
        true
    }
}

fn is_stub(space: &mut AddressSpace, address: u64) -> bool {
    space
        .locate(address)
        .is_some_and(|at| space.module(at).elf.as_ref().is_some_and(|elf| elf.is_linker_stub(at.address)))
}
