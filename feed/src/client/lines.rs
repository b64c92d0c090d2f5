//! The commands' lines. Whatever a publisher or a server wrote stays text on one line.

use std::io::Write;

use serde_json::Value;

use crate::Error;

const MAX_DATA_CHARS: usize = 400;

/// Writes a line and flushes it, with whatever could break the line or steer a terminal as a JSON escape.
pub(super) fn write_line(out: &mut dyn Write, line: &str) -> Result<(), Error> {
    out.write_all((escaped(line) + "\n").as_bytes()).and_then(|()| out.flush()).map_err(Error::Output)
}

pub(super) fn observation_line(label: &str, event: &Value) -> String {
    let [seq, kind, subject, tier, origin, actor] =
        ["id", "type", "subject", "tier", "origin", "actor"].map(|name| field(&event[name]));
    format!(
        "{label} seq={seq} type={kind} subject={subject} tier={tier} origin={origin} actor={actor} \
         redelivered={} data={}",
        event["redelivered"] == true,
        data(&event["data"]),
    )
}

/// Bare, unless it could pass for another field or for none: then as a JSON string whose spaces are escaped.
fn field(value: &Value) -> String {
    let is_plain = |text: &str| {
        !(matches!(text, "" | "-")
            || text.starts_with('"')
            || text.contains(is_unsafe)
            || (text.contains(char::is_whitespace) && text.contains('=')))
    };
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) if is_plain(text) => text.clone(),
        other => escaped_where(&other.to_string(), char::is_whitespace),
    }
}

/// The publisher's keys come first, so that a cut takes the provenance and the tags.
fn data(data: &Value) -> String {
    let json = escaped(&match data {
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| (*key == "provenance", *key == "tags"));
            let fields = fields.iter().map(|(key, value)| format!("{}:{value}", Value::from(key.as_str())));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    });
    if json.chars().count() <= MAX_DATA_CHARS {
        return json;
    }
    json.chars().take(MAX_DATA_CHARS - 3).chain("...".chars()).collect()
}

/// Controls, Unicode's own line breaks, and the marks that reorder text.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escaped(text: &str) -> String {
    escaped_where(text, is_unsafe)
}

fn escaped_where(text: &str, needs_escape: fn(char) -> bool) -> String {
    let mut result = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            result += &format!("\\u{:04x}", u32::from(c));
        } else {
            result.push(c);
        }
    }
    result
}
