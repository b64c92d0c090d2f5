//! The report of macOS's `sample`: a tree for each thread, whose counts include the callees'.
//!
//! ```text
//! Call graph:
//!     90 Thread_1   DispatchQueue_1: com.apple.main-thread  (serial)
//!     + 90 main  (in shop) + 41  [0x10384b549]  main.c:12
//!     +   60 total  (in shop) + 0,19,...  [0x103a0db1e,0x103a0db31,...]  cart.c:7
//!     +   ! 5 ???  (in libz.dylib)  load address 0x10000 + 0x1f  [0x1001f]
//! ```

use monitor_model::{Frame, NodeId, Profile, ProfileBuilder, ProfileKind, Unit};

use crate::input::Input;
use crate::{DecodeError, Format, names};

const NAME: &str = "macos-sample";
const GRAPH: &str = "Call graph:";
const SUMMARIES: [&str; 3] = ["Total number in stack", "Sort by top of stack", "Binary Images:"];

pub(crate) const FORMAT: Format = Format { name: NAME, recognises, decode };

fn recognises(input: &Input) -> bool {
    input.text.trim_start().starts_with("Analysis of sampling ")
        || input.text.contains(GRAPH) && input.text.lines().any(|line| line.trim() == GRAPH)
}

/// A row whose callees are still being read.
struct Open {
    column: usize,
    stack: NodeId,
    /// Its count less those of its callees so far.
    own: u64,
}

fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let mut builder = ProfileBuilder::new(ProfileKind::Wall, Unit::Count);
    let mut open: Vec<Open> = Vec::new();
    let (mut in_graph, mut whole) = (false, false);
    for (index, line) in input.text.lines().enumerate() {
        if line.trim() == GRAPH {
            (in_graph, whole) = (true, false);
        } else if in_graph && SUMMARIES.iter().any(|title| line.trim_start().starts_with(title)) {
            close(&mut open, 0, &mut builder);
            (in_graph, whole) = (false, true);
        } else if in_graph && !line.trim().is_empty() {
            let bad_line = |expected| DecodeError::bad_line(NAME, input.text, index, expected);
            let (column, count, label) =
                parse_row(line).ok_or_else(|| bad_line("a row of the call graph"))?;
            close(&mut open, column, &mut builder);
            let stack = match open.last_mut() {
                Some(caller) => {
                    caller.own =
                        caller.own.checked_sub(count).ok_or_else(|| bad_line("within its caller's count"))?;
                    let frame = builder.frame(parse_frame(label));
                    builder.child(caller.stack, frame)
                }
                // The outermost rows are the threads.
                None => NodeId::ROOT,
            };
            open.push(Open { column, stack, own: count });
        }
    }
    if whole { Ok(builder.finish()) } else { Err(DecodeError::Cut { format: NAME }) }
}

fn close(open: &mut Vec<Open>, column: usize, builder: &mut ProfileBuilder) {
    while let Some(row) = open.pop_if(|row| row.column >= column) {
        builder.add(row.stack, row.own as f64, row.own);
    }
}

/// The column at which the count starts, the count, and what follows it.
fn parse_row(line: &str) -> Option<(usize, u64, &str)> {
    let row = line.trim_start_matches([' ', '\t', '+', '!', ':', '|']);
    let (count, label) = row.split_once(' ')?;
    Some((line.len() - row.len(), count.parse().ok()?, label.trim()))
}

fn parse_frame(label: &str) -> Frame {
    let (symbol, location) = match label.rsplit_once(" [0x") {
        Some((symbol, addresses)) => (symbol, addresses.split_once(']').map_or("", |(_, rest)| rest.trim())),
        None => (label, ""),
    };
    let (name, module) = match symbol.rsplit_once(" (in ") {
        Some((name, rest)) => (name.trim(), rest.rsplit_once(')').map_or(rest, |(module, _)| module)),
        None => (symbol.trim(), ""),
    };
    let (file, line) = names::split_location(location).unwrap_or_default();
    Frame {
        function: names::function(if name == "???" || name.starts_with("0x") {
            Frame::UNKNOWN
        } else {
            name
        }),
        // The compiler's own code is at `<compiler-generated>:0`.
        file: names::file(file).filter(|file| !file.ends_with('>')),
        line,
        declared_line: None,
        module: names::verbatim(module).filter(|module| &**module != "<unknown binary>"),
    }
}
