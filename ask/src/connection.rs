//! Which model is asked, and how it is reached.

use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::Error;

const ANTHROPIC_MODEL: &str = "claude-sonnet-5";

/// A kind of connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    /// Anthropic's API.
    Anthropic,
    /// An OpenAI-compatible API.
    OpenAi,
    /// The `claude` command.
    Claude,
    /// The `codex` command.
    Codex,
}

/// What the user asked for.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    /// The kind of connection, if not the first that is set up.
    pub via: Option<Via>,
    /// The model.
    pub model: Option<String>,
    /// How hard a command's model is to think.
    pub effort: Option<String>,
}

/// A connection. It holds no key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connection {
    /// Its kind.
    pub via: Via,
    /// An API's address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The model that is requested. A command has its own default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The effort that is requested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

/// `text` without any key of the environment. A server may repeat one in its error.
pub(crate) fn without_keys(text: &str) -> String {
    let keys = Via::ALL.into_iter().filter_map(Via::key).chain(variable("CODEX_API_KEY"));
    // A local server is often given a word as its key.
    let is_secret = |key: &String| key.len() >= 20 || (key.len() >= 8 && key.contains(char::is_numeric));
    keys.filter(is_secret).fold(text.into(), |text, key| text.replace(&key, "***"))
}

impl Via {
    /// In the order in which they are looked for.
    pub const ALL: [Self; 4] = [Self::Anthropic, Self::OpenAi, Self::Claude, Self::Codex];

    /// Its name for `--via`, which is also that of a command.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    /// How to set it up.
    pub fn setup(self) -> &'static str {
        match self {
            Self::Anthropic => "set ANTHROPIC_API_KEY",
            Self::OpenAi => {
                "give --model, and set OPENAI_API_KEY, or for Ollama or llama.cpp OPENAI_BASE_URL, such as \
                 http://localhost:11434/v1"
            }
            Self::Claude => {
                "install the `claude` command (npm install -g @anthropic-ai/claude-code), and sign in"
            }
            Self::Codex => {
                "install the `codex` command (npm install -g @openai/codex), and sign in; it can only read"
            }
        }
    }

    pub(crate) fn key(self) -> Option<String> {
        match self {
            Self::Anthropic => variable("ANTHROPIC_API_KEY"),
            Self::OpenAi => variable("OPENAI_API_KEY"),
            Self::Claude | Self::Codex => None,
        }
    }

    fn is_set_up(self) -> bool {
        match self {
            Self::Anthropic => self.key().is_some(),
            Self::OpenAi => self.key().or(variable("OPENAI_BASE_URL")).is_some(),
            Self::Claude | Self::Codex => which::which_global(self.name()).is_ok(),
        }
    }

    /// The address that an API's paths are added to.
    fn url(self) -> Result<Option<String>, Error> {
        let (name, usual, version) = match self {
            Self::Anthropic => ("ANTHROPIC_BASE_URL", "https://api.anthropic.com", "v1/"),
            Self::OpenAi => ("OPENAI_BASE_URL", "https://api.openai.com/v1", ""),
            Self::Claude | Self::Codex => return Ok(None),
        };
        let refused = |why: &str| Error::Setup(format!("{name} {why}; nothing was sent"));
        let url = Url::parse(&variable(name).unwrap_or(usual.into())).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| refused("is not an http:// or https:// address"))?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(refused(
                "has a login or a query, which would be stored; give the key in its own variable",
            ));
        }
        if url.scheme() == "http" && !is_loopback(&url) && self.key().is_some() {
            return Err(refused(
                "would take the key over the network unencrypted; use https://, or unset the key",
            ));
        }
        Ok(Some(format!("{}/{version}", url.as_str().trim_end_matches('/'))))
    }
}

impl Connection {
    /// The one that was asked for, or else the first that is set up.
    pub fn choose(wishes: &Wishes) -> Result<Self, Error> {
        let via = wishes.via.or(Via::ALL.into_iter().find(|via| via.is_set_up())).ok_or(Error::NotSetUp)?;
        let model = wishes.model.clone().or((via == Via::Anthropic).then(|| ANTHROPIC_MODEL.into()));
        if !via.is_set_up() || (via == Via::OpenAi && model.is_none()) {
            return Err(Error::Setup(format!(
                "{} is not set up, and nothing was sent; {}",
                via.name(),
                via.setup()
            )));
        }
        let url = via.url()?;
        if url.is_some() && wishes.effort.is_some() {
            return Err(Error::Setup("--effort is for the claude and codex commands; leave it out".into()));
        }
        Ok(Self { via, url, model, effort: wishes.effort.clone() })
    }

    /// Fails unless a conversation that began with this connection can go on with it.
    pub fn check_resumable(&self, wishes: &Wishes) -> Result<(), Error> {
        let (model, effort) =
            (wishes.model.clone().or(self.model.clone()), wishes.effort.clone().or(self.effort.clone()));
        if Self::choose(&Wishes { via: wishes.via.or(Some(self.via)), model, effort })? == *self {
            return Ok(());
        }
        Err(Error::Setup(format!(
            "this conversation is with {self}, which its first message fixed; start a new one"
        )))
    }

    /// What leaves the machine with a question, and where it goes.
    pub fn disclosure(&self) -> String {
        let receiver = match &self.url {
            Some(url) if Url::parse(url).is_ok_and(|url| is_loopback(&url)) => {
                format!("the server on this machine at {url}")
            }
            Some(url) => url.clone(),
            None => format!(
                "the provider that `{}` is signed in to, with what that command adds itself",
                self.via.name()
            ),
        };
        format!(
            "Your questions, the earlier messages of the conversation, and what monitor's tools return are sent to \
             {receiver}. The tools return host, user and process names, paths, measurements, stacks, issues, and a few \
             lines of your source. They return no arguments or environment, and secrets of known shapes are masked."
        )
    }
}

impl std::fmt::Display for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.via.name())?;
        self.url.iter().try_for_each(|url| write!(f, " at {url}"))?;
        write!(f, ", {}", self.model.as_deref().unwrap_or("its default model"))?;
        self.effort.iter().try_for_each(|effort| write!(f, ", {effort} effort"))
    }
}
