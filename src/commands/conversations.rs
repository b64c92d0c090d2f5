//! `monitor conversations`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use jiff::ZonedDateTime;
use monitor_ask::{Conversation, Message, Store, Summary, as_json, as_markdown, footer};
use monitor_report::terminal::{Column, Terminal};
use serde_json::json;

use crate::cli::Global;
use crate::dialogue::as_lines;
use crate::output;

/// List, show, export and delete the conversations of `monitor ask`
#[derive(Args)]
#[command(after_help = "Example:\n  monitor conversations list")]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List them, newest first
    #[command(after_help = "Example:\n  monitor conversations list checkout")]
    List {
        /// Only those with this in their title, in any case
        words: Option<String>,
    },
    /// Show one
    #[command(after_help = "Example:\n  monitor conversations show 3fa8")]
    Show {
        /// The id, or a unique start of it
        id: String,
    },
    /// Write one out, with all that its tools returned
    #[command(after_help = "Example:\n  monitor conversations export 3fa8 -o checkout.md")]
    Export {
        /// The id, or a unique start of it
        id: String,
        /// The format [default: json for --json or a .json file, else markdown]
        #[arg(long)]
        format: Option<Format>,
        /// The file to write [default: stdout]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Delete conversations for good. Their issues and bundles stay
    #[command(after_help = "Example:\n  monitor conversations delete 3fa8 --yes")]
    Delete(super::delete::Request),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Json,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let store = Store::of(&global.engine()?)?;
        match self.action.unwrap_or(Action::List { words: None }) {
            Action::List { words } => {
                let (listed, unread) = store.list(&words.unwrap_or_default())?;
                unread.iter().for_each(|why| output::warn(&format!("Warning: {why}")));
                output::either(global, &listed, |terminal| list(terminal, &listed))
            }
            Action::Show { id } => {
                let conversation = store.load(&id)?;
                output::either(global, &conversation, |terminal| show(terminal, &conversation))
            }
            Action::Export { id, format, output: file } => {
                let is_json = global.json
                    || file.as_ref().is_some_and(|file| file.extension().is_some_and(|it| it == "json"));
                let export = if format.map_or(is_json, |format| format == Format::Json) {
                    as_json
                } else {
                    as_markdown
                };
                output::file_or_stdout(file.as_deref(), export(&store.load(&id)?)?.as_bytes())
            }
            Action::Delete(request) => {
                let ids =
                    request.confirmed()?.iter().map(|id| store.find(id)).collect::<Result<Vec<_>, _>>()?;
                ids.iter().try_for_each(|id| store.delete(id))?;
                output::either(global, &json!({"deleted": ids}), |_| format!("Deleted {}.", ids.join(", ")))
            }
        }
    }
}

fn list(terminal: &Terminal, listed: &[Summary]) -> String {
    if listed.is_empty() {
        return "No conversation matches; `monitor ask` starts one.".into();
    }
    let row = |it: &Summary| {
        let when =
            ZonedDateTime::new(it.updated, terminal.now.time_zone().clone()).strftime("%F %H:%M").to_string();
        vec![it.id.clone(), when, it.connection.via.name().into(), it.messages.to_string(), it.title.clone()]
    };
    let columns = [
        Column::whole("ID"),
        Column::whole("LAST"),
        Column::whole("VIA"),
        Column::right("MESSAGES"),
        Column::left("TITLE"),
    ];
    terminal.table(&columns, &Vec::from_iter(listed.iter().map(row)))
}

fn show(terminal: &Terminal, conversation: &Conversation) -> String {
    let shown = conversation.messages.iter().map(|message| match message {
        Message::User { text } => format!("> {}\n", as_lines(text)),
        Message::Assistant(answer) => {
            format!(
                "{}\n\n{}",
                as_lines(&answer.text),
                terminal.facts(footer(&conversation.connection, answer))
            )
        }
    });
    Vec::from_iter(shown).join("\n")
}
