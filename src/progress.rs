//! The bar that shows a window going by. It is drawn on stderr, and only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use monitor_model::{Cut, Window, clip, printable, seconds_text};

const FRAME: Duration = Duration::from_millis(80);

/// Runs `work` with a bar that fills over `length`.
pub(crate) fn during<T>(what: &str, length: Duration, work: impl FnOnce() -> T) -> T {
    let bar = ProgressBar::new(length.as_millis() as u64);
    if bar.is_hidden() {
        return work();
    }
    let style = ProgressStyle::with_template("{prefix} {bar:24.cyan/dim} {msg}");
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("━╸─"));
    bar.set_prefix(printable(&clip(what, 28)).into_owned());
    let running = Window::endless();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while running.wait(FRAME) {
                let left = length.saturating_sub(running.elapsed());
                let message = format!("{} · Ctrl-C ends it", seconds_text(left.as_secs_f64().ceil()));
                bar.set_message(if left.is_zero() { "finishing".into() } else { message });
                bar.set_position(running.elapsed().as_millis() as u64);
            }
            bar.finish_and_clear();
        });
        let _ended = Ends(&running);
        work()
    })
}

/// Ends the bar however the work ends.
struct Ends<'a>(&'a Window);

impl Drop for Ends<'_> {
    fn drop(&mut self) {
        self.0.cut(Cut::Interrupted);
    }
}
