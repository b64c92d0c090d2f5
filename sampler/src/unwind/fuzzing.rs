use std::hint::black_box;

use super::Snapshot;
use super::cfi::CallFrameInfo;
use crate::fuzzing::elf_and_addresses;
use crate::registers::Registers;

const STACK_START: u64 = 0x7000_0000;

/// An ELF file's unwind tables. Each rule is applied, with the file's own bytes as the stack.
pub fn unwind_table(bytes: &[u8]) {
    let Some((elf, addresses)) = elf_and_addresses(bytes) else { return };
    let mut call_frames = CallFrameInfo::default();
    for address in addresses {
        let registers = Registers::of(&[], []).at(address, STACK_START, STACK_START + 32);
        let snapshot = Snapshot { registers, stack: bytes, chain: &[] };
        black_box(call_frames.rule_at(&elf, address).and_then(|rule| rule.step(&registers, &snapshot)));
    }
}
