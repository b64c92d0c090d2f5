//! The rules that every call passes: the runtime's identity, read-only mode, the gate, and the size.

use std::sync::{Mutex, MutexGuard, PoisonError};

use monitor_engine::Engine;
use monitor_model::clip;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};
use uuid::{Uuid, Version};

use crate::call::{Call, Handle};
use crate::failure::Failure;
use crate::fit::fit;
use crate::tool::Tool;
use crate::toolsets::{self, Toolset};
use crate::{Error, Object, Options, servers};

const UNCONFIRMED: &str = "refused: confirm=true required";

/// What the server has done so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Activity {
    pub(crate) calls: u64,
    pub(crate) last_tool: &'static str,
    pub(crate) last_result: &'static str,
}

/// One run of the server.
pub(crate) struct Session {
    pub(crate) engine: Engine,
    pub(crate) options: Options,
    pub(crate) runtime_id: String,
    pub(crate) toolsets: Vec<Box<dyn Toolset>>,
    tools: Vec<Tool>,
    activity: Mutex<Activity>,
}

impl Session {
    pub(crate) fn new(engine: Engine, options: &Options) -> Result<Self, Error> {
        let toolsets = toolsets::chosen(&options.toolsets)?;
        Ok(Self {
            tools: toolsets
                .iter()
                .flat_map(|toolset| toolset.tools())
                .map(|tool| servers::offer(tool, options))
                .collect(),
            toolsets,
            engine: engine.for_an_agent(),
            options: options.clone(),
            runtime_id: Uuid::new_v4().to_string(),
            activity: Mutex::default(),
        })
    }

    pub(crate) fn listed_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| !(self.options.read_only && tool.requires_confirmation()))
    }

    /// They name only tools that are listed.
    pub(crate) fn instructions(&self) -> String {
        let is_unlisted =
            |word: &str| self.tool(word).is_some() && self.listed_tools().all(|tool| tool.name != word);
        let can_be_followed =
            |line: &&str| !line.split(|c: char| !c.is_alphanumeric() && c != '_').any(is_unlisted);
        let parts = self
            .toolsets
            .iter()
            .map(|it| Vec::from_iter(it.instructions().lines().filter(can_be_followed)).join("\n"));
        let mode = self.options.read_only.then(|| "This server is read-only: no tool acts.".to_owned());
        Vec::from_iter(parts.chain(mode).filter(|part| !part.is_empty())).join("\n\n")
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub(crate) fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The one way from a request to a handler.
    pub(crate) fn call(&self, tool: &Tool, mut arguments: Object, handle: &Handle) -> CallToolResult {
        // Clients send null for an argument that they leave out.
        arguments.retain(|_, value| !value.is_null());
        let (mut call, pid) = (Call::new(self, handle), arguments.get("pid").and_then(Value::as_i64));
        let outcome = self.admit(tool, &mut arguments).and_then(|on_server| {
            call.on_server = on_server;
            (tool.handler)(arguments, &call)
        });
        let last_result = match &outcome {
            Ok(reply) if reply["refused"] != true => "ok",
            Ok(_) | Err(Failure::Refused(_) | Failure::Protocol(_)) => "refused",
            Err(Failure::Error { code, .. }) => code,
        };
        let mut activity = self.activity();
        *activity = Activity { calls: activity.calls + 1, last_tool: tool.name, last_result };
        drop(activity);
        match outcome {
            Ok(reply) => result(tool, reply, call.bytes.get().unwrap_or(tool.bytes)),
            Err(failure) => failed(tool, &failure, pid),
        }
    }

    /// Checks the arguments that every tool has, and takes them out. Returns the engine of a named server.
    fn admit(&self, tool: &Tool, arguments: &mut Object) -> Result<Option<Engine>, Failure> {
        if let Some(expected) = arguments.remove("expected_runtime_id") {
            self.check_identity(expected.as_str().unwrap_or_default())?;
        }
        if tool.requires_confirmation() && self.options.read_only {
            let message =
                format!("refused: {} writes, and this server was started with --read-only", tool.name);
            return Err(Failure::new("invalid_argument", message, json!({"read_only": true})));
        }
        if arguments.remove("confirm") != Some(true.into()) && tool.is_gated() {
            return Err(Failure::Refused(UNCONFIRMED.into()));
        }
        let on_server = servers::chosen(&self.engine, &self.options, tool, arguments)?;
        // An argument that was ignored could turn a call into one that nobody meant.
        let is_closed = tool.input.get("additionalProperties") == Some(&false.into());
        let known: Vec<&str> = tool.arguments().map(|(name, _)| name.as_str()).collect();
        match arguments.keys().find(|name| is_closed && !known.contains(&name.as_str())) {
            Some(unknown) => Err(Failure::invalid(format!(
                "{} has no argument {:?}; it takes {}",
                tool.name,
                clip(unknown, 60),
                known.join(", ")
            ))),
            None => Ok(on_server),
        }
    }

    fn check_identity(&self, expected: &str) -> Result<(), Failure> {
        let is_well_formed = Uuid::try_parse(expected)
            .is_ok_and(|id| id.get_version() == Some(Version::Random) && id.to_string() == expected);
        if !is_well_formed {
            return Err(Failure::invalid(
                "expected_runtime_id is not a lowercase UUIDv4; monitor_doctor gives it",
            ));
        }
        if expected != self.runtime_id {
            return Err(Failure::new(
                "instance_mismatch",
                "this is another run of the server; call monitor_doctor for its runtime_id",
                json!({"expected_runtime_id": expected, "actual_runtime_id": self.runtime_id}),
            ));
        }
        Ok(())
    }
}

fn result(tool: &Tool, mut reply: Value, bytes: usize) -> CallToolResult {
    fit(&mut reply, bytes, tool.spares);
    let mut result = CallToolResult::structured(reply.clone());
    if let Some(list) = tool.bare_list.and_then(|name| reply.as_object_mut()?.remove(name)) {
        result.content = vec![ContentBlock::text(list.to_string())];
        // A bare list cannot say what it lacks, so a second text does.
        let has_some = |name: &str| reply[name].as_array().is_some_and(|items| !items.is_empty());
        if reply["truncated"] == true || has_some("cuts") || has_some("skipped") {
            result.content.push(ContentBlock::text(reply.to_string()));
        }
    }
    result
}

pub(crate) fn failed(tool: &Tool, failure: &Failure, pid: Option<i64>) -> CallToolResult {
    let mut body = failure.body();
    if let Some(fields) = body.as_object_mut() {
        fields.extend(tool.failed.as_object().cloned().unwrap_or_default());
        fields.extend(pid.map(|pid| ("pid".to_owned(), pid.into())));
    }
    fit(&mut body, tool.bytes, &[]);
    match failure {
        Failure::Refused(_) => CallToolResult::structured(body),
        Failure::Error { .. } | Failure::Protocol(_) => CallToolResult::structured_error(body),
    }
}
