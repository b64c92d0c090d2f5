//! The MCP server: the engine's operations as tools, on stdio. It parses, calls and shapes, and decides nothing.
//!
//! ```no_run
//! use monitor_engine::Engine;
//! use monitor_model::Window;
//!
//! let mut options = monitor_mcp::Options::default();
//! options.toolsets.push("processes".into());
//! monitor_mcp::serve(Engine::open(None, None), &options, &Window::endless())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arguments;
mod call;
mod failure;
mod fit;
mod gate;
mod handler;
mod lending;
mod listing;
mod reference;
mod report;
mod schema;
mod serve;
mod servers;
mod session;
mod syntax;
mod tool;
mod toolsets;
mod transport;

pub use gate::{Gate, Listed, Outcome};
pub use lending::lend;
pub use reference::reference;
pub use serve::serve;
pub use toolsets::toolset_names;

/// A JSON object.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// What to serve.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The toolsets to add to the default tools, from [`toolset_names`].
    pub toolsets: Vec<String>,
    /// Whether to unlist and refuse every tool that writes.
    pub read_only: bool,
    /// Whether to leave the temperature sensors alone.
    pub no_temperature_source: bool,
    /// Gets what goes wrong outside any call.
    pub warn: Option<fn(&str)>,
}

/// The server could not start, or lost its client.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum Error {
    #[error("{0:?} is no toolset; choose from {names}", names = toolset_names().collect::<Vec<_>>().join(", "))]
    UnknownToolset(String),
    #[error(transparent)]
    Engine(#[from] monitor_engine::Error),
    #[error("cannot start the MCP server: {0}; raise the limits on processes and open files")]
    Start(#[from] std::io::Error),
    #[error("the MCP handshake failed: {0}; start `monitor mcp serve` from an MCP client")]
    Handshake(String),
}
