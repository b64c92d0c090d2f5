//! MCP's requests. The engine is synchronous, so each call gets a thread, and blocks no other.

use std::sync::Arc;
use std::time::Duration;

use monitor_model::{Cut, Window, clip};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ErrorCode, Implementation, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ProgressNotificationParam,
    ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult, ResourceUpdatedNotificationParam,
    ServerCapabilities, ServerConfig, SubscribeRequestParams, SubscriptionFilter, UnsubscribeRequestParams,
};
use rmcp::service::{RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use crate::call::{Call, Handle};
use crate::failure::Failure;
use crate::session::{Session, failed};
use crate::tool::Tool;
use crate::toolsets::{Listener, Updated};

pub(crate) const MOST_CALLS: u32 = 64;
const PROGRESS_EVERY: Duration = Duration::from_secs(1);
/// What a main thread has, so that a tool can decode whatever its command can.
const STACK_BYTES: usize = 8 << 20;

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

pub(crate) struct Handler {
    pub(crate) session: Arc<Session>,
    /// Cutting it cuts every call.
    pub(crate) closing: Window,
    /// Each running call holds a permit.
    pub(crate) running: Arc<Semaphore>,
}

impl Handler {
    /// Runs `work` on a thread, reports its progress, and cuts its window if it is cancelled.
    async fn work<T: Send + 'static>(
        &self,
        context: &Context,
        work: impl FnOnce(&Session, &Handle) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let permit = Arc::clone(&self.running).try_acquire_owned().map_err(|_| {
            Failure::new(
                "conflict",
                format!("{MOST_CALLS} calls are running; wait for one, or cancel it"),
                json!({}),
            )
        })?;
        let handle = Handle { window: self.closing.dependant(Duration::MAX), length: Arc::default() };
        let (session, shared, (done, mut outcome)) =
            (Arc::clone(&self.session), handle.clone(), oneshot::channel());
        let thread = std::thread::Builder::new().name("call".into()).stack_size(STACK_BYTES);
        let started = thread.spawn(move || drop((done.send(work(&session, &shared)), permit)));
        started.map_err(Failure::internal)?;

        let mut ticks = interval_at(Instant::now() + PROGRESS_EVERY, PROGRESS_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                outcome = &mut outcome => return outcome.map_err(|_| Failure::internal("the call panicked")),
                () = context.ct.cancelled(), if handle.window.is_open() => handle.window.cut(Cut::Interrupted),
                _ = ticks.tick() => report_progress(context, &handle),
            }
        }
    }
}

impl Handler {
    /// Has `updated` called whenever a resource changes. Returns whether it is one that can.
    async fn follow(
        &self,
        context: &Context,
        listener: Listener,
        uri: String,
        updated: Updated,
    ) -> Result<bool, ErrorData> {
        let taken = self.work(context, move |session, handle| {
            let call = Call::new(session, handle);
            session
                .toolsets
                .iter()
                .find_map(|toolset| toolset.subscribe(&listener, &uri, updated.clone(), &call))
                .transpose()
        });
        Ok(taken.await.flatten().map_err(protocol_error)?.is_some())
    }

    /// Sends a subscription its notices, until it is cancelled or the server closes.
    async fn listen_as(
        &self,
        listener: &Listener,
        subscription: &SubscriptionContext,
    ) -> Result<(), ErrorData> {
        let wanted = subscription.accepted();
        for uri in wanted.resource_subscriptions.iter().flatten() {
            let (sink, changed) = (subscription.sink().clone(), uri.clone());
            let updated = telling(move || {
                let (sink, changed) = (sink.clone(), changed.clone());
                async move { drop(sink.notify_resource_updated(changed).await) }
            });
            self.follow(subscription.request_context(), listener.clone(), uri.clone(), updated).await?;
        }
        if wanted.resources_list_changed == Some(true) {
            let sink = subscription.sink().clone();
            let list_changed = telling(move || {
                let sink = sink.clone();
                async move { drop(sink.notify_resource_list_changed().await) }
            });
            self.session
                .toolsets
                .iter()
                .for_each(|toolset| toolset.subscribe_to_list(listener, list_changed.clone()));
        }
        while self.closing.is_open() && timeout(PROGRESS_EVERY, subscription.cancelled()).await.is_err() {}
        Ok(())
    }
}

/// Lets any thread start the sending of a notice.
pub(crate) fn telling<Sending: Future<Output = ()> + Send + 'static>(
    send: impl Fn() -> Sending + Send + Sync + 'static,
) -> Updated {
    let runtime = tokio::runtime::Handle::current();
    Arc::new(move || drop(runtime.spawn(send())))
}

