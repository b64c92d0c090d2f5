//! The server under test. Only this file knows how it is run.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use monitor_feed::Reply;
use monitor_test_support::free_port;
use serde_json::Value;
use ureq::http::{Request, Response};

use crate::running::Running;
use crate::sandbox::Sandbox;
use crate::shapes;

pub(crate) const ADMIN: &str = "admin-token-of-the-tests";
/// Only a broken test takes this long.
pub(crate) const DEADLINE: Duration = Duration::from_secs(60);

/// `monitor feed serve`, in a home of its own.
pub(crate) struct Server {
    running: Option<Running>,
    pub(crate) address: SocketAddr,
    pub(crate) lines: Vec<String>,
    pub(crate) sandbox: Sandbox,
    /// The value of `--state`, if any.
    pub(crate) named_state: Option<&'static str>,
    flags: Vec<String>,
}

impl Server {
    /// As the protocol's conformance suite starts it.
    pub(crate) fn start() -> Self {
        Self::with(&[&format!("--allow-admin={ADMIN}")])
    }

    pub(crate) fn with(flags: &[&str]) -> Self {
        Self::new(Sandbox::new(), Some("~/state/feed.db"), flags)
    }

    /// On the usual store, which carries the issues.
    pub(crate) fn of_issues(sandbox: Sandbox) -> Self {
        Self::new(sandbox, None, &[])
    }

    pub(crate) fn new(sandbox: Sandbox, named_state: Option<&'static str>, flags: &[&str]) -> Self {
        let (address, flags) =
            (([127, 0, 0, 1], free_port()).into(), flags.iter().map(|&flag| flag.into()).collect());
        let mut server = Self { running: None, address, lines: Vec::new(), sandbox, named_state, flags };
        server.resume();
        server
    }

    /// Starts on the same store and port as before.
    pub(crate) fn resume(&mut self) {
        let mut command =
            self.sandbox.command(&["feed", "serve", "--port", &self.address.port().to_string()]);
        command.args(self.named_state.iter().flat_map(|state| ["--state", state])).args(&self.flags);
        let running = Running::start(&mut command);
        let has_admin = self.flags.iter().any(|flag| flag.starts_with("--allow-admin"));
        self.lines = (0..2 + usize::from(has_admin)).map(|_| running.line()).collect();
        self.address = self.lines[0].split('/').nth(2).unwrap().parse().unwrap();
        self.running = Some(running);
    }

    pub(crate) fn stop(&mut self) {
        assert!(self.running.take().unwrap().terminate().success());
    }

    /// `kill -9`.
    pub(crate) fn kill(&mut self) {
        self.running = None;
    }

    /// Its next line on stderr.
    pub(crate) fn warning(&self) -> String {
        self.running.as_ref().unwrap().warning()
    }

    pub(crate) fn state(&self) -> PathBuf {
        self.sandbox.home().join(self.named_state.unwrap().strip_prefix("~/").unwrap())
    }

    pub(crate) fn base(&self) -> String {
        format!("http://{}", self.address)
    }

    /// An empty `token` sends none.
    pub(crate) fn get(&self, path: &str, token: &str) -> Reply {
        reply(self.send("GET", path, token, &[], ""))
    }

    pub(crate) fn post(&self, path: &str, token: &str, body: Value) -> Reply {
        reply(self.send("POST", path, token, &[], &body.to_string()))
    }

    pub(crate) fn send(
        &self,
        verb: &str,
        path: &str,
        token: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Response<ureq::Body> {
        let mut request = Request::builder().method(verb).uri(format!("{}/mp/v0{path}", self.base()));
        let bearer = format!("Bearer {token}");
        for (name, value) in
            headers.iter().chain((!token.is_empty()).then_some(&("authorization", bearer.as_str())))
        {
            request = request.header(*name, *value);
        }
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(DEADLINE)).build().new_agent();
        match body {
            "" => agent.run(request.body(()).unwrap()),
            body => agent.run(request.body(body).unwrap()),
        }
        .unwrap()
    }
}

/// Every reply of every test is held against the protocol's shapes.
pub(crate) fn reply(mut response: Response<ureq::Body>) -> Reply {
    assert_eq!(response.headers()["content-type"], "application/json");
    let body = serde_json::from_reader(std::io::BufReader::new(response.body_mut().as_reader())).unwrap();
    let reply = Reply { status: response.status().as_u16(), body };
    shapes::check(&reply);
    reply
}
