//! Gives time back to the functions that V8's optimiser inlined.
//!
//! A profile often charges an inlined function's time to its caller: on the line of the call, or even on a
//! line number that is the callee's. Live stacks always show inlined frames, so they can tell where it belongs.

use monitor_model::Frame;

/// Fewer live stacks than this prove nothing.
const ENOUGH: usize = 3;

/// Live stacks, outermost frame first.
#[derive(Debug, Default)]
pub(super) struct LiveStacks(Vec<Vec<Frame>>);

fn same_function(one: &Frame, other: &Frame) -> bool {
    (&one.file, one.declared_line, &one.function) == (&other.file, other.declared_line, &other.function)
}

impl LiveStacks {
    pub(super) fn new(stacks: Vec<Vec<Frame>>) -> Self {
        Self(stacks)
    }

    /// The stacks, from its own frame inward, among which the time that a profile gives to `ticked` belongs.
    /// Empty when nothing speaks against the profile.
    pub(super) fn under(&self, ticked: &Frame) -> Vec<&[Frame]> {
        let from_function =
            |stack: &'_ Vec<Frame>| stack.iter().rposition(|frame| same_function(frame, ticked));
        let through: Vec<&[Frame]> =
            self.0.iter().filter_map(|stack| Some(&stack[from_function(stack)?..])).collect();
        let matching = |test: &dyn Fn(&[Frame]) -> bool| {
            through.iter().copied().filter(|stack| test(stack)).collect::<Vec<_>>()
        };
        let mut found = matching(&|stack| stack[0].line == ticked.line);
        if found.is_empty() {
            found = matching(&|stack| stack[1..].iter().any(|inner| inner.line == ticked.line));
        }
        if found.is_empty() && ticked.line.is_none_or(|line| Some(line) == ticked.declared_line) {
            found = through;
        }
        let in_function_itself = found.iter().filter(|stack| stack.len() == 1).count();
        if found.len() < ENOUGH || in_function_itself * 5 > found.len() {
            return Vec::new();
        }
        found.sort_by_key(|stack| {
            stack.iter().map(|frame| (frame.file.clone(), frame.line)).collect::<Vec<_>>()
        });
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(name: &str, declared: u32, line: u32) -> Frame {
        Frame { declared_line: Some(declared), ..Frame::named(name).at(name, line) }
    }

    fn innermost(seen: Vec<Frame>, ticked: &Frame) -> Option<String> {
        let stacks = LiveStacks::new(vec![seen; ENOUGH]);
        stacks.under(ticked).first().and_then(|stack| Some(stack.last()?.function.to_string()))
    }

    #[test]
    fn time_on_a_calls_line_or_on_the_callees_line_goes_to_the_callee() {
        let seen = || vec![frame("outer", 7, 10), frame("inner", 2, 4)];
        for line in [10, 4, 7] {
            assert_eq!(innermost(seen(), &frame("outer", 7, line)).as_deref(), Some("inner"));
        }
    }

    #[test]
    fn a_built_in_that_is_followed_by_a_call_keeps_its_time() {
        assert_eq!(innermost(vec![frame("outer", 7, 10), frame("inner", 2, 4)], &frame("outer", 7, 9)), None);
    }
}
