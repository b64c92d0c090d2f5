//! PostgreSQL, with passwords and TLS.

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::Signal;

use crate::site::{Site, output_of};
use crate::{certificates, free_port, installed};

/// The password of the superuser `admin`.
pub const PASSWORD: &str = "pg-sesame-7c1f";

const ACCESS: &str = "local all socket_user scram-sha-256
local all all trust
hostssl all certified 127.0.0.1/32 cert
host all trusted 127.0.0.1/32 trust
host all all 127.0.0.1/32 scram-sha-256
";

/// A running server.
pub struct Postgres {
    site: Site,
    port: u16,
    databases: AtomicUsize,
}

impl Postgres {
    /// The server of all the tests in this process that leave it running.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<Option<Postgres>> = OnceLock::new();
        SHARED.get_or_init(Self::start).as_ref()
    }

    /// A server of the caller's own, or `None` if PostgreSQL is not installed.
    pub fn start() -> Option<Self> {
        if !installed(&["postgres", "initdb", "psql", "openssl", "pgrep"]) {
            return None;
        }
        let (site, port) = (Site::new(&[]), free_port());
        output_of(site.command("initdb").args(["-D", "data", "-U", "admin", "-E", "UTF8", "--no-sync"]))
            .unwrap();
        fs::write(site.folder().join("data/pg_hba.conf"), ACCESS).unwrap();
        certificates::make(&site);
        let mut server = Self { site, port, databases: AtomicUsize::new(0) };
        server.start_with(Some("server"));
        server.sql(
            "postgres",
            &format!("ALTER ROLE admin PASSWORD '{PASSWORD}'; CREATE ROLE trusted SUPERUSER LOGIN"),
        );
        Some(server)
    }

    /// Starts it again after [`kill`](Self::kill), with the certificate `server` or `self-signed`, or without TLS.
    pub fn start_with(&mut self, certificate: Option<&str>) {
        let folder = self.site.folder().display().to_string();
        let mut line =
            format!("postgres -D data -h 127.0.0.1 -p {} -k {folder} --max_connections=200", self.port);
        line += " --shared_memory_type=mmap --dynamic_shared_memory_type=mmap";
        if let Some(name) = certificate {
            line += &format!(
                " --ssl=on --ssl_cert_file=../{name}.crt --ssl_key_file=../{name}.key --ssl_ca_file=../ca.crt"
            );
        }
        // A killed child that has yet to exit would make the new server refuse the folder.
        let _ = fs::remove_file(self.file("data/postmaster.pid"));
        self.site.launch("QUIT", &line.split(' ').map(str::to_owned).collect::<Vec<_>>());
        self.site.wait_until(|| self.try_sql("postgres", "SELECT 1"));
    }

    /// SIGKILL for all its processes.
    pub fn kill(&mut self) {
        self.site.kill();
    }

    /// While it is frozen, new connections are accepted by the kernel and never answered.
    pub fn set_frozen(&self, frozen: bool) {
        self.site.signal(if frozen { Signal::STOP } else { Signal::CONT });
    }

    /// Creates an empty database, and returns its name.
    pub fn new_database(&self) -> String {
        let name = format!("issues_{}", self.databases.fetch_add(1, Ordering::Relaxed));
        self.sql("postgres", &format!("CREATE DATABASE {name}"));
        name
    }

    /// The URL of a database, with the superuser and the password.
    pub fn url(&self, database: &str) -> String {
        self.url_as(&format!("admin:{PASSWORD}"), database)
    }

    /// The URL of a database for `user` or `user:password`. The superuser `trusted` needs no password.
    pub fn url_as(&self, login: &str, database: &str) -> String {
        format!("postgres://{login}@127.0.0.1:{}/{database}", self.port)
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// A file in its folder, which holds its socket and the certificates.
    pub fn file(&self, name: &str) -> PathBuf {
        self.site.folder().join(name)
    }

    /// Runs SQL as the superuser, and returns the rows with `|` between their columns.
    pub fn sql(&self, database: &str, sql: &str) -> String {
        self.try_sql(database, sql).unwrap()
    }

    fn try_sql(&self, database: &str, sql: &str) -> Result<String, String> {
        let mut psql = self.site.command("psql");
        psql.env("PGCLIENTENCODING", "UTF8").arg("-h").arg(self.site.folder());
        output_of(psql.args([
            "-p",
            &self.port.to_string(),
            "-U",
            "admin",
            "-XAtq",
            "-d",
            database,
            "-c",
            sql,
        ]))
    }
}
