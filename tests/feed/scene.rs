//! Monitors and subscriptions to try things on.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use monitor_feed::Reply;
use serde_json::{Value, json};

use crate::server::{ADMIN, DEADLINE, Server};

pub(crate) struct Monitor<'a> {
    pub(crate) server: &'a Server,
    pub(crate) id: String,
    pub(crate) token: String,
}

pub(crate) struct Subscription<'a> {
    server: &'a Server,
    pub(crate) id: String,
    pub(crate) token: String,
}

impl Server {
    /// A public monitor that allows `act`, with the types `test.a` and `test.b`.
    pub(crate) fn monitor(&self) -> Monitor<'_> {
        self.monitor_with(json!({}))
    }

    pub(crate) fn monitor_with(&self, fields: Value) -> Monitor<'_> {
        let usual = json!({"visibility": "public", "capabilities": ["observe", "act"], "types": ["test.a", "test.b"]});
        let body = expect(self.post("/monitors", "", over(usual, fields)), 201);
        Monitor { server: self, id: text(&body["monitor"]["id"]), token: text(&body["owner_token"]) }
    }

    /// `monitor feed subscribe NAME`.
    pub(crate) fn follow_issues(&self, name: &str) -> Subscription<'_> {
        let mut arguments = vec!["feed", "subscribe", name];
        arguments.extend(self.named_state.iter().flat_map(|state| ["--state", state]));
        let granted = self.sandbox.json(&arguments);
        Subscription { server: self, id: text(&granted["subscription"]), token: text(&granted["token"]) }
    }

    pub(crate) fn compact(&self, seq: u64) -> Value {
        expect(self.post("/admin/compact", ADMIN, json!({"upto_seq": seq})), 200)
    }
}

impl<'a> Monitor<'a> {
    pub(crate) fn post(&self, action: &str, body: Value) -> Reply {
        self.server.post(&format!("/monitors/{}/{action}", self.id), &self.token, body)
    }

    pub(crate) fn try_publish(&self, fields: Value) -> Reply {
        self.post("observations", over(json!({"type": "test.a"}), fields))
    }

    /// Returns the seq.
    pub(crate) fn publish(&self, fields: Value) -> u64 {
        number(&expect(self.try_publish(fields), 201)["seq"])
    }

    pub(crate) fn state(&self) -> Value {
        expect(self.server.get(&format!("/monitors/{}/state", self.id), &self.token), 200)
    }

    pub(crate) fn try_subscribe(&self, name: &str, token: &str, fields: Value) -> Reply {
        self.server.post(
            "/subscriptions",
            token,
            over(json!({"monitor": self.id, "subscriber": name}), fields),
        )
    }

    pub(crate) fn subscribe_with(&self, name: &str, fields: Value) -> Subscription<'a> {
        let body = expect(self.try_subscribe(name, &self.token, fields), 201);
        Subscription {
            server: self.server,
            id: text(&body["subscription"]["id"]),
            token: text(&body["token"]),
        }
    }

    /// It may act, and sees only the `test.*` types.
    pub(crate) fn subscribe(&self, name: &str) -> Subscription<'a> {
        self.subscribe_with(
            name,
            json!({"capabilities": ["observe", "act"], "filter": {"types": ["test.*"]}}),
        )
    }

    /// The payloads of one type of protocol observation.
    pub(crate) fn logged(&self, event: &str) -> Vec<Value> {
        let types = [format!("ai.mentu.monitor.{event}")];
        let page = self.subscribe_with("auditor", json!({"filter": {"types": types}})).page("limit=200");
        page["observations"].as_array().unwrap().iter().map(|it| it["data"]["payload"].clone()).collect()
    }
}

impl Subscription<'_> {
    /// `monitor feed …` for this subscription, with the token in the environment.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.server.sandbox.command(&["feed"]);
        command.args(arguments).args(["--base", &self.server.base(), "--subscription", &self.id]);
        command.env("MONITOR_FEED_TOKEN", &self.token);
        command
    }

    pub(crate) fn pull(&self, query: &str) -> Reply {
        self.server.get(&format!("/subscriptions/{}/pull?{query}", self.id), &self.token)
    }

    pub(crate) fn page(&self, query: &str) -> Value {
        expect(self.pull(query), 200)
    }

    pub(crate) fn post(&self, action: &str, body: Value) -> Reply {
        self.server.post(&format!("/subscriptions/{}/{action}", self.id), &self.token, body)
    }

    pub(crate) fn ack(&self, cursor: u64) -> Reply {
        self.post("ack", json!({"cursor": cursor}))
    }

    pub(crate) fn lease(&self, action: &str, subject: &str) -> Reply {
        self.post(&format!("leases/{action}"), json!({"subject": subject}))
    }
}

#[track_caller]
pub(crate) fn expect(reply: Reply, status: u16) -> Value {
    assert_eq!(reply.status, status, "{}", reply.body);
    reply.body
}

#[track_caller]
pub(crate) fn refused(reply: Reply, status: u16, code: &str) -> Value {
    assert_eq!(reply.body["code"], code, "{}", reply.body);
    expect(reply, status)
}

pub(crate) fn seqs(page: &Value) -> Vec<u64> {
    page["observations"].as_array().unwrap().iter().map(|it| text(&it["id"]).parse().unwrap()).collect()
}

#[track_caller]
pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

#[track_caller]
pub(crate) fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub(crate) fn over(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

#[track_caller]
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < DEADLINE, "it never happened");
        thread::sleep(Duration::from_millis(25));
    }
}