/// Progress is in seconds. It is sent aside, so that a client that does not read can still cancel.
fn report_progress(context: &Context, handle: &Handle) {
    let Some(token) = context.meta.get_progress_token() else { return };
    let elapsed = handle.window.elapsed();
    let progress = ProgressNotificationParam::new(token, elapsed.as_millis() as f64 / 1000.0);
    let progress = match handle.length.get() {
        Some(length) if elapsed <= *length => {
            progress.with_total(length.as_secs_f64()).with_message("watching")
        }
        _ => progress.with_message("finishing"),
    };
    let peer = context.peer.clone();
    tokio::spawn(async move { peer.notify_progress(progress).await });
}

fn protocol_error(failure: Failure) -> ErrorData {
    let code = match failure {
        Failure::Error { code: "not_found", .. } => ErrorCode::RESOURCE_NOT_FOUND,
        Failure::Error { code: "invalid_argument", .. } => ErrorCode::INVALID_PARAMS,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    ErrorData::new(code, failure.message().to_owned(), Some(failure.body()))
}

fn no_resource(uri: &str) -> Failure {
    Failure::new(
        "not_found",
        format!("no resource is at {:?}; resources/list shows them", clip(uri, 120)),
        json!({}),
    )
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_resources().enable_tools().build();
        self.session.toolsets.iter().for_each(|toolset| toolset.advertise(&mut capabilities));
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("monitor", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.session.instructions())
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.session.listed_tools().map(Tool::listing).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.session.tool(&request.name) else {
            let message = format!(
                "no tool is named {:?}; tools/list shows them, and --toolset adds more",
                clip(&request.name, 80)
            );
            return Err(ErrorData::new(ErrorCode::INVALID_PARAMS, message, None));
        };
        let (name, arguments) = (tool.name, request.arguments.unwrap_or_default());
        let called = self.work(&context, move |session, handle| {
            session.tool(name).map(|tool| session.call(tool, arguments, handle))
        });
        let result =
            called.await.and_then(|result| result.ok_or_else(|| Failure::internal("the tool is gone")));
        Ok(result.unwrap_or_else(|failure| failed(tool, &failure, None)).into())
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        _: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let templates = self.session.toolsets.iter().flat_map(|toolset| toolset.resource_templates());
        Ok(ListResourceTemplatesResult::with_all_items(templates.collect()))
    }

    async fn list_resources(&self, _: Page, context: Context) -> Result<ListResourcesResult, ErrorData> {
        let listed = self.work(&context, |session, handle| {
            let call = Call::new(session, handle);
            session.toolsets.iter().map(|toolset| toolset.resources(&call)).collect::<Result<Vec<_>, _>>()
        });
        Ok(ListResourcesResult::with_all_items(listed.await.flatten().map_err(protocol_error)?.concat()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let read = self.work(&context, move |session, handle| {
            let (uri, call) = (&request.uri, Call::new(session, handle));
            let read = session.toolsets.iter().find_map(|toolset| toolset.read_resource(uri, &call));
            read.unwrap_or_else(|| Err(no_resource(uri)))
        });
        Ok(ReadResourceResult::new(vec![read.await.flatten().map_err(protocol_error)?]).into())
    }

    async fn subscribe(&self, request: SubscribeRequestParams, context: Context) -> Result<(), ErrorData> {
        let (peer, notice) =
            (context.peer.clone(), ResourceUpdatedNotificationParam::new(request.uri.clone()));
        let updated = telling(move || {
            let (peer, notice) = (peer.clone(), notice.clone());
            async move { drop(peer.notify_resource_updated(notice).await) }
        });
        let is_taken = self.follow(&context, None, request.uri, updated).await?;
        is_taken
            .then_some(())
            .ok_or_else(|| protocol_error(Failure::invalid("this resource never changes; read it once")))
    }

    async fn unsubscribe(&self, request: UnsubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        self.session.toolsets.iter().for_each(|toolset| toolset.unsubscribe(&None, Some(&request.uri)));
        Ok(())
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        // rmcp takes out what the server does not advertise.
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let listener = Some(format!("{:?}", subscription.sink().id()));
        let outcome = self.listen_as(&listener, &subscription).await;
        self.session.toolsets.iter().for_each(|toolset| toolset.unsubscribe(&listener, None));
        outcome
    }
}
