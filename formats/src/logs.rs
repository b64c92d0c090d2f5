//! A dump of Go's or the JVM's inside a log, which puts something before each line, or each line into JSON.

/// Only the start of a line is searched for a mark.
const LONGEST_PREFIX: usize = 400;

/// Where a dump's first line begins within a line.
fn start_of_dump(line: &str) -> Option<usize> {
    let of_go = || {
        let (start, _) = line
            .match_indices("goroutine ")
            .find(|(start, mark)| line[start + mark.len()..].starts_with(|it: char| it.is_ascii_digit()))?;
        line[start..].split_once(" [").is_some_and(|(_, rest)| rest.contains("]:")).then_some(start)
    };
    line.find("Full thread dump ").or_else(of_go)
}

/// The text with each line as the program wrote it. `None` if it holds no dump, or holds one as it is.
pub(crate) fn dump_in(text: &str) -> Option<String> {
    (text.contains("Full thread dump ") || text.contains("goroutine ")).then_some(())?;
    let (line, start) = text.lines().find_map(|line| Some((line, start_of_dump(line)?)))?;
    let prefix = Some(&line[..start]).filter(|prefix| !prefix.trim().is_empty())?;
    if line.trim_start().starts_with('{') {
        // A profile in JSON can name a thread so, and is longer.
        return (line.len() < 1 << 20)
            .then(|| text.lines().flat_map(strings_of).collect::<String>())
            .filter(|it| it.lines().any(|line| start_of_dump(line) == Some(0)));
    }
    // Times differ in their digits, so a prefix goes by its number of words.
    let words = Some(prefix)
        .filter(|it| it.len() <= LONGEST_PREFIX && it.ends_with([' ', '\t']))?
        .split_whitespace()
        .count();
    // A logger puts its own before the first line alone.
    let next = text[line.as_ptr().addr() - text.as_ptr().addr()..].lines().nth(1).unwrap_or_default();
    let has_one =
        |line: &str| line.split_whitespace().next().map(shape) == prefix.split_whitespace().next().map(shape);
    if !has_one(next) {
        return Some(
            text.lines()
                .flat_map(|line| {
                    start_of_dump(line)
                        .map_or(["", "", line, "\n"], |at| [&line[..at], "\n", &line[at..], "\n"])
                })
                .collect(),
        );
    }
    let written = text.lines().map(|line| match has_one(line) {
        true => (0..words)
            .fold(line, |rest, _| rest.trim_start().trim_start_matches(|it: char| !it.is_whitespace())),
        false => line,
    });
    // That is how syslog writes a tab.
    Some(written.flat_map(|line| [line.trim_start().trim_start_matches("#011"), "\n"]).collect())
}

/// A word's first few signs, without its digits and letters.
fn shape(word: &str) -> (bool, String) {
    (word.starts_with(char::is_numeric), word.chars().filter(|it| !it.is_alphanumeric()).take(2).collect())
}

/// The texts of a line of JSON in which a message can be, each ending in a line break.
fn strings_of(line: &str) -> Vec<String> {
    let fields: serde_json::Map<String, serde_json::Value> =
        serde_json::from_str(&line[..line.floor_char_boundary(1 << 20)]).unwrap_or_default();
    let keys = [
        "log",
        "MESSAGE",
        "message",
        "msg",
        "textPayload",
        "panic",
        "error",
        "stack",
        "stacktrace",
        "stack_trace",
    ];
    keys.iter()
        .filter_map(|key| Some(format!("{}\n", fields.get(*key)?.as_str()?.trim_end_matches('\n'))))
        .collect()
}
