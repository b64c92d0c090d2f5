//! A program and its descendants, as one process group that ends with its owner.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use monitor_model::Window;
use rustix::process::{Pid, Signal, kill_process_group};

/// How long a killed program may take to go before it is reaped in the background.
const REAP_LIMIT: Duration = Duration::from_secs(2);

/// Kills its members and reaps the program on drop.
#[derive(Debug)]
pub(super) struct Group {
    id: Pid,
    pub(super) program: Child,
    warden: Option<Child>,
}

impl Group {
    pub(super) fn spawn(mut command: Command) -> io::Result<Self> {
        // On a system with no shell the program leads the group, which then ends only on drop.
        let mut warden = spawn_warden().ok();
        let leader = warden.as_ref().map(Pid::from_child);
        match command.process_group(Pid::as_raw(leader)).spawn() {
            Ok(program) => Ok(Self { id: leader.unwrap_or(Pid::from_child(&program)), program, warden }),
            Err(error) => {
                warden.iter_mut().for_each(end);
                Err(error)
            }
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // The warden is not reaped yet, so the id cannot have passed to another group.
        let _ = kill_process_group(self.id, Signal::KILL);
        self.warden.iter_mut().for_each(end);

        // The program may have left the group, or be stuck in the kernel on a dead mount.
        let _ = self.program.kill();
        let patience = Window::of(REAP_LIMIT);
        while matches!(self.program.try_wait(), Ok(None)) {
            if !patience.wait(Duration::from_millis(1)) {
                let stuck = Pid::from_child(&self.program);
                let reap =
                    move || rustix::process::waitpid(Some(stuck), rustix::process::WaitOptions::empty());
                let _ = thread::Builder::new().spawn(reap);
                return;
            }
        }
    }
}

/// Leads the group and kills it when its stdin closes, as it does however monitor ends. Linux's
/// parent-death signal would miss the program's own children, and macOS has none.
fn spawn_warden() -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", "read -r line; kill -s KILL -- -$$"])
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
}

fn end(warden: &mut Child) {
    let _ = warden.kill();
    let _ = warden.wait();
}
