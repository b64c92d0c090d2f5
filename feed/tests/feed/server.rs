//! The server under test. Only this file knows how it is run.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use monitor_feed::{Admin, Cancel, Reply, ServeOptions, serve};
use serde_json::Value;
use tempfile::TempDir;
use ureq::http::{Request, Response};

use crate::shapes;

pub(crate) const ADMIN: &str = "admin-token-of-the-tests";
/// Only a broken test takes this long.
pub(crate) const DEADLINE: Duration = Duration::from_secs(60);

pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    pub(crate) lines: Vec<String>,
    options: ServeOptions,
    running: Option<(Cancel, JoinHandle<()>)>,
    _folder: TempDir,
}

impl Server {
    pub(crate) fn start() -> Self {
        Self::with(|_| {})
    }

    pub(crate) fn with(configure: impl FnOnce(&mut ServeOptions)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut options = ServeOptions::new(folder.path().join("feed.db"));
        options.admin = Admin::Token(ADMIN.to_owned());
        configure(&mut options);
        let address = ([127, 0, 0, 1], 0).into();
        let mut server = Self { address, lines: Vec::new(), options, running: None, _folder: folder };
        server.resume();
        server
    }

    /// Starts on the same store and port as before.
    pub(crate) fn resume(&mut self) {
        self.options.port = self.address.port();
        let (options, shutdown) = (self.options.clone(), Cancel::new());
        let (announce, ready) = mpsc::channel();
        let theirs = shutdown.clone();
        let thread = thread::spawn(move || serve(options, |it| announce.send(it).unwrap(), &theirs).unwrap());
        let ready = ready.recv_timeout(DEADLINE).unwrap();
        (self.address, self.lines, self.running) = (ready.address, ready.lines, Some((shutdown, thread)));
    }

    pub(crate) fn stop(&mut self) {
        if let Some((shutdown, thread)) = self.running.take() {
            shutdown.cancel();
            thread.join().unwrap();
        }
    }

    pub(crate) fn state(&self) -> PathBuf {
        self.options.state.clone()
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

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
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
