//! Why a remote program never began to speak.

use crate::tools::excerpt;

/// ssh's own failures all have this status, so only its words tell them apart.
const SSH_FAILED: i32 = 255;
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// Why a session did not start, or ended. Each text is one short line that is safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// `ssh` is not on `PATH`.
    NoClient,
    /// The login or ssh's config cannot be used.
    Setup(String),
    /// The run was cut before the connection was made.
    Interrupted,
    /// No SSH server answered.
    Unreachable(String),
    /// The server took none of the keys.
    Denied(String),
    /// The server's key is not the one that is known, or is revoked.
    HostKeyChanged(String),
    /// The server's key is not known, and the config forbids adding it.
    HostKeyUnknown(String),
    /// The login shell could not start the program.
    NoProgram(String),
    /// sudo wants a password or a terminal.
    SudoAsks(String),
    /// sudo is missing, or does not allow the program.
    SudoRefuses(String),
    /// The program ran, and exited.
    Exited(String),
    /// The connection, or the program, was ended from outside.
    Dropped(String),
}

impl Failure {
    /// From ssh's exit status, if it exited, and its stderr, which holds the remote program's too.
    pub(super) fn of(status: Option<i32>, stderr: &str) -> Self {
        let lines = || stderr.lines().map(str::trim).filter(|line| !line.is_empty());
        let line_with =
            |words: &[&str]| lines().rfind(|line| words.iter().any(|word| line.contains(word))).map(excerpt);
        let last = || lines().next_back().map(excerpt);
        if let Some(failure) = status.filter(|status| *status != SSH_FAILED).and_then(|_| of_sudo(&line_with))
        {
            return failure;
        }
        match status {
            Some(SSH_FAILED) => {
                // Host key for [127.0.0.1]:2222 has changed and you have requested strict checking.
                if let Some(said) = line_with(&["has changed and you have", "was revoked and you have"]) {
                    // Offending ED25519 key in /home/app/.ssh/known_hosts:3
                    Self::HostKeyChanged(
                        line_with(&["Offending "]).map_or(said.clone(), |at| format!("{said} {at}")),
                    )
                } else if let Some(said) = line_with(&["host key is known for"]) {
                    Self::HostKeyUnknown(said)
                } else if let Some(said) =
                    line_with(&["Permission denied (", "Too many authentication failures"])
                {
                    // Load key "/home/app/key": bad permissions
                    Self::Denied(
                        line_with(&["Load key "]).map_or(said.clone(), |why| format!("{why}; {said}")),
                    )
                } else if let Some(said) = line_with(&["closed by remote host.", "client_loop:"]) {
                    Self::Dropped(said)
                } else {
                    // Behind a jump host, the cause comes before the "connection closed" that it leads to.
                    let said = line_with(&["ssh: ", "open failed", "timed out"]).or_else(last);
                    said.map_or_else(
                        || Self::Dropped("the link went silent, or the program there was killed".into()),
                        Self::Unreachable,
                    )
                }
            }
            Some(NOT_EXECUTABLE | NOT_FOUND) => Self::NoProgram(last().unwrap_or_else(|| "not found".into())),
            // csh has no status of its own for it.
            Some(status) => line_with(&["Command not found"]).map(Self::NoProgram).unwrap_or_else(|| {
                let said = line_with(&["error", "Error"]).or_else(last).map(|said| format!(": {said}"));
                Self::Exited(format!("exit status {status}{}", said.unwrap_or_default()))
            }),
            None => Self::Dropped("ssh was ended".into()),
        }
    }

    /// What ssh or the remote program said.
    pub fn words(&self) -> &str {
        match self {
            Self::NoClient => "ssh is not on PATH",
            Self::Interrupted => "interrupted",
            Self::Setup(said)
            | Self::Unreachable(said)
            | Self::Denied(said)
            | Self::HostKeyChanged(said)
            | Self::HostKeyUnknown(said)
            | Self::NoProgram(said)
            | Self::SudoAsks(said)
            | Self::SudoRefuses(said)
            | Self::Exited(said)
            | Self::Dropped(said) => said,
        }
    }
}

/// sudo exits with 1 whatever is wrong, and warns of things that are not.
fn of_sudo(line_with: &dyn Fn(&[&str]) -> Option<String>) -> Option<Failure> {
    let asks =
        ["a password is required", "authentication is required", "must have a tty", "terminal is required"];
    let is_absent = ["sudo: No such file", "sudo': No such file"];
    let refuses = [
        "is not in the sudoers",
        "is not allowed to execute",
        "may not run sudo",
        "I can't do that",
        "no new privileges",
    ];
    (line_with(&asks).map(Failure::SudoAsks))
        .or_else(|| line_with(&is_absent).or_else(|| line_with(&refuses)).map(Failure::SudoRefuses))
        .or_else(|| {
            line_with(&["sudo: "])
                .filter(|said| said.ends_with("command not found") || said.contains("unable to execute"))
                .map(Failure::NoProgram)
        })
}
