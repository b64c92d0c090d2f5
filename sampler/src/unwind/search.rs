//! Finds a frame pointer that the kernel does not tell, for a function whose unwind rule starts from it.

use super::Snapshot;
use crate::registers::Registers;
use crate::space::AddressSpace;

/// The frame record of the function that begins at `start`: a saved frame pointer, and a return address.
///
/// A frame holds stale return addresses too. So the search begins past what the prologue reserves, and a call of
/// this very function goes before one that could have led anywhere.
pub(super) fn frame_of(
    start: u64,
    registers: &Registers,
    snapshot: &Snapshot<'_>,
    space: &mut AddressSpace,
) -> Option<u64> {
    const FURTHEST: u64 = 64 << 10;
    /// A call that names this function is worth this many bytes more of a search.
    const PREFERRED_WITHIN: u64 = 512;
    let first = registers.sp().checked_add(reserved(space, start))?;
    let mut possible = None;
    for frame in (first..first.checked_add(FURTHEST)?).step_by(8) {
        let Some(address) =
            snapshot.read(frame + 8).filter(|_| possible.is_none_or(|it| frame - it < PREFERRED_WITHIN))
        else {
            break;
        };
        match callee_before(space, address) {
            Some(Callee::At(callee)) if callee == start => return Some(frame),
            // Right where the prologue says, anything goes: a tail call leads here by another function.
            Some(_) if frame == first => return Some(frame),
            Some(_) => possible = possible.or(Some(frame)),
            None => {}
        }
    }
    possible
}

pub(super) enum Callee {
    At(u64),
    Unknown,
}

/// The bytes between the stack pointer and the frame pointer, by the usual prologue:
/// `push rbp; mov rbp, rsp`, more pushes, and `sub rsp, N`.
#[cfg(not(target_arch = "aarch64"))]
fn reserved(space: &mut AddressSpace, start: u64) -> u64 {
    let code: [u8; 48] = space.code(start).and_then(|code| code.first_chunk().copied()).unwrap_or([0; 48]);
    let Some(after) = code.windows(3).take(8).position(|bytes| bytes == [0x48, 0x89, 0xe5]) else { return 0 };
    let (mut rest, mut bytes) = (&code[after + 3..], 0);
    loop {
        rest = match rest {
            [0x50..=0x57, rest @ ..] | [0x41, 0x50..=0x57, rest @ ..] => {
                bytes += 8;
                rest
            }
            // A move between registers, which compilers put among the pushes.
            [0x48 | 0x49 | 0x4c | 0x4d | 0x41, 0x89, 0xc0..=0xff, rest @ ..] => rest,
            [0x48, 0x83, 0xec, size @ 0..0x80, ..] => return bytes + u64::from(*size),
            [0x48, 0x81, 0xec, a, b, c, 0, ..] => {
                return bytes + u64::from(u32::from_le_bytes([*a, *b, *c, 0]));
            }
            _ => return bytes,
        };
    }
}

/// Where the instruction before `address` led, if it is a call.
#[cfg(not(target_arch = "aarch64"))]
pub(super) fn callee_before(space: &mut AddressSpace, address: u64) -> Option<Callee> {
    let code: [u8; 8] = *space.code(address.checked_sub(8)?)?.first_chunk()?;
    if let [.., 0xe8, a, b, c, d] = code {
        return Some(Callee::At(address.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into())));
    }
    let is_indirect = |length: &usize| code[8 - length] == 0xff && code[9 - length] & 0x38 == 0x10;
    [2, 3, 4, 6, 7].iter().any(is_indirect).then_some(Callee::Unknown)
}

/// The frame record lies at the bottom of most frames.
#[cfg(target_arch = "aarch64")]
fn reserved(_: &mut AddressSpace, _: u64) -> u64 {
    0
}

#[cfg(target_arch = "aarch64")]
pub(super) fn callee_before(space: &mut AddressSpace, address: u64) -> Option<Callee> {
    let at = address.checked_sub(4)?;
    match crate::binary::u32_at(space.code(at)?, 0)? {
        bl if bl >> 26 == 0b10_0101 => {
            Some(Callee::At(at.wrapping_add_signed(i64::from((bl << 6) as i32 >> 4))))
        }
        blr if blr & 0xffff_fc1f == 0xd63f_0000 => Some(Callee::Unknown),
        _ => None,
    }
}

/// Whether the function at `from` may end in a jump to that at `to`.
pub(super) fn jumps(space: &mut AddressSpace, from: u64, to: u64) -> bool {
    const LONGEST: usize = 2048;
    let code = space.code(from).unwrap_or_default();
    let leads_there = |(at, bytes): (usize, &[u8])| {
        let distance = to.wrapping_sub(from).wrapping_sub(at as u64) as i64;
        match *bytes {
            [a, b, c, d, _] if cfg!(target_arch = "aarch64") => {
                at % 4 == 0
                    && d >> 2 == 0b101
                    && i64::from(i32::from_le_bytes([a, b, c, d]) << 6 >> 4) == distance
            }
            [0xe9, a, b, c, d] => i64::from(i32::from_le_bytes([a, b, c, d])) + 5 == distance,
            [0xeb, short, ..] => i64::from(short as i8) + 2 == distance,
            _ => false,
        }
    };
    code.windows(5).take(LONGEST).enumerate().any(leads_there)
}
