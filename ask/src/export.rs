//! A conversation for others to read, and what monitor says under each answer.

use monitor_model::{clip, printable};
use serde::Serialize;
use serde_json::Value;

use crate::{Answer, Call, Connection, Conversation, Ending, Error, Message, Outcome};

const MAX_BYTES: usize = 8 << 20;
/// Only saved messages are exported, and nothing tells whether another is on its way.
const COMPLETION: &str = "unknown";

fn describe(call: &Call) -> String {
    let outcome = match call.outcome {
        Outcome::Done => String::new(),
        Outcome::Denied => ": denied".into(),
        Outcome::Refused => format!(": {}", call.result["reason"].as_str().unwrap_or("refused")),
        Outcome::Failed => format!(": failed, {}", call.result["message"].as_str().unwrap_or_default()),
    };
    format!("{} {}{outcome}", call.tool, clip(&Value::from(call.arguments.clone()).to_string(), 300))
}

/// What monitor itself knows of an answer, each fact with its label.
pub fn footer(connection: &Connection, answer: &Answer) -> Vec<(&'static str, String)> {
    let mut facts = Vec::from_iter(answer.calls.iter().map(|call| ("Called", describe(call))));
    facts
        .extend(answer.calls.is_empty().then(|| ("Called", "no tool, so nothing above was measured".into())));
    for (label, places) in
        [("Issue", ["/issue_id", "/issue/id"]), ("Bundle", ["/evidence_uri", "/stash/uri"])]
    {
        let done = answer.calls.iter().filter(|call| call.outcome == Outcome::Done);
        for name in
            done.filter_map(|call| places.iter().find_map(|place| call.result.pointer(place)?.as_str()))
        {
            let fact = (label, name.to_owned());
            facts.extend((!facts.contains(&fact)).then_some(fact));
        }
    }
    facts.extend(answer.ungrounded.iter().map(|place| ("Unproven", format!("{place} came from no tool"))));
    facts.extend(match &answer.ending {
        Ending::Answered => None,
        Ending::Unfinished => Some(("Ended", "it was not seen to finish".into())),
        Ending::Stopped => Some(("Ended", "it was stopped".into())),
        Ending::Ceiling(why) | Ending::Failed(why) => Some(("Ended", why.clone())),
    });
    let reported = &answer.reported;
    let (tokens, cost) =
        (reported.tokens.map(|it| format!("{it} tokens")), reported.cost_usd.map(|it| format!("${it:.2}")));
    let said = Vec::from_iter([reported.model.clone(), tokens, cost].into_iter().flatten()).join(", ");
    facts.push(("Asked", connection.to_string()));
    facts.push(("Reported", if said.is_empty() { "nothing".into() } else { said }));
    facts
}

fn bounded(text: String) -> Result<String, Error> {
    if text.len() > MAX_BYTES { Err(Error::ExportTooLarge) } else { Ok(text) }
}

/// Its messages and tool data as JSON.
pub fn as_json(conversation: &Conversation) -> Result<String, Error> {
    #[derive(Serialize)]
    struct Export<'a> {
        schema: &'a str,
        completion_status: &'a str,
        #[serde(flatten)]
        conversation: &'a Conversation,
    }
    let export = Export { schema: "monitor.conversation/1", completion_status: COMPLETION, conversation };
    // Its keys are all strings, so it cannot fail to serialise.
    bounded(serde_json::to_string_pretty(&export).unwrap_or_default() + "\n")
}

/// Text as a code block that it cannot end, so that a model's links and images stay text.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, lines) = ("`".repeat(longest.max(2) + 1), Vec::from_iter(text.lines().map(printable)));
    format!("{fence}\n{}\n{fence}", lines.join("\n"))
}

/// The same as Markdown.
pub fn as_markdown(conversation: &Conversation) -> Result<String, Error> {
    let (id, updated) = (printable(&conversation.id), conversation.updated);
    let mut parts = vec![
        format!("# Conversation {id}"),
        format!("Last saved {updated:.0}. `completion_status`: {COMPLETION}."),
    ];
    for message in &conversation.messages {
        let Message::Assistant(answer) = message else {
            parts.extend(["## Question".into(), fenced(message.text())]);
            continue;
        };
        let facts = footer(&conversation.connection, answer)
            .into_iter()
            .map(|(label, fact)| format!("{label:9} {}\n", printable(&fact)));
        parts.extend(["## Answer".into(), fenced(&answer.text), fenced(&facts.collect::<String>())]);
        for (index, call) in answer.calls.iter().enumerate() {
            parts.extend([
                format!("### Call {}", index + 1),
                fenced(&serde_json::to_string_pretty(call).unwrap_or_default()),
            ]);
        }
    }
    bounded(parts.join("\n\n") + "\n")
}
