//! A real sshd on a loopback port that the test holds, with throwaway keys and a home of its own.

use std::fs::{self, File};
use std::io::Write;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::sandbox::{MONITOR, Sandbox, files_under, text, which};

/// Run as root, sshd wants an empty `/run/sshd`. Where there is none, it gets one that nobody else sees.
const WITH_RUN_FOLDER: &str = r#"mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd && exec "$@""#;

/// Starts `sshd -i` for each connection, as inetd does, so that a test can cut one.
pub(crate) struct Sshd {
    /// The server's files. Its `home` is the home of whoever logs in.
    pub(crate) far: Sandbox,
    pub(crate) port: u16,
    listener: TcpListener,
    connections: Arc<Mutex<Vec<(TcpStream, Child)>>>,
}

/// Makes a key pair at `path`, in place of any that is there.
pub(crate) fn new_key(path: &Path, kind: &str) {
    let _ = fs::remove_file(path);
    let made =
        Command::new("ssh-keygen").args(["-q", "-N", "", "-C", "test", "-t", kind, "-f"]).arg(path).output();
    assert!(made.as_ref().unwrap().status.success(), "{made:?}");
}

impl Sshd {
    pub(crate) fn start() -> Self {
        let far = Sandbox::new();
        ["host_key", "user_key"].iter().for_each(|name| new_key(&far.path(name), "ed25519"));
        fs::copy(far.path("user_key.pub"), far.path("authorized_keys")).unwrap();
        fs::create_dir(far.path("tmp")).unwrap();
        let (root, path) = (far.path("").display().to_string(), std::env::var("PATH").unwrap());
        let config = far.write(
            "sshd_config",
            format!(
                "HostKey {root}host_key\nAuthorizedKeysFile {root}authorized_keys\nBanner {root}banner\n\
                 SetEnv HOME={root}home TMPDIR={root}tmp \"PATH={root}bin:{path}\"\n\
                 StrictModes no\nPermitUserRC no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            ),
        );
        far.write("banner", "Permission denied (to strangers).\n");
        let mut words = vec![which("sshd").unwrap().display().to_string(), "-ief".into(), config];
        if rustix::process::geteuid().is_root() && !Path::new("/run/sshd").is_dir() {
            words.splice(0..0, ["unshare", "--mount", "sh", "-c", WITH_RUN_FOLDER, "sh"].map(String::from));
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (accepting, log) = (listener.try_clone().unwrap(), File::create(far.path("log")).unwrap());
        let connections = Arc::<Mutex<Vec<_>>>::default();
        let served = Arc::clone(&connections);
        std::thread::spawn(move || {
            for stream in accepting.incoming().map_while(Result::ok) {
                let socket = || OwnedFd::from(stream.try_clone().unwrap());
                let mut sshd = Command::new(&words[0]);
                sshd.args(&words[1..]).stdin(socket()).stdout(socket()).stderr(log.try_clone().unwrap());
                served.lock().unwrap().push((stream, sshd.process_group(0).spawn().unwrap()));
            }
        });
        Self { far, port: listener.local_addr().unwrap().port(), listener, connections }
    }

    /// A machine on which this is the server `web`, and whose ssh reads nothing of the real `~/.ssh`.
    pub(crate) fn client(&self) -> Sandbox {
        let mut here = Sandbox::new();
        here.set("MONITOR_SSH_CONFIG", here.path("ssh_config"));
        here.set("MONITOR_CONFIG", here.write("config.toml", ""));
        configure_ssh(&here, "");
        self.add_server(&here, "web", MONITOR);
        here
    }

    pub(crate) fn add_server(&self, here: &Sandbox, name: &str, bin: &str) {
        let (port, key) = (self.port, self.far.path("user_key"));
        add_table(here, name, &format!("host = '127.0.0.1'\nport = {port}\nkey = {key:?}\nbin = {bin:?}"));
    }

    /// Adds a server whose `bin` is a shell script, in which `$MONITOR` is the real one.
    pub(crate) fn add_script(&self, here: &Sandbox, name: &str, script: &str) {
        let bin = self
            .far
            .write(&format!("it's $a bin/{name}"), format!("#!/bin/sh\nMONITOR='{MONITOR}'\n{script}\n"));
        fs::set_permissions(&bin, fs::Permissions::from_mode(0o755)).unwrap();
        self.add_server(here, name, &bin);
    }

    /// Puts a shell script first on the server's `PATH`.
    pub(crate) fn add_program(&self, name: &str, script: &str) {
        let path = self.far.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub(crate) fn connection_count(&self) -> usize {
        self.connections.lock().unwrap().len()
    }

    pub(crate) fn cut_connections(&self) {
        for (stream, _) in self.connections.lock().unwrap().iter() {
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// Signals each connection's sshd, and not the command that it runs.
    pub(crate) fn signal(&self, signal: Signal) {
        for (_, sshd) in self.connections.lock().unwrap().iter() {
            let _ = kill_process_group(Pid::from_child(sshd), signal);
        }
    }

    /// The files in the server's home, and all that is in its temporary folder.
    pub(crate) fn left_behind(&self) -> Vec<PathBuf> {
        let temporary = fs::read_dir(self.far.path("tmp")).unwrap().map(|entry| entry.unwrap().path());
        temporary.chain(files_under(&self.far.home())).collect()
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
        self.signal(Signal::KILL);
        for (_, sshd) in self.connections.lock().unwrap().iter_mut() {
            let _ = sshd.wait();
        }
        if std::thread::panicking() {
            eprintln!("sshd said: {}", text(&fs::read(self.far.path("log")).unwrap_or_default()));
        }
    }
}

pub(crate) fn add_table(here: &Sandbox, name: &str, keys: &str) {
    let mut settings = File::options().append(true).open(here.path("config.toml")).unwrap();
    writeln!(settings, "[servers.{name}]\n{keys}").unwrap();
}

/// Writes the user's SSH config. `lines` come first, and so win.
pub(crate) fn configure_ssh(here: &Sandbox, lines: &str) {
    let root = here.path("").display().to_string();
    here.write(
        "ssh_config",
        format!(
            "{lines}\nHost *\nUserKnownHostsFile {root}known_hosts\nGlobalKnownHostsFile /dev/null\n\
             IdentityFile {root}no_key\nIdentitiesOnly yes\nIdentityAgent none\n"
        ),
    );
}
