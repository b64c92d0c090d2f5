//! A URL or a path that may hold a credential.

use std::fmt;

const HIDDEN: &str = "***";
const SECRET_WORDS: [&str; 7] = ["key", "token", "secret", "password", "passphrase", "credential", "auth"];

/// Whether a name sounds as if its value were a secret.
pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// A URL or a path. It prints, also for debugging, without its credentials.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    whole: String,
    shown: String,
}

impl Address {
    /// A webhook's URL. Only its host is ever shown, because its path is usually the secret.
    pub fn webhook(text: &str) -> Result<Self, String> {
        let refusal = || "must be an http:// or https:// URL, with no spaces".to_owned();
        let (scheme, rest) = text.split_once("://").ok_or_else(refusal)?;
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let host = authority.rsplit('@').next().unwrap_or_default();
        let port = host.rsplit_once(':').map(|(_, port)| port).filter(|_| !host.ends_with(']'));
        let is_valid = matches!(scheme.to_lowercase().as_str(), "http" | "https")
            && text.bytes().all(|byte| byte.is_ascii_graphic())
            && !host.is_empty()
            && !host.starts_with(':')
            && port.is_none_or(|port| port.parse::<u16>().is_ok());
        let shown = format!("{scheme}://{host}/{HIDDEN}");
        is_valid.then(|| Self { whole: text.into(), shown }).ok_or_else(refusal)
    }

    /// A store's URL or path.
    pub(crate) fn store(text: &str) -> Self {
        Self { whole: text.into(), shown: without_credentials(text) }
    }

    /// All of it, for connecting. Never print this.
    pub fn expose(&self) -> &str {
        &self.whole
    }
}

fn without_credentials(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.into() };
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    // People leave `?` and `@` unescaped in passwords, so either could belong to one.
    if query.contains('@') {
        return format!("{scheme}://{HIDDEN}");
    }
    let place = match place.rsplit_once('@') {
        Some((login, host)) => {
            let user = login.split_once(':').map_or(login.into(), |(user, _)| format!("{user}:{HIDDEN}"));
            format!("{user}@{host}")
        }
        None => place.into(),
    };
    let has_secret = query.split('&').any(|pair| is_secret_name(pair.split('=').next().unwrap_or_default()));
    match query {
        "" => format!("{scheme}://{place}"),
        _ if has_secret || query.contains('%') => format!("{scheme}://{place}?{HIDDEN}"),
        _ => format!("{scheme}://{place}?{query}"),
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.shown, f)
    }
}
