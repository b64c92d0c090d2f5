//! ssh's command line. The user's config says how to get there; these options say what is never done.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use monitor_model::Window;

use super::{CONNECT_TIME, Failure, Login};
use crate::tools::{RunError, Tool, excerpt};

const MAX_JUMPS: usize = 5;

/// On the command line, these win over every config file.
const FIXED: &[&str] = &[
    "BatchMode=yes",
    "ConnectionAttempts=1",
    "NoHostAuthenticationForLocalhost=no",
    // A link that has gone silent is noticed in about 20 s.
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    // The server is not trusted with anything of this machine's.
    "ForwardAgent=no",
    "ForwardX11=no",
    "ClearAllForwardings=yes",
    // An open shared connection is used, but none may come to depend on a process that monitor ends.
    "ControlMaster=no",
    "RequestTTY=no",
    // Errors, which tell the failures apart, and no banners.
    "LogLevel=ERROR",
];

/// Older clients refuse these names, so they are given only to a client that lists them.
const IF_KNOWN: [(&str, &str); 4] = [
    ("remotecommand", "none"),
    ("sessiontype", "default"),
    ("stdinnull", "no"),
    ("forkafterauthentication", "no"),
];

/// The way to one host.
pub(super) struct Route {
    /// All that comes before the remote command.
    pub(super) arguments: Vec<String>,
    /// How many jump hosts lie on it.
    pub(super) jumps: usize,
}

impl Route {
    pub(super) fn to(ssh: &Tool, login: &Login<'_>, run: &Window) -> Result<Self, Failure> {
        Self::through(ssh, login, None, 0, run)
    }

    fn through(
        ssh: &Tool,
        login: &Login<'_>,
        earlier_jumps: Option<&str>,
        depth: usize,
        run: &Window,
    ) -> Result<Self, Failure> {
        if depth > MAX_JUMPS {
            return Err(Failure::Setup(format!(
                "its way has over {MAX_JUMPS} jump hosts, or goes in a circle"
            )));
        }
        let mut arguments = identity(login)?;
        let destination = ["--".to_owned(), login.host.to_owned()];
        let jumps = Vec::from_iter(earlier_jumps.map(|jumps| format!("-oProxyJump={jumps}")));
        let configured = configured(ssh, &[&arguments[..], &jumps, &destination].concat(), run)?;

        let known = IF_KNOWN.iter().filter(|(name, _)| configured.contains_key(*name));
        arguments.extend(known.map(|(name, value)| format!("-o{name}={value}")));
        arguments.extend(FIXED.iter().map(|option| format!("-o{option}")));
        arguments.extend(login.compresses.then(|| "-oCompression=yes".into()));
        arguments.extend(host_key_options(&configured, login.spare_known_hosts)?);

        // ssh hands none of its options on to a jump host's ssh, which could then ask for a password or
        // accept a changed key. So each jump is spelled out as the command that ssh would have run.
        let mut jumps = 0;
        if let Some(chain) = configured.get("proxyjump").filter(|chain| *chain != "none") {
            let (earlier, last) = chain.rsplit_once(',').map_or((None, &chain[..]), |(a, b)| (Some(a), b));
            let hop = Self::through(ssh, &jump_login(last, login), earlier, depth + 1, run)?;
            let word = |word: &str| shell_word(word).replace('%', "%%");
            let words: Vec<_> = hop.arguments.iter().map(|argument| word(argument)).collect();
            let program = word(&ssh.path().to_string_lossy());
            arguments.push(format!("-oProxyCommand={program} -W '[%h]:%p' {}", words.join(" ")));
            jumps = hop.jumps + 1;
        }
        arguments.push(format!("-oConnectTimeout={}", CONNECT_TIME.as_secs() * (jumps as u64 + 1)));
        arguments.extend(destination);
        Ok(Self { arguments, jumps })
    }
}

/// The options that say who connects, and so choose among the config's sections.
fn identity(login: &Login<'_>) -> Result<Vec<String>, Failure> {
    // ssh puts both into the shell commands of `ProxyCommand` and `Match exec` as they are.
    let is_plain = |c: char| c.is_alphanumeric() || "._-:@%+".contains(c);
    let mut names = [login.host].into_iter().chain(login.user);
    if let Some(odd) =
        names.find(|name| name.is_empty() || name.starts_with('-') || !name.chars().all(is_plain))
    {
        return Err(Failure::Setup(format!("{odd:?} cannot be a host or a user")));
    }
    let mut arguments = Vec::new();
    if let Some(config) = login.config {
        arguments.extend(["-F".into(), config.to_string_lossy().into_owned()]);
    }
    arguments.extend(login.user.map(|user| format!("-l{user}")));
    arguments.extend(login.port.map(|port| format!("-p{port}")));
    if let Some(key) = login.key {
        std::fs::metadata(key)
            .map_err(|cause| Failure::Setup(format!("its key {key:?} cannot be read: {cause}")))?;
        arguments.extend([format!("-oIdentityFile={}", config_path(key)), "-oIdentitiesOnly=yes".into()]);
    }
    Ok(arguments)
}

