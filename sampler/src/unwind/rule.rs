//! One row of a DWARF unwind table: how to compute the caller's registers from a frame's.

use gimli::{
    CfaRule, CommonInformationEntry, Encoding, EvaluationResult, Expression, Format, LittleEndian,
    RegisterRule, UnwindExpression, UnwindSection, UnwindTableRow, Value,
};

use super::cfi::Slice;
use super::{Snapshot, Step};
use crate::registers::{FRAME_POINTER, LINK, PROGRAM_COUNTER, Registers, STACK_POINTER};

const LONGEST_EXPRESSION: usize = 256;

/// A number, in terms of this frame's registers and its canonical frame address (CFA).
enum Term {
    Register(u16, i64),
    Cfa(i64),
    Expression(Box<[u8]>),
}

enum Source {
    Is(Term),
    SavedAt(Term),
    Unknown,
}

pub(super) struct Rule {
    /// The address of its function, as the linker gave it.
    pub(super) start: u64,
    cfa: Term,
    /// The registers that differ in the caller.
    changed: Box<[(u16, Source)]>,
    return_address: u16,
    is_signal_frame: bool,
}

impl Rule {
    pub(super) fn of<'a>(
        section: &impl UnwindSection<Slice<'a>>,
        common: &CommonInformationEntry<Slice<'a>>,
        row: &UnwindTableRow<usize>,
        start: u64,
    ) -> Option<Self> {
        let copy = |expression: &UnwindExpression<usize>| {
            let code = expression.get(section).ok()?.0.slice();
            (code.len() <= LONGEST_EXPRESSION).then(|| Term::Expression(code.into()))
        };
        let cfa = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => Term::Register(register.0, *offset),
            CfaRule::Expression(expression) => copy(expression)?,
        };
        let general = row.registers().filter(|(register, _)| register.0 <= PROGRAM_COUNTER);
        let changed = general.map(|(register, rule)| {
            let source = match rule {
                RegisterRule::Offset(offset) => Source::SavedAt(Term::Cfa(*offset)),
                RegisterRule::ValOffset(offset) => Source::Is(Term::Cfa(*offset)),
                RegisterRule::SameValue => Source::Is(Term::Register(register.0, 0)),
                RegisterRule::Register(other) => Source::Is(Term::Register(other.0, 0)),
                RegisterRule::Expression(code) => copy(code).map_or(Source::Unknown, Source::SavedAt),
                RegisterRule::ValExpression(code) => copy(code).map_or(Source::Unknown, Source::Is),
                _ => Source::Unknown,
            };
            (register.0, source)
        });
        Some(Self {
            start,
            cfa,
            changed: changed.collect(),
            return_address: common.return_address_register().0,
            is_signal_frame: common.is_signal_trampoline(),
        })
    }

    pub(super) fn needs_frame_pointer(&self) -> bool {
        matches!(self.cfa, Term::Register(FRAME_POINTER, _))
    }

    pub(super) fn step(&self, registers: &Registers, snapshot: &Snapshot<'_>) -> Option<Step> {
        let cfa = self.cfa.value(registers, snapshot, None)?;
        let mut caller = *registers;
        caller.set(STACK_POINTER, cfa);
        caller.set(PROGRAM_COUNTER, 0);
        for (register, source) in &self.changed {
            let value = match source {
                Source::Is(term) => term.value(registers, snapshot, Some(cfa)),
                Source::SavedAt(term) => match term.value(registers, snapshot, Some(cfa))? {
                    // In an epilogue the register has been popped, and the table does not say so.
                    slot if slot < snapshot.registers.sp() => Some(registers.get(*register)),
                    slot if *register == self.return_address && snapshot.read(slot).is_none() => {
                        return self.frame_record(registers, slot).map(|frame| Step::Chain { frame });
                    }
                    slot => snapshot.read(slot),
                },
                Source::Unknown => None,
            };
            caller.set(*register, value.unwrap_or(0));
        }
        caller.set(PROGRAM_COUNTER, caller.get(self.return_address));
        Some(Step::Caller { registers: caller, was_interrupted: self.is_signal_frame })
    }

    /// The frame pointer, if it points at the record that holds the return address.
    fn frame_record(&self, registers: &Registers, return_slot: u64) -> Option<u64> {
        let keeps_one = LINK.is_some() || matches!(self.cfa, Term::Register(FRAME_POINTER, _));
        (keeps_one && registers.fp().wrapping_add(8) == return_slot).then(|| registers.fp())
    }
}

impl Term {
    fn value(&self, registers: &Registers, snapshot: &Snapshot<'_>, cfa: Option<u64>) -> Option<u64> {
        let code = match self {
            Self::Register(number, offset) => return registers.get(*number).checked_add_signed(*offset),
            Self::Cfa(offset) => return cfa?.checked_add_signed(*offset),
            Self::Expression(code) => Slice::new(code, LittleEndian),
        };
        let mut evaluation =
            Expression(code).evaluation(Encoding { address_size: 8, format: Format::Dwarf32, version: 4 });
        evaluation.set_max_iterations(LONGEST_EXPRESSION as u32);
        if let Some(cfa) = cfa {
            evaluation.set_initial_value(cfa);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(registers.get(register.0)))
                }
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(snapshot.read(address)?))
                }
                _ => return None,
            };
        }
    }
}
