//! The locks that a thread takes and holds, as its source names them. A `Lock` has neither a name nor an owner.

const LONGEST_EXPRESSION: usize = 60;

fn code_of(line: &str) -> &str {
    line.split('#').next().unwrap_or(line).trim()
}

fn entered(line: &str) -> Option<&str> {
    code_of(line).strip_prefix("with ")?.split(':').next()
}

/// The lock that a thread takes which sleeps on a futex at `line`. `is_lock` if the futex is proven to be a lock's.
pub(crate) fn taken_at(line: &str, is_lock: bool) -> Option<String> {
    let acquired =
        code_of(line).split_once(".acquire(").and_then(|(before, _)| before.rsplit([' ', '=', '(']).next());
    // A call in a `with` can wait for anything.
    let expression = acquired.or(entered(line).filter(|expression| is_lock || !expression.contains('(')))?;
    (!expression.is_empty()).then(|| monitor_model::mask_and_clip(expression, LONGEST_EXPRESSION))
}

/// Whether the last of `lines` takes a lock that is to be given back, or while it holds another. Any other may be a
/// semaphore that counts jobs.
pub(super) fn is_exclusive(lines: &[&str]) -> bool {
    let in_function = lines.iter().rev().take_while(|line| !code_of(line).contains("def "));
    lines.last().is_some_and(|line| entered(line).is_some())
        || !held_around(lines).is_empty()
        || in_function.skip(1).any(|line| code_of(line).contains(".acquire("))
}

/// What a task waits for that wants a lock.
pub(super) fn described(lock: Option<&str>) -> String {
    lock.map_or("a lock".into(), |lock| format!("the lock `{}`", monitor_model::printable(lock)))
}

/// Whether a thread that sleeps at `line` in code that is not Python's takes from a queue.
pub(super) fn takes_from_queue(line: &str) -> bool {
    code_of(line).contains(".get")
}

/// What the `with` blocks around the last of `lines` have entered, within its function.
pub(super) fn held_around(lines: &[&str]) -> Vec<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (mut held, mut depth) = (Vec::new(), lines.last().map_or(0, |line| indent(line)));
    for line in lines.iter().rev().filter(|line| !code_of(line).is_empty()) {
        if indent(line) < depth {
            depth = indent(line);
            held.extend(
                entered(line).into_iter().flat_map(|all| all.split(',')).map(|it| it.trim().to_owned()),
            );
            if ["def ", "async def "].iter().any(|start| code_of(line).starts_with(start)) {
                break;
            }
        }
    }
    held
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_names_the_lock_that_it_takes() {
        assert_eq!(taken_at("  with self.audit:  # .get()", false).unwrap(), "self.audit");
        assert_eq!(taken_at("ok = self.locks[i].acquire(True)", false).unwrap(), "self.locks[i]");
        assert_eq!(taken_at("with locks.get(key):", true).unwrap(), "locks.get(key)");
        assert_eq!(
            [taken_at("with jobs.get() as job:", false), taken_at("server.run()", false)],
            [None, None]
        );
    }

    #[test]
    fn only_the_blocks_around_a_line_are_held() {
        let source = "with outer:\n  def f():\n    with done:\n      pass\n    with a, b:\n\n      if x:\n        with c:";
        assert_eq!(held_around(&source.lines().collect::<Vec<_>>()), ["a", "b"]);
    }
}
