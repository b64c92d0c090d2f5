//! The lines that calls are made from. A V8 profile has none, so they are read from live stacks.

use std::collections::{BTreeMap, HashMap};

use monitor_formats::v8::{CallFrame, path_of_url};
use monitor_model::Frame;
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
            site.getFunctionName() ?? '', site.getFileName() ?? site.getScriptNameOrSourceURL?.() ?? '',
            site.getLineNumber() ?? 0, site.getColumnNumber() ?? 0,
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

/// The same for one that uses the debugger's own helpers, such as `require`.
pub(super) fn console_evaluation(expression: &str) -> Value {
    let mut parameters = evaluation(expression);
    parameters["includeCommandLineAPI"] = true.into();
    parameters
}

pub(super) fn read_stack() -> Value {
    evaluation(READ_STACK)
}

/// The reply to a `Runtime.evaluate`.
#[derive(Deserialize)]
pub(crate) struct Evaluated<T> {
    pub(crate) result: Returned<T>,
}

#[derive(Deserialize)]
pub(crate) struct Returned<T> {
    pub(crate) value: T,
}

/// Name, script, line and column, then the line and column where the function starts. All count from 1.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct LiveFrame(String, String, u32, u32, u32, u32);

impl LiveFrame {
    pub(super) fn url(&self) -> &str {
        &self.1
    }
}

/// A function: its script, and the line and column at which it is declared.
type Function = (String, u32, u32);

fn function_of(frame: &CallFrame) -> Option<Function> {
    Some((path_of_url(&frame.url).into_owned(), frame.line?, frame.column.unwrap_or(0)))
        .filter(|_| !frame.url.is_empty())
}

/// A live stack in the profile's terms, outermost frame first. A built-in has no script.
pub(super) type Located = Vec<(CallFrame, Position)>;

pub(super) fn locate<'a>(
    profiled: impl Iterator<Item = &'a CallFrame>,
    stacks: &[Vec<LiveFrame>],
    mapped: bool,
) -> Vec<Located> {
    let functions: BTreeMap<Function, &CallFrame> =
        profiled.filter_map(|frame| Some((function_of(frame)?, frame))).collect();
    let identify = |live: &LiveFrame| {
        let LiveFrame(name, url, line, column, start_line, start_column) = live;
        let start = Some((*start_line, start_column.saturating_sub(1))).filter(|_| *start_line > 0);
        let only_inlined = || CallFrame {
            function: if name.is_empty() { Frame::ANONYMOUS.into() } else { name.clone() },
            url: url.clone(),
            script_id: String::new(),
            line: start.map(|(line, _)| line),
            column: start.map(|(_, column)| column),
        };
        let function = profiled_as(&functions, live, start).map_or_else(only_inlined, CallFrame::clone);
        (function, Position { line: *line, column: column.checked_sub(1), is_original: mapped })
    };
    // Deno gives monitor's own expression no script, as it does a built-in; but a built-in has no line.
    let is_targets = |frame: &&LiveFrame| frame.1 != OWN_SCRIPT && (frame.2 == 0 || !frame.1.is_empty());
    stacks.iter().map(|stack| stack.iter().rev().filter(is_targets).map(identify).collect()).collect()
}

/// The profile's function for a live frame, which starts at `start` where the runtime says so.
fn profiled_as<'a>(
    functions: &BTreeMap<Function, &'a CallFrame>,
    live: &LiveFrame,
    start: Option<(u32, u32)>,
) -> Option<&'a CallFrame> {
    let LiveFrame(name, url, line, column, ..) = live;
    let (script, (from_line, from_column)) = (path_of_url(url).into_owned(), start.unwrap_or_default());
    let later =
        functions.range((script.clone(), from_line, from_column)..).take_while(|(next, _)| next.0 == script);
    let mut before_position =
        later.filter(|((_, at_line, at_column), _)| (at_line, at_column) < (line, column));
    let (_, function) = match start {
        // A stack gives a function's first word, and a profile its parameter list, which is the next one after.
        Some(_) => before_position.next().filter(|(next, _)| next.1 <= from_line + 1)?,
        None => before_position
            .filter(|(_, frame)| {
                frame.function == *name || (name.is_empty() && frame.function == Frame::ANONYMOUS)
            })
            .last()?,
    };
    Some(function)
}

/// Where each function was seen to be, by what it was calling. `None` is itself, or a built-in.
#[derive(Debug, Default)]
pub(super) struct CallSites(HashMap<(Function, Option<Function>), Vec<Position>>);

impl CallSites {
    pub(super) fn new(stacks: &[Located]) -> Self {
        let mut sites = Self::default();
        for stack in stacks {
            for (depth, (frame, position)) in stack.iter().enumerate() {
                let callee = stack.get(depth + 1).and_then(|(callee, _)| function_of(callee));
                if let Some(function) = function_of(frame) {
                    sites.0.entry((function, callee)).or_default().push(*position);
                }
            }
        }
        sites.0.values_mut().for_each(|positions| positions.sort_unstable());
        sites
    }

    /// Every position at which `caller` was seen calling `callee`, in order, as often as it was seen.
    pub(super) fn of(&self, caller: &CallFrame, callee: Option<&CallFrame>) -> &[Position] {
        let seen = |callee| self.0.get(&(function_of(caller)?, callee));
        seen(callee.and_then(function_of)).map_or(&[], Vec::as_slice)
    }
}
