//! One conversation, a turn at a time.

use std::fs::File;

use jiff::Timestamp;
use monitor_engine::Engine;
use monitor_mcp::Object;
use monitor_model::{Window, clip, mask};

use crate::connection::without_keys;
use crate::grounding::ungrounded;
use crate::screen::Screen;
use crate::toolbox::Toolbox;
use crate::{
    Answer, Call, Connection, Conversation, Ending, Error, Message, Store, Via, Wishes, api, commands,
};

const TITLE_LENGTH: usize = 80;
const LONGEST_QUESTION: usize = 64 << 10;

/// A call that waits for the user.
#[derive(Debug)]
pub struct Card<'a> {
    /// The tool.
    pub tool: &'a str,
    /// Its arguments, exactly as it would get them.
    pub arguments: &'a Object,
    /// The process that they name now.
    pub process: Option<String>,
}

/// Whoever shows a turn, and speaks for the user. Text from a model or a tool comes as it is.
pub trait Front {
    /// Says what will leave the machine. Returns whether to go on.
    fn disclose(&mut self, what: &str, run: &Window) -> bool;
    /// Shows the next piece of the answer.
    fn text(&mut self, piece: &str);
    /// Says what is going on.
    fn status(&mut self, what: &str);
    /// Returns whether the user allows a call.
    fn approve(&mut self, card: &Card<'_>, run: &Window) -> bool;
}

/// A conversation that is open.
pub struct Assistant {
    store: Store,
    toolbox: Toolbox,
    conversation: Conversation,
    lock: Option<File>,
}

/// What a connection works with during one turn.
pub(crate) struct Turn<'a> {
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) front: &'a mut dyn Front,
    pub(crate) run: &'a Window,
    /// It ends with the question.
    pub(crate) conversation: &'a Conversation,
    pub(crate) answer: Answer,
    store: &'a Store,
    /// Whether the next text begins a paragraph.
    has_paused: bool,
    screen: Screen,
}

impl Assistant {
    /// A new conversation. `allowed` has names from [`ALLOWABLE`](crate::ALLOWABLE). Nothing is sent or stored yet.
    pub fn start(engine: &Engine, wishes: &Wishes, allowed: Vec<String>) -> Result<Self, Error> {
        let connection = Connection::choose(wishes)?;
        let random = getrandom::u64()
            .map_err(|cause| Error::Setup(format!("the system has no random numbers: {cause}")))?;
        let id = format!("{:012x}", random >> 16);
        let conversation = Conversation {
            id,
            title: String::new(),
            updated: Timestamp::now(),
            connection,
            messages: Vec::new(),
        };
        Self::open(engine, conversation, None, allowed)
    }

    /// The conversation whose id starts with `id`, or else the latest.
    pub fn resume(
        engine: &Engine,
        id: Option<&str>,
        wishes: &Wishes,
        allowed: Vec<String>,
    ) -> Result<Self, Error> {
        let store = Store::of(engine)?;
        let id = match id {
            Some(id) => store.find(id)?,
            None => store.list("")?.0.into_iter().next().ok_or(Error::NoneYet)?.id,
        };
        let (lock, conversation) = (store.lock(&id)?, store.load(&id)?);
        conversation.connection.check_resumable(wishes)?;
        Self::open(engine, conversation, Some(lock), allowed)
    }

    fn open(
        engine: &Engine,
        conversation: Conversation,
        lock: Option<File>,
        allowed: Vec<String>,
    ) -> Result<Self, Error> {
        // codex cannot pause for a card.
        let toolbox = Toolbox::new(engine, conversation.connection.via == Via::Codex, allowed)?;
        Ok(Self { store: Store::of(engine)?, toolbox, conversation, lock })
    }

    /// What has been said so far.
    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    /// Saves a question, and then has it answered. Cutting `run` stops the answer.
    pub fn ask(&mut self, question: &str, front: &mut dyn Front, run: &Window) -> Result<Answer, Error> {
        let Self { store, toolbox, conversation, lock } = self;
        if question.len() > LONGEST_QUESTION {
            return Err(Error::Setup("the question is over 64 KiB, and was not sent; shorten it".into()));
        }
        if !store.has_disclosed(&conversation.connection) {
            if !front.disclose(&conversation.connection.disclosure(), run) {
                return Err(Error::Setup("nothing was sent".into()));
            }
            store.note_disclosed(&conversation.connection)?;
        }
        if lock.is_none() {
            *lock = Some(store.lock(&conversation.id)?);
        }
        store.check_room(&conversation.id)?;
        let text = mask(&without_keys(question)).into_owned();
        if conversation.messages.is_empty() {
            conversation.title = clip(text.lines().next().unwrap_or_default(), TITLE_LENGTH).into();
        }
        conversation.messages.push(Message::User { text });
        conversation.updated = Timestamp::now();
        store.save(conversation)?;

        let mut turn = Turn {
            toolbox,
            front,
            run,
            conversation,
            answer: Answer::default(),
            store,
            has_paused: false,
            screen: Screen::default(),
        };
        let ending = match conversation.connection.via {
            Via::Anthropic | Via::OpenAi => api::answer(&mut turn),
            Via::Claude | Via::Codex => commands::answer(&mut turn),
        };
        turn.pause();
        let mut answer = turn.answer;
        answer.ending = match ending {
            Ok(()) if answer.text.trim().is_empty() => Ending::Failed("the model gave no answer".into()),
            Ok(()) => Ending::Answered,
            Err(_) if !run.is_open() => Ending::Stopped,
            Err(Ending::Failed(why)) => Ending::Failed(clip(&mask(&without_keys(&why)), 1000).into()),
            Err(ending) => ending,
        };
        answer.ungrounded = ungrounded(&answer.text, conversation.calls().chain(&answer.calls));
        conversation.messages.push(Message::Assistant(answer.clone()));
        conversation.updated = Timestamp::now();
        if let Err(error) = store.save(conversation) {
            front.status(&format!("This answer is not saved: {error}"));
        }
        Ok(answer)
    }
}

impl Turn<'_> {
    /// Adds to the answer, and shows that.
    pub(crate) fn say(&mut self, piece: &str) {
        let piece = self.screen.pass(piece);
        self.show(&piece);
    }

    fn show(&mut self, piece: &str) {
        if piece.is_empty() {
            return;
        }
        let gap =
            if std::mem::take(&mut self.has_paused) && !self.answer.text.is_empty() { "\n\n" } else { "" };
        let piece = format!("{gap}{piece}");
        self.front.text(&piece);
        self.answer.text.push_str(&piece);
    }

    /// The model has ended a message.
    pub(crate) fn pause(&mut self) {
        let rest = self.screen.flush();
        self.show(&rest);
        self.has_paused = true;
    }

    pub(crate) fn approve(&mut self, tool: &str, arguments: &Object) -> bool {
        self.pause();
        self.toolbox.approve(tool, arguments, self.front, self.run)
    }

    /// Makes a call, or notes that it was denied. What was done is saved at once, however the turn ends.
    pub(crate) fn call(&mut self, tool: &str, arguments: Object, is_approved: bool) -> Call {
        if is_approved {
            self.front.status(&format!("Calling {}", clip(tool, 80)));
        }
        let call = self.toolbox.call(tool, arguments, is_approved, self.run);
        self.answer.calls.push(call.clone());
        let mut so_far = self.conversation.clone();
        so_far.messages.push(Message::Assistant(self.answer.clone()));
        // The save at the end of the turn says what is wrong.
        let _ = self.store.save(&so_far);
        call
    }
}
