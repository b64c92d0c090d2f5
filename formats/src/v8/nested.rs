//! Flattens a tree of nested nodes without recursion, as it is as deep as the program's stack.
//!
//! ```text
//! {"callFrame":{"functionName":"(root)",…},"selfSize":0,"id":1,"children":[{…}]}
//! {"functionName":"(root)","url":"","lineNumber":0,"hitCount":0,"id":1,"children":[{…}]}
//! ```

use serde::de::{DeserializeOwned, Error, IgnoredAny};

use super::node::{Linked, RawNode};
use crate::DecodeError;
use crate::json::Object;

/// The nodes under `head`, parents first.
pub(super) fn flatten(profile: &Object, format: &'static str) -> Result<Vec<Linked>, DecodeError> {
    let head = profile.raw("head").ok_or_else(|| DecodeError::damaged(format, "it has no call tree"))?;
    walk(head).map_err(|error| DecodeError::damaged(format, format_args!("a node of `head` has {error}")))
}

/// `rest` is known to be well-formed, so only the nesting of `children` is followed here.
fn walk(mut rest: &str) -> serde_json::Result<Vec<Linked>> {
    let mut nodes: Vec<Linked> = Vec::new();
    let mut open: Vec<usize> = Vec::new();
    while let Some(next) = rest.bytes().next() {
        match (next, open.last().copied()) {
            (b'{', parent) => {
                open.push(nodes.len());
                nodes.push((parent, RawNode::default()));
            }
            (b'}', _) => drop(open.pop()),
            (b'"', Some(index)) => {
                read_member(&mut rest, &mut nodes[index].1)?;
                continue;
            }
            (b']' | b',' | b' ' | b'\t' | b'\r' | b'\n', _) => {}
            _ => return Err(Error::custom("a value where an object belongs")),
        }
        rest = &rest[1..];
    }
    Ok(nodes)
}

fn read_member(rest: &mut &str, node: &mut RawNode) -> serde_json::Result<()> {
    let key: String = value(rest)?;
    *rest = rest
        .trim_start()
        .strip_prefix(':')
        .map(str::trim_start)
        .ok_or_else(|| serde_json::Error::custom("text among its children"))?;
    read_value(&key, rest, node).map_err(|error| {
        // The position counts from the value, not from the start of the file.
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        Error::custom(format_args!("a bad `{key}`: {cause}"))
    })
}

fn read_value(key: &str, rest: &mut &str, node: &mut RawNode) -> serde_json::Result<()> {
    match key {
        "children" if rest.starts_with('[') => *rest = &rest[1..],
        "id" => node.id = value(rest)?,
        "callFrame" => node.call_frame = value(rest)?,
        "hitCount" | "selfSize" => node.weight = value(rest)?,
        "positionTicks" | "lineTicks" => node.position_ticks = value(rest)?,
        "functionName" => node.call_frame.function_name = value(rest)?,
        "url" => node.call_frame.url = value(rest)?,
        "scriptId" => node.call_frame.script_id = value(rest)?,
        "lineNumber" => node.call_frame.line_number = value(rest)?,
        "columnNumber" => node.call_frame.column_number = value(rest)?,
        _ => _ = value::<IgnoredAny>(rest)?,
    }
    Ok(())
}

fn value<T: DeserializeOwned>(rest: &mut &str) -> serde_json::Result<T> {
    let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
    let value = stream.next().unwrap_or_else(|| Err(Error::custom("no value")))?;
    *rest = &rest[stream.byte_offset()..];
    Ok(value)
}
