//! The terminal's side of `monitor ask`: the answer as it comes, and the cards.

use std::io::{self, IsTerminal, Write};

use monitor_ask::{Card, Front};
use monitor_model::{Window, printable};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush};
use serde_json::Value;

use crate::output;

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// What is read of one line. A question that is too long is refused well before.
const LONGEST_LINE: usize = 1 << 20;

pub(crate) struct Dialogue {
    shows_text: bool,
    /// Whether someone can see a card and answer it.
    has_user: bool,
    is_in_a_line: bool,
}

/// Text with its lines and tabs, and no other control character.
pub(crate) fn as_lines(text: &str) -> String {
    let line = |line: &str| printable(&line.trim_end_matches('\r').replace('\t', "    ")).into_owned();
    Vec::from_iter(text.split('\n').map(line)).join("\n")
}

impl Dialogue {
    pub(crate) fn new(shows_text: bool) -> Self {
        Self {
            shows_text,
            has_user: io::stdin().is_terminal() && io::stderr().is_terminal(),
            is_in_a_line: false,
        }
    }

    pub(crate) fn end_line(&mut self) {
        if self.is_in_a_line {
            self.text("\n");
        }
    }

    /// The next line of input, or `None` at its end or once `run` is cut. It reads no further than that line.
    pub(crate) fn read_line(&mut self, prompt: &str, run: &Window) -> Option<String> {
        if self.has_user {
            let _ = write!(io::stderr(), "{prompt}");
        }
        let (stdin, mut line, mut byte) = (io::stdin(), Vec::new(), [0]);
        while run.is_open() && line.len() < LONGEST_LINE {
            if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&TICK)).is_ok_and(|ready| ready > 0) {
                match rustix::io::read(&stdin, &mut byte) {
                    Ok(1) => line.extend(byte),
                    Err(rustix::io::Errno::INTR) => {}
                    _ => break,
                }
                if line.ends_with(b"\n") {
                    break;
                }
            }
        }
        (run.is_open() && !line.is_empty()).then(|| monitor_model::decode_text(&line).trim().into())
    }

    /// Asks until one of the two words, or its first letter, is typed. What was typed before does not count.
    fn choose(&mut self, [yes, no]: [&str; 2], run: &Window) -> bool {
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
        while let Some(typed) = self.read_line(&format!("{yes} or {no}? "), run) {
            let means = |word: &str| [word, &word[..1]].iter().any(|it| it.eq_ignore_ascii_case(&typed));
            if means(yes) || means(no) {
                return means(yes);
            }
        }
        false
    }
}

impl Front for Dialogue {
    fn disclose(&mut self, what: &str, run: &Window) -> bool {
        output::warn(what);
        !self.has_user || self.choose(["Send", "Quit"], run)
    }

    fn text(&mut self, piece: &str) {
        if self.shows_text {
            self.is_in_a_line = !piece.ends_with('\n');
            let _ = output::bytes(as_lines(piece).as_bytes());
        }
    }

    fn status(&mut self, what: &str) {
        self.end_line();
        output::warn(&format!("· {what}"));
    }

    fn approve(&mut self, card: &Card<'_>, run: &Window) -> bool {
        if !self.has_user {
            self.status(&format!(
                "{} is denied: there is no terminal to ask on, and --allow does not cover it",
                card.tool
            ));
            return false;
        }
        self.end_line();
        // Not masked: what is approved must be what is shown.
        let call = format!("{} {}", card.tool, Value::from(card.arguments.clone()));
        let process =
            card.process.as_ref().map(|process| format!("\n│ on {}", printable(process))).unwrap_or_default();
        let _ =
            writeln!(io::stderr(), "\n┌ The model wants to make this call\n│ {}{process}", printable(&call));
        self.choose(["Allow", "Deny"], run)
    }
}
