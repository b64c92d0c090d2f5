//! What a Python thread waits for, by the functions and the line that it is in.

use monitor_model::Frame;

const LONGEST_EXPRESSION: usize = 60;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Wait {
    /// For a lock, described.
    Lock(String),
    /// For another thread to finish something, described.
    Progress(&'static str),
    /// For the next job or connection.
    Work,
    /// For an event, a condition or the end of a thread.
    Signal,
    /// For something that healthy and stuck threads both wait for, or for nothing.
    Other,
}

/// The wait of a thread that is inside one of the standard library's waiting functions.
pub(super) fn in_library(outermost_first: &[Frame]) -> Option<Wait> {
    let mut wait = None;
    // Each caller that is known says more exactly what the wait is for: `wait`, under `Queue.put`.
    for frame in outermost_first.iter().rev() {
        let function = frame.function.rsplit('.').next().unwrap_or_default();
        wait = Some(match (library_module(frame), function, &wait) {
            (
                Some("threading"),
                "wait" | "wait_for" | "join" | "_wait_for_tstate_lock" | "_shutdown",
                None,
            ) => Wait::Signal,
            (Some("threading"), "__enter__" | "_acquire_restore", None) => {
                return Some(Wait::Lock("the lock of a Condition".into()));
            }
            (Some("threading"), "acquire", Some(_)) => return Some(Wait::Other),
            (Some("queue"), "put", Some(_)) => return Some(Wait::Progress("room in a full queue")),
            (Some("concurrent/futures/_base"), "result" | "exception", Some(_)) => {
                return Some(Wait::Progress("the result of a Future"));
            }
            (Some("queue"), "get", Some(_))
            | (Some("concurrent/futures/thread"), "_worker", None)
            | (Some("selectors"), "select", None)
            | (Some("socket"), "accept", None) => Wait::Work,
            _ => break,
        });
    }
    wait
}

/// `queue`, for `/usr/lib/python3.11/queue.py`.
fn library_module(frame: &Frame) -> Option<&str> {
    let (_, in_version) = frame.file.as_deref()?.rsplit_once("/python")?;
    let (version, path) = in_version.split_once('/')?;
    path.strip_suffix(".py").filter(|_| version.starts_with(|c: char| c.is_ascii_digit()))
}

/// The wait of a thread that sleeps on a futex at `line`. `is_lock` if the futex is proven to be a lock's.
pub(crate) fn at_line(line: &str, is_lock: bool) -> Wait {
    let line = line.split('#').next().unwrap_or(line).trim();
    let entered = line.strip_prefix("with ").and_then(|rest| rest.split(':').next());
    let acquired = line.split_once(".acquire(").and_then(|(before, _)| before.rsplit([' ', '=', '(']).next());
    // A call in a `with` can wait for anything.
    let expression = acquired.or(entered.filter(|expression| is_lock || !expression.contains('(')));
    match expression.filter(|expression| !expression.is_empty()) {
        Some(lock) => {
            Wait::Lock(format!("the lock `{}`", lock.chars().take(LONGEST_EXPRESSION).collect::<String>()))
        }
        None if is_lock => Wait::Lock("a lock".into()),
        None if line.contains(".get") => Wait::Work,
        None => Wait::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_names_the_lock_that_it_takes() {
        let lock = |name: &str| Wait::Lock(format!("the lock `{name}`"));
        assert_eq!(at_line("  with self.audit:  # .get()", false), lock("self.audit"));
        assert_eq!(at_line("ok = self.locks[i].acquire(True)", false), lock("self.locks[i]"));
        assert_eq!(at_line("with locks.get(key):", true), lock("locks.get(key)"));
        assert_eq!(at_line("with jobs.get() as job:", false), Wait::Work);
        assert_eq!(at_line("server.run()", false), Wait::Other);
    }

    #[test]
    fn a_users_module_is_not_taken_for_the_librarys() {
        let wait_in = |file: &str| in_library(&[Frame::named("Condition.wait").at(file, 1)]);
        assert_eq!(wait_in("/usr/lib/python3.11/threading.py"), Some(Wait::Signal));
        assert_eq!(wait_in("/srv/python-shop/threading.py"), None);
    }
}
