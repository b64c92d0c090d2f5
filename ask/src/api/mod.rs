//! A turn over an API: monitor's own loop between the model and the tools.

mod failure;
mod request;

use std::time::Duration;

use genai::chat::{ChatMessage, ChatRequest, StopReason, StreamEnd, Tool, ToolResponse};
use serde_json::Value;

use self::request::Api;
use crate::assistant::Turn;
use crate::{Ending, Message};

const MOST_STEPS: usize = 8;
const MOST_TOKENS: u64 = 100_000;
const LONGEST_REPLY: u64 = 4096;
const SHORTEST_REPLY: u64 = 256;
/// Where a server counts no tokens, and for a request that is yet to be sent.
const BYTES_IN_A_TOKEN: u64 = 3;
const ATTEMPTS: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(crate) fn answer(turn: &mut Turn<'_>) -> Result<(), Ending> {
    let api = Api::open(&turn.conversation.connection)?;
    let said = turn.conversation.messages.iter().filter(|message| !message.text().trim().is_empty());
    let messages = said.map(|message| match message {
        Message::User { text } => ChatMessage::user(text.clone()),
        Message::Assistant(answer) => ChatMessage::assistant(answer.text.clone()),
    });
    let tools = turn.toolbox.tools().into_iter();
    let tools = tools
        .map(|tool| Tool::new(tool.name).with_description(tool.description).with_schema(tool.input.into()));
    let mut request =
        ChatRequest::new(messages.collect()).with_system(turn.toolbox.instructions()).with_tools(tools);
    // The tokens of the turn so far, and the size of the last request with its reply, in tokens and in bytes.
    let (mut spent, mut last) = (0, (0, 0));
    loop {
        let bytes = size(&request);
        let expected = last.0 + bytes.saturating_sub(last.1) / BYTES_IN_A_TOKEN;
        let room = MOST_TOKENS.saturating_sub(spent + expected).min(LONGEST_REPLY);
        if room < SHORTEST_REPLY {
            let why = "it reached the ceiling of 100,000 tokens; ask for less, or start a new conversation";
            return Err(Ending::Ceiling(why.into()));
        }
        let end = reply(&api, &request, room, turn)?;
        let usage = end
            .captured_usage
            .as_ref()
            .and_then(|it| Some(i64::from(it.prompt_tokens?) + i64::from(it.completion_tokens?)));
        let counted = usage.and_then(|tokens| u64::try_from(tokens).ok()).filter(|tokens| *tokens > 0);
        if let Some(tokens) = counted {
            *turn.answer.reported.tokens.get_or_insert(0) += tokens;
        }
        let reply_bytes = size(&end.captured_content);
        last = (counted.unwrap_or(expected + reply_bytes / BYTES_IN_A_TOKEN), bytes + reply_bytes);
        spent += last.0;
        match end.captured_stop_reason {
            // A call that was cut short is not the one that was meant.
            Some(StopReason::MaxTokens(_)) => {
                return Err(Ending::Ceiling(format!("the reply was cut at {room} tokens")));
            }
            Some(StopReason::ContentFilter(_)) => {
                return Err(Ending::Failed("the provider's filter ended the reply".into()));
            }
            _ => {}
        }
        let calls = Vec::from_iter(end.captured_tool_calls().into_iter().flatten().cloned());
        let Some(asking) = end.into_assistant_message_for_tool_use() else { return Ok(()) };
        let mut results = Vec::new();
        for call in calls {
            if turn.answer.calls.len() >= MOST_STEPS || !turn.run.is_open() {
                return Err(Ending::Ceiling(format!(
                    "it reached the ceiling of {MOST_STEPS} tool steps; ask again to go on"
                )));
            }
            let arguments = match call.fn_arguments {
                Value::Object(arguments) => arguments,
                Value::Null => Default::default(),
                Value::String(text) if text.is_empty() => Default::default(),
                // The tool's refusal tells the model what it takes.
                other => [("arguments".to_owned(), other)].into_iter().collect(),
            };
            let arguments = turn.toolbox.exact(&call.fn_name, arguments);
            let is_approved = turn.approve(&call.fn_name, &arguments);
            results.push(ToolResponse::new(
                call.call_id,
                turn.call(&call.fn_name, arguments, is_approved).result.to_string(),
            ));
        }
        request.messages.extend([asking, ChatMessage::from(results)]);
    }
}

fn size(value: &impl serde::Serialize) -> u64 {
    serde_json::to_vec(value).map_or(0, |bytes| bytes.len() as u64)
}

/// One whole reply. A request has no effect of its own, so one that failed for a passing reason is sent again.
fn reply(api: &Api, request: &ChatRequest, room: u64, turn: &mut Turn<'_>) -> Result<StreamEnd, Ending> {
    let (before, mut attempt) = (turn.answer.text.len(), 0);
    loop {
        let streamed = api.stream(request, room, turn);
        turn.pause();
        let failure = match streamed {
            Ok(end) => return Ok(end),
            Err(failure) => failure,
        };
        let wait = failure.wait.unwrap_or(Duration::from_secs(1 << attempt));
        attempt += 1;
        if !failure.may_pass || attempt >= ATTEMPTS || wait > LONGEST_WAIT || !turn.run.is_open() {
            let asks = failure
                .wait
                .map(|wait| format!(", and asks for a wait of {} s", wait.as_secs()))
                .unwrap_or_default();
            return Err(Ending::Failed(format!(
                "{}{asks}; the question is saved, and --continue goes on",
                failure.what
            )));
        }
        turn.front.status(&format!("{}; asking again in {:.0} s", failure.what, wait.as_secs_f64()));
        turn.answer.text.truncate(before);
        turn.run.wait(wait);
    }
}
