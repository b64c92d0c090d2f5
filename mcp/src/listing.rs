//! What `tools/list` says beyond rmcp's types.

use rmcp::model::{ClientNotification, ClientRequest, CustomResult, ServerConfig, ServerResult};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, Service};

use crate::handler::Handler;

/// Adds `requires_confirmation` to each listed tool, for which rmcp has no field.
pub(crate) struct Server(pub(crate) Handler);

impl Service<RoleServer> for Server {
    async fn handle_request(
        &self,
        request: ClientRequest,
        context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        let listing = match self.0.handle_request(request, context).await? {
            ServerResult::ListToolsResult(listing) => listing,
            other => return Ok(other),
        };
        let mut listing = serde_json::to_value(listing)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let entries = listing["tools"].as_array_mut().into_iter().flatten();
        for (entry, tool) in entries.zip(self.0.session.listed_tools()) {
            entry["requires_confirmation"] = tool.requires_confirmation().into();
        }
        Ok(ServerResult::CustomResult(CustomResult(listing)))
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        context: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.0.handle_notification(notification, context).await
    }

    fn get_info(&self) -> ServerConfig {
        Service::get_info(&self.0)
    }
}
