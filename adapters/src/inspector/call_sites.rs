//! The lines that calls are made from. A V8 profile has none, so they are read from live stacks.

use std::collections::{BTreeSet, HashMap};

use monitor_formats::v8::{CallFrame, path_of_url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Position;

/// The name under which monitor's own expressions show in a profile.
pub(super) const OWN_SCRIPT: &str = "monitor:expression";

/// Runs on top of whatever was interrupted, and puts back the two settings that it borrows.
const READ_STACK: &str = "(() => {
    const { stackTraceLimit, prepareStackTrace } = Error;
    try {
        Error.stackTraceLimit = 400;
        Error.prepareStackTrace = (_, sites) => sites.map((site) => [
            site.getFileName() ?? '', site.getLineNumber() ?? 0, site.getColumnNumber() ?? 0,
            site.getEnclosingLineNumber?.() ?? 0, site.getEnclosingColumnNumber?.() ?? 0]);
        return new Error().stack;
    } finally {
        Error.stackTraceLimit = stackTraceLimit;
        Error.prepareStackTrace = prepareStackTrace;
    }
})()";

/// The parameters of a `Runtime.evaluate` of one of monitor's fixed expressions.
pub(super) fn evaluation(expression: &str) -> Value {
    json!({"expression": format!("{expression}\n//# sourceURL={OWN_SCRIPT}"), "returnByValue": true, "silent": true})
}

pub(super) fn read_stack() -> Value {
    evaluation(READ_STACK)
}

/// The reply to a `Runtime.evaluate`.
#[derive(Deserialize)]
pub(super) struct Evaluated<T> {
    pub(super) result: Returned<T>,
}

#[derive(Deserialize)]
pub(super) struct Returned<T> {
    pub(super) value: T,
}

/// Script, line and column, then the line and column where the function starts. All count from 1.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct LiveFrame(String, u32, u32, u32, u32);

/// A function: its script, and the line and column at which the profile declares it.
type Function = (String, u32, u32);

fn function_of(frame: &CallFrame) -> Option<Function> {
    Some((path_of_url(&frame.url).into_owned(), frame.line?, frame.column.unwrap_or(0)))
        .filter(|_| !frame.url.is_empty())
}

/// Where each function was seen to be, by what it was calling. `None` is itself, or a built-in.
#[derive(Debug, Default)]
pub(super) struct CallSites(HashMap<(Function, Option<Function>), Vec<Position>>);

impl CallSites {
    pub(super) fn new<'a>(
        profiled: impl Iterator<Item = &'a CallFrame>,
        stacks: &[Vec<LiveFrame>],
        mapped: bool,
    ) -> Self {
        let functions: BTreeSet<Function> = profiled.filter_map(function_of).collect();
        // A stack gives a function's first word, and a profile its parameter list, which is the next one after.
        let identify = |LiveFrame(url, _, _, line, column): &LiveFrame| {
            let start = (path_of_url(url).into_owned(), *line, column.saturating_sub(1));
            let next =
                functions.range(&start..).next().filter(|next| next.0 == start.0 && next.1 <= start.1 + 1);
            next.cloned().unwrap_or(start)
        };
        let mut sites = Self::default();
        for stack in stacks {
            let mut callee = None;
            for frame in stack.iter().filter(|frame| frame.3 > 0) {
                let function =
                    Some(identify(frame)).filter(|(script, ..)| !script.is_empty() && script != OWN_SCRIPT);
                if let Some(function) = &function {
                    let position =
                        Position { line: frame.1, column: frame.2.checked_sub(1), is_original: mapped };
                    sites.0.entry((function.clone(), callee)).or_default().push(position);
                }
                callee = function;
            }
        }
        sites.0.values_mut().for_each(|positions| positions.sort_unstable());
        sites
    }

    /// Every position at which `caller` was seen calling `callee`, in order, as often as it was seen.
    pub(super) fn of(&self, caller: &CallFrame, callee: Option<&CallFrame>) -> &[Position] {
        let key = function_of(caller).map(|caller| (caller, callee.and_then(function_of)));
        key.and_then(|key| self.0.get(&key)).map_or(&[], Vec::as_slice)
    }
}
