//! Where a PostgreSQL server is, and how to log in to it.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use monitor_model::printable;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, TargetSessionAttrs};

use super::tls::Tls;
use super::url::{self, ENCODE, PARAMETERS, Parameters};
use crate::Error;

const DEFAULT_PORT: u16 = 5432;
const SOCKET_FOLDER: &str = "/var/run/postgresql";

/// A PostgreSQL database. `Display` and `Debug` show its hosts and its name, and never a user or a password.
#[derive(Clone)]
pub struct Server {
    pub(super) endpoints: Vec<Endpoint>,
    /// All but the host, the port and TLS.
    pub(super) login: Config,
    pub(super) password_file: Option<PathBuf>,
    pub(super) tls: Tls,
    connect_timeout: Option<Duration>,
    connect_deadline: Duration,
    pub(super) statement_deadline: Duration,
}

#[derive(Clone)]
pub(super) struct Endpoint {
    /// A name, an address, or the folder of a Unix socket.
    pub(super) host: String,
    pub(super) address: Option<IpAddr>,
    pub(super) port: u16,
}

impl Server {
    /// Whether a store's location is a URL, of whatever scheme, rather than a path.
    pub fn is_url(location: &str) -> bool {
        location.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/'))
    }

    /// Reads a `postgres://` URL as libpq does. `variable` gives `HOME` and the `PG*` variables, which fill in
    /// what the URL leaves out. Nothing is contacted.
    pub fn from_url(url: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let read = || {
            let mut parameters = url::parse(url)?;
            for (name, value) in PARAMETERS.iter().filter_map(|(name, env)| Some((*name, variable(env)?))) {
                parameters.entry(name).or_insert(value);
            }
            Self::from_parameters(&parameters, variable("HOME").as_deref().map(Path::new))
        };
        read().map_err(|reason| Error::BadUrl { reason })
    }

    /// Sets how long to wait for each host, unless `connect_timeout` says so, and for each statement. They are
    /// 10 and 30 seconds otherwise.
    #[must_use]
    pub fn with_deadlines(self, connect: Duration, statement: Duration) -> Self {
        let statement_deadline = statement.clamp(Duration::from_millis(1), Duration::from_secs(86_400));
        Self { connect_deadline: connect, statement_deadline, ..self }
    }

    pub(super) fn connect_deadline(&self) -> Duration {
        self.connect_timeout.unwrap_or(self.connect_deadline)
    }

    fn from_parameters(parameters: &Parameters, home: Option<&Path>) -> Result<Self, String> {
        let get = |name| parameters.get(name).map(String::as_str);
        let seconds = get("connect_timeout").map(str::parse::<u32>).transpose();
        let seconds = seconds.map_err(|_| "connect_timeout must be a number of seconds")?;
        Ok(Self {
            endpoints: endpoints(parameters)?,
            login: login(parameters)?,
            password_file: get("passfile").map(PathBuf::from).or_else(|| Some(home?.join(".pgpass"))),
            tls: Tls::from_parameters(parameters, home)?,
            connect_timeout: seconds
                .filter(|seconds| *seconds > 0)
                .map(|seconds| Duration::from_secs(seconds.into())),
            connect_deadline: Duration::from_secs(10),
            statement_deadline: Duration::from_secs(30),
        })
    }
}

impl Endpoint {
    pub(super) fn is_socket(&self) -> bool {
        self.host.starts_with('/')
    }
}

