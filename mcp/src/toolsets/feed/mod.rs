//! The Monitor Protocol's tools and resources. Their arguments and results are the protocol's own, so a write
//! takes no `confirm`, and no reply is cut: an acknowledgement would pass over what was left out.

mod notices;

use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use monitor_engine::Relay;
use monitor_feed::{Cancel, EXTENSION, Feed, PROTOCOL_VERSION, Reply, ToolSpec};
use monitor_model::{Cut, Window};
use rmcp::model::{Resource, ResourceContents, ResourceTemplate, ServerCapabilities};
use serde_json::{Value, json};

use self::notices::{Audience, Notices};
use super::{Listener, Toolset, Updated};
use crate::Object;
use crate::call::Call;
use crate::failure::Failure;
use crate::session::Session;
use crate::tool::{Effect, Tool};

const INSTRUCTIONS: &str = "To follow incidents, call monitor_subscribe with the monitor `issues`, the capabilities \
    observe and act, and the filter {\"origins\": [\"probe\"]}, and keep its token. Then monitor_pull, lease_claim the \
    subject (an issue's id), fix it, lease_complete, and monitor_ack the pull's `next`.";

#[derive(Clone, Default)]
pub(super) struct FeedTools {
    opened: Arc<Mutex<Option<Opened>>>,
    audience: Arc<Audience>,
}

struct Opened {
    feed: Feed,
    _relay: Relay,
    _notices: Notices,
}

impl FeedTools {
    /// A store that could not be opened is tried again by the next call.
    fn feed(&self, session: &Session) -> Result<Feed, Failure> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(opened) = &*opened {
            return Ok(opened.feed.clone());
        }
        let (feed, warn) = (session.engine.open_feed()?, session.options.warn);
        let _notices = Notices::start(feed.clone(), Arc::clone(&self.audience))?;
        let _relay = session.engine.keep_relaying(feed.clone(), move |news| {
            warn.inspect(|warn| warn(&news.to_string()));
        })?;
        *opened = Some(Opened { feed: feed.clone(), _relay, _notices });
        Ok(feed)
    }

    fn tool(&self, spec: ToolSpec) -> Tool {
        let (toolset, name) = (self.clone(), spec.name);
        let mut tool = Tool::new(name, spec.description, move |arguments: Object, call: &Call<'_>| {
            let feed = toolset.feed(call.session)?;
            let reply =
                until_cut(&call.handle.window, |cancel| feed.call_tool(name, arguments.into(), cancel))?;
            if reply.is_error() { Err(Failure::Protocol(reply.body)) } else { Ok(reply.body) }
        });
        let common: Vec<_> = tool.arguments().map(|(name, schema)| (name.clone(), schema.clone())).collect();
        (tool.input, tool.output) = (object(spec.input_schema), object(json!({"type": "object"})));
        tool.effect = match name {
            _ if !spec.is_write => Effect::Reads,
            "monitor_ack" | "lease_claim" => Effect::Sets,
            _ => Effect::Adds,
        };
        common
            .into_iter()
            .fold(tool.within(usize::MAX), |tool, (name, schema)| tool.with_argument(&name, schema))
    }
}

fn object(value: Value) -> Object {
    if let Value::Object(fields) = value { fields } else { Object::new() }
}

/// Runs `work` with a signal that is given when `window` is cut.
fn until_cut(window: &Window, work: impl FnOnce(&Cancel) -> Reply) -> Result<Reply, Failure> {
    let (working, cancel) = (window.dependant(Duration::MAX), Cancel::new());
    let (awaited, given) = (working.clone(), cancel.clone());
    let bridge = thread::Builder::new().name("cancel".into()).spawn(move || {
        while awaited.wait(Duration::MAX) {}
        given.cancel();
    });
    bridge.map_err(Failure::internal)?;
    let reply = work(&cancel);
    working.cut(Cut::Interrupted);
    Ok(reply)
}

/// The monitor whose definition or state is at `uri`.
fn monitor_at(uri: &str) -> Option<&str> {
    let (id, part) = uri.strip_prefix("monitor://")?.split_once('/')?;
    ["definition", "state"].contains(&part).then_some(id)
}

impl Toolset for FeedTools {
    fn instructions(&self) -> &'static str {
        INSTRUCTIONS
    }

    fn tools(&self) -> Vec<Tool> {
        monitor_feed::tools().into_iter().map(|spec| self.tool(spec)).collect()
    }

    fn advertise(&self, capabilities: &mut ServerCapabilities) {
        let resources = capabilities.resources.get_or_insert_default();
        (resources.subscribe, resources.list_changed) = (Some(true), Some(true));
        capabilities.tools.get_or_insert_default().list_changed = Some(false);
        let extension = object(json!({"version": PROTOCOL_VERSION}));
        capabilities.experimental.get_or_insert_default().insert(EXTENSION.into(), extension);
    }

    fn connected(&self, session: &Session) {
        // A read-only server touches the store only when it is asked about the feed.
        if !session.options.read_only
            && let (Err(failure), Some(warn)) = (self.feed(session), session.options.warn)
        {
            warn(failure.message());
        }
    }

    fn resource_templates(&self) -> Vec<ResourceTemplate> {
        let templates = monitor_feed::resource_templates().into_iter();
        templates
            .map(|it| {
                ResourceTemplate::new(it.uri, it.name)
                    .with_description(it.description)
                    .with_mime_type(it.mime_type)
            })
            .collect()
    }

    fn resources(&self, call: &Call<'_>) -> Result<Vec<Resource>, Failure> {
        let resources =
            self.feed(call.session)?.resources().map_err(monitor_engine::Error::from)?.into_iter();
        Ok(resources
            .map(|it| {
                Resource::new(it.uri, it.name).with_description(it.description).with_mime_type(it.mime_type)
            })
            .collect())
    }

    fn read_resource(&self, uri: &str, call: &Call<'_>) -> Option<Result<ResourceContents, Failure>> {
        monitor_at(uri)?;
        Some(self.feed(call.session).and_then(|feed| {
            let reply = feed.read_resource(uri);
            match reply.status {
                200 => {
                    Ok(ResourceContents::text(reply.body.to_string(), uri).with_mime_type("application/json"))
                }
                404 => Err(Failure::new("not_found", reply.message(), json!({}))),
                _ => Err(Failure::new("backend_unavailable", reply.message(), json!({}))),
            }
        }))
    }

    fn subscribe(
        &self,
        listener: &Listener,
        uri: &str,
        updated: Updated,
        call: &Call<'_>,
    ) -> Option<Result<(), Failure>> {
        monitor_at(uri)?;
        Some(self.feed(call.session).and_then(|_| self.audience.add(listener, uri, updated)))
    }

    fn subscribe_to_list(&self, listener: &Listener, list_changed: Updated) {
        self.audience.add_for_list(listener, list_changed);
    }

    fn unsubscribe(&self, listener: &Listener, uri: Option<&str>) {
        self.audience.remove(listener, uri);
    }
}
