//! A program on a real pseudo-terminal, and what a terminal would show of it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard};

use rustix::process::{Pid, Signal, kill_process_group};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::sandbox::{MONITOR, Sandbox, wait_for};

pub(crate) struct Screen {
    child: Child,
    keyboard: File,
    parser: Arc<Mutex<vt100::Parser>>,
}

impl Sandbox {
    /// Runs a shell script, in which `$MONITOR` is the binary, on a terminal of 30 rows and 120 columns.
    pub(crate) fn on_a_terminal(&self, script: &str) -> Screen {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let path = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let terminal =
            || File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(&path).unwrap();
        tcsetwinsize(&master, Winsize { ws_row: 30, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let mut command = self.program("setsid");
        command.args(["--ctty", "sh", "-c", script]).env("MONITOR", MONITOR).env("TERM", "xterm-256color");
        let child = command
            .env_remove("NO_COLOR")
            .stdin(terminal())
            .stdout(terminal())
            .stderr(terminal())
            .spawn()
            .unwrap();
        let (keyboard, parser) = (
            File::from(master),
            Arc::new(Mutex::new(vt100::Parser::new(30.try_into().unwrap(), 120.try_into().unwrap(), 0))),
        );
        let (mut output, shown) = (keyboard.try_clone().unwrap(), Arc::clone(&parser));
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                shown.lock().unwrap().process(&bytes[..length]);
            }
        });
        Screen { child, keyboard, parser }
    }
}

impl Screen {
    pub(crate) fn parser(&self) -> MutexGuard<'_, vt100::Parser> {
        self.parser.lock().unwrap()
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.parser().screen().rows(0, u16::MAX).collect()
    }

    pub(crate) fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for a line that has all of `words`, and returns its number.
    pub(crate) fn wait_for(&self, words: &[&str]) -> usize {
        let find = || self.lines().iter().position(|line| words.iter().all(|word| line.contains(word)));
        wait_for(&format!("{words:?} on the screen"), find)
    }

    pub(crate) fn wait_until_gone(&self, word: &str) {
        wait_for(&format!("{word:?} to leave the screen"), || {
            (!self.lines().concat().contains(word)).then_some(())
        });
    }

    pub(crate) fn resize(&self, rows: u16, columns: u16) {
        self.parser().screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        tcsetwinsize(&self.keyboard, Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
    }

    /// Waits for the end, and checks that the terminal was put back.
    pub(crate) fn finish(&mut self) -> ExitStatus {
        let status = wait_for("the program to end", || self.child.try_wait().unwrap());
        wait_for("the ordinary screen", || (!self.parser().screen().alternate_screen()).then_some(()));
        assert!(
            tcgetattr(&self.keyboard).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
        );
        status
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            self.signal(Signal::KILL);
            let _ = self.child.wait();
        }
        if std::thread::panicking() {
            eprintln!("{}", self.lines().join("\n"));
        }
    }
}
