//! A Java frame, as it follows `at`.
//!
//! ```text
//! search.Search.rank(Search.java:31)
//! java.lang.Thread.sleep(java.base@17.0.15/Native Method)
//! java.base@21/java.lang.Thread.run(Thread.java:1583)
//! search.Search$$Lambda$1/0x00007f89c8000a08.run(Unknown Source)
//! ```

use monitor_model::Frame;

use crate::names;

/// A Java frame, from the text that follows `at` in a thread dump.
pub fn parse(text: &str) -> Frame {
    let (name, source) = text.strip_suffix(')').and_then(|text| text.rsplit_once('(')).unwrap_or((text, ""));
    let (class, method) = name.rsplit_once('.').unwrap_or(("", name));
    let class = without_address(class);
    let (prefix, class) = class.rsplit_once('/').unwrap_or(("", class));
    let (module, source) = source.rsplit_once('/').unwrap_or((prefix, source));
    let module = module.rsplit('/').next().and_then(|module| module.split('@').next());

    let (file, line) = names::split_location(source).unwrap_or((source, None));
    let file = file.contains('.').then(|| match class.rsplit_once('.') {
        Some((package, _)) => format!("{}/{file}", package.replace('.', "/")),
        None => file.to_owned(),
    });
    Frame {
        function: names::function(format!("{class}.{method}").trim_start_matches('.')),
        file: file.as_deref().and_then(names::verbatim),
        line,
        declared_line: None,
        module: module.and_then(names::verbatim),
    }
}

/// A lambda's class is numbered anew in each run.
fn without_address(class: &str) -> &str {
    let is_address = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    let class =
        class.rsplit_once('/').filter(|(_, address)| is_address(address)).map_or(class, |(class, _)| class);
    class.rsplit_once('$').filter(|(name, _)| name.ends_with("$$Lambda")).map_or(class, |(name, _)| name)
}
