//! Runs a library that opens a target's paths itself, without ever waiting on it for too long.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use monitor_model::{Files, Window};

const CUT_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Runs `work` inside [`Files::confined`], and gives `None` if the window ends first.
///
/// An `open` of a FIFO cannot be cancelled, so a late thread is left behind. `work` should watch the
/// window too, so that a thread that is only slow ends soon after.
pub(crate) fn confined_until<T: Send + 'static>(
    files: &Arc<dyn Files>,
    window: &Window,
    work: impl FnOnce(&dyn Files, &Path) -> T + Send + 'static,
) -> io::Result<Option<T>> {
    let files = Arc::clone(files);
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().name("source".into()).spawn(move || {
        let (mut work, mut answer) = (Some(work), None);
        let entered = files.confined(&mut |prefix| answer = work.take().map(|work| work(&*files, prefix)));
        drop(sender.send(entered.map(|()| answer)));
    })?;
    loop {
        match receiver.recv_timeout(window.remaining().min(CUT_CHECK_INTERVAL)) {
            Ok(answer) => return answer,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(io::Error::other("the reader stopped unexpectedly"));
            }
            Err(RecvTimeoutError::Timeout) if window.is_open() => {}
            Err(RecvTimeoutError::Timeout) => return Ok(None),
        }
    }
}

#[cfg(test)]
mod tests {
    use monitor_model::LocalFiles;

    use super::*;

    #[test]
    fn blocked_work_is_left_behind_when_the_window_ends() {
        let files: Arc<dyn Files> = Arc::new(LocalFiles);
        let (_held, blocker) = mpsc::channel::<()>();
        let answer =
            confined_until(&files, &Window::of(Duration::from_millis(30)), move |_, _| blocker.recv());
        assert_eq!(answer.unwrap(), None);
    }
}
