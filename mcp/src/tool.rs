//! A tool: what it says of itself, and the function behind it.

use std::sync::Arc;

use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::call::Call;
use crate::failure::Failure;
use crate::fit::Spare;
use crate::{Object, schema};

/// The size of a reply at default arguments.
const USUAL_BYTES: usize = 32_000;

type Handler = Box<dyn Fn(Object, &Call<'_>) -> Result<Value, Failure> + Send + Sync>;

/// What a tool does to the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    /// A second call with the same arguments changes nothing more.
    Sets,
    Adds,
    Destroys,
}

pub(crate) struct Tool {
    pub(crate) name: &'static str,
    pub(crate) description: &'static str,
    pub(crate) effect: Effect,
    pub(crate) leaves_this_host: bool,
    pub(crate) input: Object,
    pub(crate) output: Object,
    /// The fields that a refusal or an error has too, such as `killed: false`.
    pub(crate) failed: Value,
    /// The list that stands for the whole result as text.
    pub(crate) bare_list: Option<&'static str>,
    pub(crate) bytes: usize,
    pub(crate) spares: &'static [Spare],
    pub(crate) handler: Handler,
}

impl Tool {
    /// A tool that only reads this host. Its schemas come from the handler's types.
    pub(crate) fn new<A: DeserializeOwned + JsonSchema, R: Serialize + JsonSchema>(
        name: &'static str,
        description: &'static str,
        handler: impl Fn(A, &Call<'_>) -> Result<R, Failure> + Send + Sync + 'static,
    ) -> Self {
        let handler = move |arguments: Object, call: &Call<'_>| {
            let arguments = serde_path_to_error::deserialize(Value::Object(arguments))
                .map_err(|error| Failure::invalid(error.to_string()))?;
            serde_json::to_value(handler(arguments, call)?).map_err(Failure::internal)
        };
        let tool = Self {
            name,
            description,
            effect: Effect::Reads,
            leaves_this_host: false,
            input: schema::of_arguments::<A>(),
            output: schema::of_reply::<R>(),
            failed: json!({}),
            bare_list: None,
            bytes: USUAL_BYTES,
            spares: &[],
            handler: Box::new(handler),
        };
        let expected = "Refuse the call unless this is the runtime_id that monitor_doctor gave.";
        tool.with_argument("expected_runtime_id", json!({"type": "string", "description": expected}))
    }

    /// Adds an argument that the session reads, and the handler never sees.
    pub(crate) fn with_argument(mut self, name: &str, schema: Value) -> Self {
        if let Some(Value::Object(properties)) = self.input.get_mut("properties") {
            properties.insert(name.into(), schema);
        }
        self
    }

    /// Puts it behind the gate. `flag` is the field of its result that says whether it acted.
    pub(crate) fn writes(mut self, effect: Effect, flag: &str) -> Self {
        if let Value::Array(required) = self.input.entry("required").or_insert(json!([])) {
            required.push("confirm".into());
        }
        let confirm = json!({"type": "boolean", "description": "Must be true, or nothing is done."});
        Self { effect, failed: json!({flag: false}), ..self }.with_argument("confirm", confirm)
    }

    pub(crate) fn failing_with(self, failed: Value) -> Self {
        Self { failed, ..self }
    }

    pub(crate) fn leaving_this_host(self) -> Self {
        Self { leaves_this_host: true, ..self }
    }

    /// Its text is this list alone. Structured content has to be an object, and keeps the other fields.
    pub(crate) fn bare(self, list: &'static str) -> Self {
        Self { bare_list: Some(list), ..self }
    }

    pub(crate) fn within(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    pub(crate) fn sparing(self, spares: &'static [Spare]) -> Self {
        Self { spares, ..self }
    }

    pub(crate) fn requires_confirmation(&self) -> bool {
        self.effect != Effect::Reads
    }

    /// Whether the server, too, asks for `confirm`.
    pub(crate) fn is_gated(&self) -> bool {
        self.arguments().any(|(name, _)| name == "confirm")
    }

    pub(crate) fn arguments(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.input.get("properties").and_then(Value::as_object).into_iter().flatten()
    }

    pub(crate) fn listing(&self) -> rmcp::model::Tool {
        let hints = ToolAnnotations::new()
            .read_only(self.effect == Effect::Reads)
            .destructive(self.effect == Effect::Destroys)
            .idempotent(matches!(self.effect, Effect::Reads | Effect::Sets))
            .open_world(self.leaves_this_host);
        rmcp::model::Tool::new(self.name, self.description, self.input.clone())
            .with_raw_output_schema(Arc::new(schema::outline(&self.output)))
            .with_annotations(hints)
    }
}
