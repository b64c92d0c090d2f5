//! `monitor ask`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use monitor_ask::{ALLOWABLE, Assistant, Ending, Error, Via, Wishes, footer};
use monitor_model::Window;
use serde_json::json;

use crate::cli::Global;
use crate::dialogue::Dialogue;
use crate::interrupt::Turns;
use crate::output;

/// Ask in words. A model answers from monitor's tools, and you approve each call that acts
#[derive(Args)]
#[command(after_help = "Examples:
  monitor ask \"why is checkout slow?\"
  monitor ask                          (a conversation)
  monitor ask --continue \"and is it fixed now?\"
  monitor ask --via openai --model qwen3 --allow investigate \"what is leaking?\"")]
pub(crate) struct Command {
    /// The question [default: a conversation, one question a line]
    question: Vec<String>,
    /// The connection [default: the first of these that is set up]
    #[arg(long, env = "MONITOR_ASK_VIA", value_parser = via_parser())]
    via: Option<Via>,
    /// The model
    #[arg(long, env = "MONITOR_ASK_MODEL")]
    model: Option<String>,
    /// How hard the model of `claude` or `codex` is to think, such as low or high
    #[arg(long)]
    effort: Option<String>,
    /// Go on with the latest conversation, or with --continue=ID another
    #[arg(short = 'c', long = "continue", value_name = "ID", num_args = 0..=1, require_equals = true)]
    resume: Option<Option<String>>,
    /// Allow these without asking: investigate, profile, attach, replay, resolve, ignore, reopen. Never a kill
    #[arg(long, value_delimiter = ',', value_name = "NAMES", value_parser = parse_allowed)]
    allow: Vec<String>,
}

fn via_parser() -> impl TypedValueParser<Value = Via> {
    PossibleValuesParser::new(Via::ALL.map(Via::name))
        .try_map(|name| Via::ALL.into_iter().find(|via| via.name() == name).ok_or("no such connection"))
}

fn parse_allowed(name: &str) -> Result<String, String> {
    let names = ALLOWABLE.map(|(name, _)| name);
    let why =
        || format!("choose from {}; a kill or a recording can never be allowed in advance", names.join(", "));
    names.contains(&name).then(|| name.into()).ok_or_else(why)
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let (engine, wishes) =
            (global.engine()?, Wishes { via: self.via, model: self.model, effort: self.effort });
        let opened = match self.resume {
            Some(id) => Assistant::resume(&engine, id.as_deref(), &wishes, self.allow),
            None => Assistant::start(&engine, &wishes, self.allow),
        };
        if let Err(Error::NotSetUp) = opened {
            output::warn("Set up one of these, and choose among several with --via:");
            Via::ALL.iter().for_each(|via| output::warn(&format!("  {:10} {}", via.name(), via.setup())));
        }
        let (mut assistant, turns, mut dialogue) = (opened?, Turns::new()?, Dialogue::new(!global.json));
        let question = self.question.join(" ");
        if !question.trim().is_empty() {
            return turn(global, &mut assistant, &question, &mut dialogue, &turns.next());
        }
        if !self.question.is_empty() {
            bail!("the question is empty; leave it out for a conversation");
        }
        if io::stdin().is_terminal() {
            output::warn(&format!(
                "Asking {}. Ctrl-C stops an answer, and Ctrl-D ends.",
                assistant.conversation().connection
            ));
        }
        let mut code = ExitCode::SUCCESS;
        while let Some(question) = dialogue.read_line("> ", &turns.next()) {
            if !question.is_empty() {
                code = turn(global, &mut assistant, &question, &mut dialogue, &turns.next())?;
            }
        }
        Ok(code)
    }
}

fn turn(
    global: &Global,
    assistant: &mut Assistant,
    question: &str,
    dialogue: &mut Dialogue,
    run: &Window,
) -> Result<ExitCode> {
    let answer = assistant.ask(question, dialogue, run)?;
    let conversation = assistant.conversation();
    dialogue.end_line();
    let document =
        json!({"conversation": conversation.id, "requested": conversation.connection, "answer": answer});
    output::either(global, &document, |terminal| {
        let facts =
            footer(&conversation.connection, &answer).into_iter().chain([("Saved", conversation.id.clone())]);
        format!("\n{}", terminal.facts(facts))
    })?;
    Ok(if answer.ending == Ending::Answered { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
