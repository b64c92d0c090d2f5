//! One request to a model, and its reply as it streams.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatRequest, ChatStreamEvent, StreamEnd};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::failure::Failure;
use crate::assistant::Turn;
use crate::connection::is_loopback;
use crate::{Connection, Ending, Via};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// A model on a small machine can take minutes to read a request before its first word.
const SILENCE: Duration = Duration::from_secs(300);
const LONGEST_REPLY: Duration = Duration::from_secs(900);
/// No reply within the ceiling of tokens has this many pieces, or bytes.
const MOST_PIECES: usize = 50_000;
const MOST_BYTES: usize = 1 << 20;
const POLL: Duration = Duration::from_millis(25);

pub(super) struct Api {
    client: Client,
    target: ServiceTarget,
    runtime: Runtime,
}

impl Api {
    pub(super) fn open(connection: &Connection) -> Result<Self, Ending> {
        let unusable =
            |cause: &dyn std::error::Error| Ending::Failed(format!("the client cannot start: {cause}"));
        let url = connection.url.clone().unwrap_or_default();
        #[allow(deprecated, reason = "ring builds in seconds, with a C compiler alone")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would take the key along.
        let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if url.parse().is_ok_and(|url| is_loopback(&url)) {
            http = http.no_proxy();
        }
        if url.starts_with("http:") {
            // The machine may have no certificates, and needs none.
            http = http.tls_certs_only([]);
        }
        let http = http.connect_timeout(CONNECT_TIME).read_timeout(SILENCE).timeout(LONGEST_REPLY);
        let client = Client::builder().with_reqwest(http.build().map_err(|error| unusable(&error))?);
        let kind =
            if connection.via == Via::Anthropic { AdapterKind::Anthropic } else { AdapterKind::OpenAI };
        Ok(Self {
            client: client.build().map_err(|error| unusable(&error))?,
            target: ServiceTarget {
                endpoint: Endpoint::from_owned(url),
                auth: AuthData::from_single(connection.via.key().unwrap_or("none".into())),
                model: ModelIden::new(kind, connection.model.clone().unwrap_or_default()),
            },
            runtime: tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .map_err(|error| unusable(&error))?,
        })
    }

    /// Shows the reply's text as it comes, and returns all of it.
    pub(super) fn stream(
        &self,
        request: &ChatRequest,
        most_tokens: u64,
        turn: &mut Turn<'_>,
    ) -> Result<StreamEnd, Failure> {
        let (model, run) = (Arc::new(OnceLock::new()), turn.run);
        let named = Arc::clone(&model);
        let options = ChatOptions::default()
            .with_max_tokens(most_tokens as u32)
            .with_capture_usage(true)
            .with_capture_content(true)
            .with_capture_reasoning_content(true)
            .with_capture_tool_calls(true)
            .with_raw_frame_fn(move |_, frame| {
                if named.get().is_none()
                    && let Ok(frame) = serde_json::from_str::<Value>(frame.data)
                    && let Some(name) = frame["model"].as_str().or(frame["message"]["model"].as_str())
                {
                    named.get_or_init(|| monitor_model::clip(name, 100).into_owned());
                }
            });
        let reading = async {
            let reply =
                self.client.exec_chat_stream(self.target.clone(), request.clone(), Some(&options)).await?;
            let mut events = reply.stream.take(MOST_PIECES);
            while let Some(event) = events.next().await {
                match event? {
                    ChatStreamEvent::Chunk(_) if turn.answer.text.len() > MOST_BYTES => {
                        return Err(Failure::lasting("the reply is over 1 MiB"));
                    }
                    ChatStreamEvent::Chunk(chunk) => turn.say(&chunk.content),
                    ChatStreamEvent::End(end) => return Ok(end),
                    _ => {}
                }
            }
            Err(Failure::passing("the stream broke before the reply ended"))
        };
        let stopped = async {
            while run.is_open() {
                tokio::time::sleep(POLL).await;
            }
        };
        let end = self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = stopped => Err(Failure::lasting("it was stopped")),
                end = reading => end,
            }
        });
        turn.answer.reported.model = model.get().cloned().or(turn.answer.reported.model.take());
        end
    }
}
