//! Which places in an answer came from a tool.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{Call, Outcome};

const FILE: &str = r"[\w@./+-]*\w\.[A-Za-z]\w{0,5}";

/// `views.py:41`, `views.py#L41`, "`views.py`, line 41" and "line 41 of views.py".
static PLACE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let after = format!(r"(?<file>{FILE})[`*\x22']*(?::|#L|,? \(?(?:at |on )?[Ll]ines? )[`*]*(?<line>\d+)");
    let before = format!(r"\b[Ll]ines? [`*]*(?<early>\d+)[`*]* (?:of|in) [`*\x22']*(?<late>{FILE})");
    Regex::new(&format!("{after}|{before}")).ok()
});

fn places_in(text: &str) -> impl Iterator<Item = (&str, u64)> {
    PLACE.iter().flat_map(move |pattern| pattern.captures_iter(text)).filter_map(|found| {
        let (file, line) =
            found.name("file").zip(found.name("line")).or(found.name("late").zip(found.name("early")))?;
        Some((file.as_str(), line.as_str().parse().ok()?))
    })
}

/// `file` is that of the object around `value`, as of a source line's hot spot.
fn collect<'a>(value: &'a Value, file: Option<&'a str>, known: &mut HashSet<(&'a str, u64)>) {
    match value {
        Value::String(text) => known.extend(places_in(text)),
        Value::Array(items) => items.iter().for_each(|item| collect(item, file, known)),
        Value::Object(fields) => {
            let own = value["file"].as_str().or(value["finding"]["culprit"]["file"].as_str());
            let lines =
                ["line", "start_line", "end_line"].into_iter().filter_map(|name| value[name].as_u64());
            known.extend(lines.filter_map(|line| Some((own.or(file)?, line))));
            fields.iter().for_each(|(name, field)| collect(field, own.filter(|_| name == "source"), known));
        }
        _ => {}
    }
}

/// Each `file:line` of `answer` that no call returned. An error does not count: it may only repeat an argument.
pub(crate) fn ungrounded<'a>(answer: &str, calls: impl Iterator<Item = &'a Call>) -> Vec<String> {
    let (mut known, mut unknown) = (HashSet::new(), Vec::new());
    calls
        .filter(|call| call.outcome == Outcome::Done)
        .for_each(|call| collect(&call.result, None, &mut known));
    for (file, line) in places_in(answer) {
        let cited = Path::new(file.trim_start_matches("./"));
        let is_it = |(other, at): &(&str, u64)| {
            *at == line && (Path::new(other).ends_with(cited) || cited.ends_with(other))
        };
        let place = format!("{file}:{line}");
        if !known.iter().any(is_it) && !unknown.contains(&place) {
            unknown.push(place);
        }
    }
    unknown
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_place_counts_only_if_a_tool_gave_that_file_with_that_line() {
        let call =
            |outcome, result| Call { tool: String::new(), arguments: Default::default(), outcome, result };
        let finding =
            json!({"culprit": {"file": "orders/views.py", "line": 23}, "summary": "for db.internal:5432"});
        let calls = [
            call(Outcome::Done, json!({"finding": finding, "source": [{"line": 24, "text": "pass"}]})),
            call(Outcome::Failed, json!({"message": "no such file: made.py:1"})),
        ];
        for (answer, expected) in [
            ("See views.py:23, `/srv/orders/views.py`, line 24, and db.internal:5432 or 10.0.0.1:80.", ""),
            ("See **views.py:25** and views.py#L25.", "views.py:25"),
            ("Line 23 of `cart/views.py`, and reviews.py (line 23).", "cart/views.py:23 reviews.py:23"),
            ("made.py:1", "made.py:1"),
        ] {
            assert_eq!(ungrounded(answer, calls.iter()).join(" "), expected, "{answer}");
        }
    }
}
