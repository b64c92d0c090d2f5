//! A turn through the `claude` or the `codex` command. Its MCP server is a relay back to this process, so its calls
//! pass the same toolbox as an API's.

mod child;
mod claude;
mod codex;
mod relay;

use std::sync::mpsc::{Sender, sync_channel};
use std::time::{Duration, Instant};

use monitor_mcp::{Object, Outcome as Reply};
use serde_json::Value;

use self::child::Child;
use self::relay::Relay;
pub use self::relay::{RELAY_COMMAND, relay};
use crate::assistant::Turn;
use crate::{Ending, Message, Outcome, Via};

/// The time that the command may take, apart from monitor's tools and the user's cards.
const OWN_TIME: Duration = Duration::from_secs(900);
const MOST_CALLS: usize = 64;
const MOST_BYTES: usize = 1 << 20;
const POLL: Duration = Duration::from_millis(25);

enum Event {
    /// A line of the command's output.
    Said(Value),
    Ended,
    Called {
        tool: String,
        arguments: Object,
        reply: Sender<Reply>,
    },
}

pub(crate) fn answer(turn: &mut Turn<'_>) -> Result<(), Ending> {
    let via = turn.conversation.connection.via;
    let unstarted =
        |cause: std::io::Error| Ending::Failed(format!("`{}` could not be started: {cause}", via.name()));
    let (sender, events) = sync_channel(64);
    let tools = turn.toolbox.tools().into_iter().chain((via == Via::Claude).then(claude::permission_tool));
    let relay = Relay::open(tools.collect(), sender.clone()).map_err(unstarted)?;
    let (command, prompt) =
        if via == Via::Claude { claude::command(turn, &relay) } else { codex::command(turn, &relay) }
            .map_err(unstarted)?;
    let mut child = Child::start(command, relay.folder(), &prompt, sender).map_err(unstarted)?;
    let (mut deadline, mut granted) = (Instant::now() + OWN_TIME, Vec::new());
    while turn.run.is_open() {
        if Instant::now() > deadline || turn.answer.text.len() > MOST_BYTES {
            return Err(Ending::Ceiling(format!(
                "`{}` did not finish within 15 minutes and 1 MiB",
                via.name()
            )));
        }
        let Ok(event) = events.recv_timeout(POLL) else { continue };
        match event {
            Event::Said(line) => {
                if let Some(ending) =
                    if via == Via::Claude { claude::read(&line, turn) } else { codex::read(&line, turn) }
                {
                    return ending;
                }
            }
            Event::Ended => {
                return Err(Ending::Failed(format!(
                    "`{}` ended without an answer: {}",
                    via.name(),
                    child.last_words()
                )));
            }
            Event::Called { .. } if turn.answer.calls.len() >= MOST_CALLS => {
                return Err(Ending::Ceiling(format!("it reached the ceiling of {MOST_CALLS} tool calls")));
            }
            Event::Called { tool, arguments, reply } => {
                let began = Instant::now();
                let _ = reply.send(serve(&tool, arguments, &mut granted, turn));
                deadline += began.elapsed();
            }
        }
    }
    Err(Ending::Stopped)
}

/// `granted` has the calls that the user has allowed and the command has yet to make. Each holds once.
fn serve(tool: &str, arguments: Object, granted: &mut Vec<(String, Object)>, turn: &mut Turn<'_>) -> Reply {
    if tool == claude::PERMISSION_TOOL {
        return Reply { body: claude::permit(&arguments, granted, turn), is_error: false };
    }
    let arguments = turn.toolbox.exact(tool, arguments);
    let grant = granted.iter().position(|(name, allowed)| name == tool && *allowed == arguments);
    // The command's own settings may have it skip the permission tool.
    let is_approved = grant.map(|place| granted.remove(place)).is_some() || turn.approve(tool, &arguments);
    let call = turn.call(tool, arguments, is_approved);
    Reply { is_error: call.outcome == Outcome::Failed, body: call.result }
}

/// The rules with the earlier messages, and the question. A command keeps nothing from one turn to the next.
fn briefing<'a>(turn: &Turn<'a>) -> (String, &'a str) {
    let (question, earlier) = turn.conversation.messages.split_last().unzip();
    let entry = |message: &Message| {
        let role = if matches!(message, Message::User { .. }) { "user" } else { "assistant" };
        format!("{}\n", serde_json::json!({"role": role, "text": message.text()}))
    };
    let earlier: String = earlier.unwrap_or_default().iter().map(entry).collect();
    let heading = if earlier.is_empty() { "" } else { "\n\nThe conversation so far, one message a line:\n" };
    (format!("{}{heading}{earlier}", turn.toolbox.instructions()), question.map_or("", Message::text))
}
