//! Which places in an answer came from a tool.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{Call, Outcome};

const FILE: &str = r"[\w@./+-]*(?:\w\.[A-Za-z]\w{0,9}|\w/[\w@+-]*[A-Za-z]|[A-Z][a-z]+file)";

/// `views.py:41`, `views.py#L41-43`, "`views.py`, line 41", "views.py (in show, line 41)" and "line 41 of views.py".
static PLACE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let between = r"[`*\x22']*(?::|#L|,? (?:\((?:[\w `]{1,40}, )?)?(?:at |on )?[Ll]ines? )[`*]*";
    let after = format!(r"(?<file>{FILE}){between}(?<line>\d+)(?:[-–]L?(?<last>\d+))?");
    let before = format!(r"\b[Ll]ines? [`*]*(?<early>\d+)[`*]* (?:of|in) [`*\x22']*(?<late>{FILE})");
    Regex::new(&format!("{after}|{before}")).ok()
});

fn places_in(text: &str) -> impl Iterator<Item = (&str, u64)> {
    PLACE.iter().flat_map(move |pattern| pattern.captures_iter(text)).flat_map(|found| {
        let file = found.name("file").or(found.name("late"));
        let lines = ["line", "last", "early"].map(|name| found.name(name));
        lines.into_iter().filter_map(move |line| Some((file?.as_str(), line?.as_str().parse().ok()?)))
    })
}

/// The lines of a report's listing, which is of the first place that the report names.
fn listed_in(report: &str) -> impl Iterator<Item = (&str, u64)> {
    let file = places_in(report).next().map(|(file, _)| file);
    report
        .lines()
        .filter_map(move |row| Some((file?, row.split_once(" │")?.0.rsplit(' ').next()?.parse().ok()?)))
}

/// `file` is that of the object around `value`, as of a source line's hot spot.
fn collect<'a>(value: &'a Value, file: Option<&'a str>, known: &mut HashSet<(&'a str, u64)>) {
    match value {
        Value::String(text) => known.extend(places_in(text).chain(listed_in(text))),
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

/// Each `file:line` of `answer` that no call returned. An error does not count, nor an argument that came back.
pub(crate) fn ungrounded<'a>(answer: &str, calls: impl Iterator<Item = &'a Call>) -> Vec<String> {
    let (mut known, mut unknown) = (HashSet::new(), Vec::new());
    for call in calls.filter(|call| call.outcome == Outcome::Done) {
        let (mut returned, mut given) = (HashSet::new(), HashSet::new());
        collect(&call.result, None, &mut returned);
        call.arguments.values().for_each(|argument| collect(argument, None, &mut given));
        known.extend(returned.difference(&given).copied());
    }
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
            call(Outcome::Done, json!({"markdown": "# `spin.py:5`\n      4 │ while 1:\n▶ 99%  5 │ pass"})),
            Call {
                arguments: [("filter".into(), json!("echo.py:7"))].into_iter().collect(),
                ..call(Outcome::Done, json!(["echo.py:7"]))
            },
        ];
        for (answer, expected) in [
            ("See views.py:23, `/srv/orders/views.py`, line 24, and db.internal:5432 or 10.0.0.1:80.", ""),
            ("See **views.py:25** and views.py#L25.", "views.py:25"),
            ("Line 23 of `cart/views.py`, and reviews.py (line 23).", "cart/views.py:23 reviews.py:23"),
            ("made.py:1 and echo.py:7", "made.py:1 echo.py:7"),
            ("spin.py:4-5, spin.py:5-900, app.properties:4", "spin.py:900 app.properties:4"),
            ("other.py (function f, line 8), bin/run:9, Makefile:2", "other.py:8 bin/run:9 Makefile:2"),
        ] {
            assert_eq!(ungrounded(answer, calls.iter()).join(" "), expected, "{answer}");
        }
    }
}
