//! What a line of Python or JavaScript adds to.

const ADDING: &[&str] = &[
    ".add(",
    ".addEventListener(",
    ".addListener(",
    ".append(",
    ".appendleft(",
    ".extend(",
    ".insert(",
    ".on(",
    ".once(",
    ".push(",
    ".set(",
    ".setdefault(",
    ".unshift(",
    ".update(",
];

/// The container, as the line spells it.
pub(super) fn added_to(line: &str) -> Option<&str> {
    let code = line.split("# ").next()?.split("// ").next()?.trim();
    let assigned = code.find("] =").filter(|_| !code.contains("] ==")).and_then(|_| code.find('['));
    let before = &code[..ADDING.iter().filter_map(|call| code.find(call)).min().or(assigned)?];
    let is_in_name = |it: char| it.is_alphanumeric() || "_.$#".contains(it);
    let expression = before.split('[').next()?.trim_end_matches('?').rsplit(|it| !is_in_name(it)).next()?;
    Some(expression).filter(|expression| !expression.is_empty() && !expression.starts_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_names_what_it_adds_to() {
        for (line, expected) in [
            ("  self.seen[key] = row", Some("self.seen")),
            ("if x: CACHE.setdefault(k, v)", Some("CACHE")),
            ("by_user[id].append(e)", Some("by_user")),
            ("a[0] == b  # c.add(", None),
            ("signal?.addEventListener('abort', stop);", Some("signal")),
            ("this.#queue.push(job); // later", Some("this.#queue")),
            ("const [first] = rows; // seen.add(", None),
        ] {
            assert_eq!(added_to(line), expected, "{line}");
        }
    }
}