/// What the config files come to for one host, by `ssh -G`, which prints lines like `port 22`.
fn configured(ssh: &Tool, arguments: &[String], run: &Window) -> Result<BTreeMap<String, String>, Failure> {
    let output = ssh.run(&[&["-G".to_owned()], arguments].concat(), &run.dependant(CONNECT_TIME));
    let output = output.map_err(|error| match error {
        RunError::Cut(..) => Failure::Interrupted,
        error => Failure::Setup(format!("`ssh -G` {error}")),
    })?;
    if !output.status.success() {
        return Err(Failure::Setup(format!("ssh refuses its settings: {}", excerpt(&output.stderr))));
    }
    let text = String::from_utf8_lossy(&output.stdout);
    Ok(text.lines().filter_map(|line| line.split_once(' ')).map(|(a, b)| (a.into(), b.into())).collect())
}

/// A new key is saved unless the config forbids that, and a changed one is always refused.
fn host_key_options(
    configured: &BTreeMap<String, String>,
    spare: Option<&Path>,
) -> Result<Vec<String>, Failure> {
    let value = |name: &str| configured.get(name).map(String::as_str);
    if matches!(value("stricthostkeychecking"), Some("true" | "yes")) {
        return Ok(Vec::new());
    }
    let mut options = vec!["-oStrictHostKeyChecking=accept-new".to_owned()];
    // New keys go to the first file. Where they are thrown away, every key is new, a changed one too.
    let files: Vec<_> = value("userknownhostsfile").unwrap_or_default().split(' ').collect();
    if let ["/dev/null" | "none", others @ ..] = &files[..] {
        let is_ready = |spare: &&Path| {
            spare
                .parent()
                .is_some_and(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok())
        };
        let spare = spare.filter(is_ready).ok_or_else(|| {
            Failure::Setup(
                "UserKnownHostsFile keeps no host keys, and monitor has no folder to keep them in".into(),
            )
        })?;
        options.push(format!("-oUserKnownHostsFile={} {}", config_path(spare), others.join(" ")));
    }
    Ok(options)
}

/// One of `ProxyJump`'s hosts.
fn jump_login<'a>(hop: &'a str, behind: &Login<'a>) -> Login<'a> {
    let Login { host, user, port, .. } = Login::at(hop);
    Login { host, user, port, key: None, compresses: false, ..*behind }
}

/// A path as the value of an option, in which ssh would split at spaces and expand `%`.
fn config_path(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

/// One word for sh, csh and fish alike, which differ on a backslash inside quotes.
fn shell_word(word: &str) -> String {
    let quoted = |c| if matches!(c, '\'' | '\\' | '!') { format!("'\\{c}'") } else { c.to_string() };
    format!("'{}'", word.chars().map(quoted).collect::<String>())
}

/// The line for the server's login shell, which expands nothing in it but a word's leading `~/`.
pub(super) fn remote_command(words: &[&str]) -> String {
    let word = |word: &&str| {
        word.strip_prefix("~/").map_or_else(|| shell_word(word), |rest| format!("~/{}", shell_word(rest)))
    };
    Vec::from_iter(words.iter().map(word)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_a_quoted_word_as_it_was() {
        let word = r#"a b'c"d\e$(echo f)`g`;*!"#;
        let script = format!("printf %s {}", shell_word(word));
        assert_eq!(
            std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout,
            word.as_bytes()
        );
        assert_eq!(remote_command(&["~/my bin/monitor", "x"]), "~/'my bin/monitor' 'x'");
    }

    #[test]
    fn a_host_or_user_is_never_an_option_or_a_command() {
        for odd in ["-oProxyCommand=true", "a b", "$(true)", "a;b", "a\nb", ""] {
            assert!(identity(&Login { host: odd, ..Login::default() }).is_err(), "{odd}");
            assert!(identity(&Login { host: "web", user: Some(odd), ..Login::default() }).is_err(), "{odd}");
        }
    }

    #[test]
    fn a_jump_host_is_read_in_each_of_its_forms() {
        let read = |hop| {
            let login = jump_login(hop, &Login { user: Some("app"), port: Some(1), ..Login::default() });
            (login.user, login.host, login.port)
        };
        assert_eq!(read("bastion"), (None, "bastion", None));
        assert_eq!(read("ops@bastion:2222"), (Some("ops"), "bastion", Some(2222)));
        assert_eq!(read("ssh://[fd00::1]:22"), (None, "fd00::1", Some(22)));
        assert_eq!(read("me@corp@fd00::1"), (Some("me@corp"), "fd00::1", None));
        assert_eq!(read("[fd00::1]"), (None, "fd00::1", None));
    }
}
