//! The bar that shows a window going by. It is drawn on stderr, and only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use monitor_engine::Progress;
use monitor_model::{Cut, Window, clip, printable, seconds_text};

const FRAME: Duration = Duration::from_millis(80);

/// Runs `work` with a bar that fills over `length`.
pub(crate) fn during<T>(what: &str, length: Duration, work: impl FnOnce() -> T) -> T {
    following(what, Some(length), &Progress::default(), work)
}

/// The same for work that says in `progress` how long it needs, and why.
pub(crate) fn following<T>(
    what: &str,
    length: Option<Duration>,
    progress: &Progress,
    work: impl FnOnce() -> T,
) -> T {
    let bar = ProgressBar::new(1);
    if bar.is_hidden() {
        return work();
    }
    let style = ProgressStyle::with_template("{prefix} {bar:16.cyan/dim} {wide_msg}");
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("━╸─"));
    bar.set_prefix(printable(&clip(what, 28)).into_owned());
    let running = Window::endless();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while running.wait(FRAME) {
                let (elapsed, length, why) = progress
                    .now()
                    .map_or((running.elapsed(), length, "Ctrl-C ends it".into()), |(elapsed, until, why)| {
                        (elapsed, Some(until), why)
                    });
                bar.set_message(match length.map(|length| length.saturating_sub(elapsed)) {
                    Some(Duration::ZERO) => "finishing".into(),
                    Some(left) => {
                        format!("{} · {}", seconds_text(left.as_secs_f64().ceil()), printable(&why))
                    }
                    None => why,
                });
                bar.set_length(length.unwrap_or(Duration::MAX).as_millis() as u64);
                bar.set_position(elapsed.as_millis() as u64);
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