fn endpoints(parameters: &Parameters) -> Result<Vec<Endpoint>, String> {
    let list =
        |name| parameters.get(name).map_or(Vec::new(), |list| list.split(',').map(str::trim).collect());
    let (hosts, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
    let count = hosts.len().max(addresses.len()).max(1);
    if ports.len() > 1 && ports.len() != count {
        return Err("it must have one port, or one for each host".to_owned());
    }
    let endpoint = |index: usize| {
        let [host, address, port] =
            [hosts.get(index), addresses.get(index), ports.get(index).or(ports.first())]
                .map(|text| text.copied().filter(|text| !text.is_empty()));
        let nearby = || if Path::new(SOCKET_FOLDER).is_dir() { SOCKET_FOLDER } else { "localhost" };
        Ok(Endpoint {
            host: host.or(address).unwrap_or_else(nearby).to_owned(),
            address: address.map(str::parse).transpose().map_err(|_| "hostaddr must be an IP address")?,
            port: port
                .map_or(Ok(DEFAULT_PORT), str::parse)
                .map_err(|_| format!("its port is not a number up to 65535; {ENCODE}"))?,
        })
    };
    (0..count).map(endpoint).collect()
}

fn login(parameters: &Parameters) -> Result<Config, String> {
    let get = |name| parameters.get(name).map(String::as_str);
    let user = get("user").map(str::to_owned).or_else(|| whoami::username().ok());
    let user = user.ok_or("it names no user, and this process's has no name; set PGUSER")?;
    let mut login = Config::new();
    login.dbname(get("dbname").unwrap_or(&user)).user(&user);
    login.application_name(get("application_name").unwrap_or("monitor"));
    if let Some(password) = get("password") {
        login.password(password);
    }
    if let Some(options) = get("options") {
        login.options(options);
    }
    login.target_session_attrs(match get("target_session_attrs") {
        None | Some("any") => TargetSessionAttrs::Any,
        Some("read-write" | "primary") => TargetSessionAttrs::ReadWrite,
        Some("read-only" | "standby") => TargetSessionAttrs::ReadOnly,
        Some(_) => return Err("target_session_attrs must be any, read-write or read-only".to_owned()),
    });
    login.channel_binding(match get("channel_binding") {
        None | Some("prefer") => ChannelBinding::Prefer,
        Some("disable") => ChannelBinding::Disable,
        Some("require") => ChannelBinding::Require,
        Some(_) => return Err("channel_binding must be disable, prefer or require".to_owned()),
    });
    keep_alive(&mut login, parameters)?;
    Ok(login)
}

/// A 0 leaves the system's own value, or for `keepalives` turns them off.
fn keep_alive(login: &mut Config, parameters: &Parameters) -> Result<(), String> {
    let number = |name: &str| {
        let number = parameters.get(name).map(|text| text.parse::<u32>()).transpose();
        number.map_err(|_| format!("{name} must be a whole number"))
    };
    let chosen = |name| number(name).map(|number| number.filter(|number| *number > 0));
    login.keepalives(number("keepalives")? != Some(0));
    if let Some(seconds) = chosen("keepalives_idle")? {
        login.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = chosen("keepalives_interval")? {
        login.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = chosen("keepalives_count")? {
        login.keepalives_retries(count);
    }
    if let Some(milliseconds) = chosen("tcp_user_timeout")? {
        login.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(())
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |Endpoint { host, port, .. }: &Endpoint| match host.contains(':') {
            true => format!("[{host}]:{port}"),
            false => format!("{}:{port}", host.replace('/', "%2F")),
        };
        let hosts = self.endpoints.iter().map(shown).collect::<Vec<_>>().join(",");
        f.write_str(&printable(&format!(
            "postgres://{hosts}/{}",
            self.login.get_dbname().unwrap_or_default()
        )))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Server({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str, variables: &[(&str, &str)]) -> Result<Server, Error> {
        Server::from_url(url, |name| Some(variables.iter().find(|(key, _)| *key == name)?.1.to_owned()))
    }

    #[test]
    fn the_url_wins_and_variables_fill_in_the_rest() {
        let variables = [("PGHOST", "env"), ("PGPORT", "7"), ("PGDATABASE", "other"), ("PGUSER", "ci")];
        for (url, shown) in [
            ("postgres://", "postgres://env:7/other"),
            (" PostgreSQL://u@db/issues\n", "postgres://db:7/issues"),
            ("postgres://a:1,[::1],b:3/x%20y", "postgres://a:1,[::1]:5432,b:3/x y"),
            ("postgres:///issues?host=/run/pg&port=9", "postgres://%2Frun%2Fpg:9/issues"),
        ] {
            assert_eq!(read(url, &variables).unwrap().to_string(), shown);
        }
        let server = read("postgres://me:p%2Fa@ss@db", &[("PGPASSWORD", "other")]).unwrap();
        assert_eq!(
            (server.login.get_password(), server.login.get_dbname()),
            (Some(&b"p/a@ss"[..]), Some("me"))
        );
    }

    #[test]
    fn no_part_of_a_password_is_shown_however_it_is_written() {
        for mark in
            ["", "/", "?", "@", "#", ":", ",", "%", "%00", "%ff", "&", "=", " ", "@/", "@?", "/?", "[", "?x="]
        {
            for url in [
                format!("postgres://me:hunter{mark}hunter@db/issues"),
                format!("postgres://me:123{mark}hunter@db"),
                format!("postgres://db/issues?user=me&password=hunter{mark}hunter"),
                format!("mysql://me:hunter{mark}hunter@db"),
            ] {
                let shown = match read(&url, &[]) {
                    Ok(server) => format!("{server} {server:?}"),
                    Err(error) => format!("{error} {error:?}"),
                };
                assert!(!shown.contains("hunter"), "{shown}");
            }
        }
    }

    #[test]
    fn keepalives_are_set_as_the_url_says() {
        let url =
            "postgres://me@db?keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=5";
        let login = read(url, &[]).unwrap().login;
        assert_eq!((login.get_keepalives_idle().as_secs(), login.get_keepalives_retries()), (30, Some(5)));
        assert!(
            login.get_keepalives()
                && !read("postgres://me@db?keepalives=0", &[]).unwrap().login.get_keepalives()
        );
    }

    #[test]
    fn a_mistyped_setting_is_refused_by_name() {
        for name in
            ["sslmode", "port", "connect_timeout", "hostaddr", "channel_binding", "target_session_attrs"]
        {
            let error = read(&format!("postgres://me@db?{name}=wrong"), &[]).unwrap_err();
            assert!(error.to_string().contains(name), "{error}");
        }
    }
}
