//! An MCP server on a socket, whose calls the caller answers.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::{Listed, Object, Outcome};

type Answer = dyn Fn(String, Object) -> Option<Outcome> + Send + Sync;

struct Lender {
    tools: Vec<Listed>,
    answer: Arc<Answer>,
}

/// Serves `tools` until the client leaves. `answer` may block, and gives `None` once nobody is left to answer.
pub fn lend(
    client: UnixStream,
    tools: Vec<Listed>,
    answer: impl Fn(String, Object) -> Option<Outcome> + Send + Sync + 'static,
) -> io::Result<()> {
    client.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (lender, client) =
            (Lender { tools, answer: Arc::new(answer) }, tokio::net::UnixStream::from_std(client)?);
        let service = rmcp::serve_server(lender, client).await.map_err(io::Error::other)?;
        service.waiting().await.map(drop).map_err(io::Error::other)
    })
}

impl ServerHandler for Lender {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("monitor", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listing = |tool: &Listed| {
            Tool::new(tool.name, tool.description, tool.input.clone())
                .with_annotations(ToolAnnotations::new().read_only(!tool.writes))
        };
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(listing).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let answer = Arc::clone(&self.answer);
        let answered = tokio::task::spawn_blocking(move || {
            answer(request.name.into(), request.arguments.unwrap_or_default())
        });
        let outcome = answered
            .await
            .ok()
            .flatten()
            .ok_or_else(|| ErrorData::internal_error("the turn has ended", None))?;
        let content = vec![ContentBlock::text(outcome.body.to_string())];
        Ok(if outcome.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
            .into())
    }
}
