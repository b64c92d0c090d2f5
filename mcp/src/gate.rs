//! The server's tools for another front-end in this process. Its calls pass the same rules as a client's.

use std::sync::Arc;

use monitor_engine::Engine;
use monitor_model::Window;
use serde_json::Value;

use crate::call::Handle;
use crate::session::Session;
use crate::{Error, Object, Options};

/// The tools, behind their rules.
pub struct Gate(Session);

/// A tool as it is listed.
#[derive(Clone, Debug)]
pub struct Listed {
    /// Its name.
    pub name: &'static str,
    /// What it does.
    pub description: &'static str,
    /// The schema of its arguments.
    pub input: Object,
    /// Whether it needs `confirm`.
    pub writes: bool,
}

/// What a call gave.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Its result, its refusal or its error.
    pub body: Value,
    /// Whether that is an error.
    pub is_error: bool,
}

impl Gate {
    /// The tools that a server with these options would have.
    pub fn open(engine: Engine, options: &Options) -> Result<Self, Error> {
        Session::new(engine, options).map(Self)
    }

    /// How to use them.
    pub fn instructions(&self) -> String {
        self.0.instructions()
    }

    /// Those that are listed.
    pub fn tools(&self) -> impl Iterator<Item = Listed> {
        self.0.listed_tools().map(|tool| Listed {
            name: tool.name,
            description: tool.description,
            input: tool.input.clone(),
            writes: tool.requires_confirmation(),
        })
    }

    /// Calls one, if there is one of that name. Cutting `run` ends it early.
    pub fn call(&self, name: &str, arguments: Object, run: &Window) -> Option<Outcome> {
        let handle = Handle { window: run.clone(), length: Arc::default() };
        let result = self.0.call(self.0.tool(name)?, arguments, &handle);
        Some(Outcome {
            body: result.structured_content.unwrap_or_default(),
            is_error: result.is_error == Some(true),
        })
    }
}
