//! The password and the query of an address, and the body of a `data:` URL.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{HIDDEN, Secret, closing, is_placeholder, line_before, line_end, looks_generated, pattern};

/// `amqp://app:secret@mq/path?query`, and `//app:secret@files/share` as a mount's source.
static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"//[^\s"'`<>\\]+"#));
/// `app:secret@tcp(db:3306)/shop`, `app:secret@files:/export` and `scott/tiger@//db`.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?:^|[\s"'`=(]) [\w.-]+ : ([^\s"'`:/@][^\s"'`]{0,200}?) @ (?: (?:tcp|unix)\( | [\w-]+(?:\.[\w-]+)* (?::[/\d]|$) )
         | : thin : \w+ / ([^\s"'`@]+) @"#,
    )
});
static DATA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i) (?: ^data: | \bdata: (?: (?:text|application|image|audio|video|font)/[\w.+-]+ | ;base64 ) ) (?:;[\w=-]+)* ,",
    )
});

pub(super) fn find(text: &str, secrets: &mut Vec<Secret>) {
    for url in URL.find_iter(text.as_bytes()) {
        let has_scheme = text[..url.start()].ends_with(':');
        let (start, rest) = (url.start() + 2, &text[url.start() + 2..url.end()]);
        let password = password(rest, has_scheme && url.end() == text.len());
        let after = password.as_ref().map_or(0, |password| password.end);
        let query = query(rest, after).filter(|_| has_scheme);
        secrets.extend(password.into_iter().chain(query).map(|part| start + part.start..start + part.end));
    }
    if text.contains('@') {
        let logins = LOGIN.captures_iter(text.as_bytes()).filter_map(|login| login.get(1).or(login.get(2)));
        secrets
            .extend(logins.map(|found| found.range()).filter(|found| !is_placeholder(&text[found.clone()])));
    }
    let mut done = 0;
    while let Some(head) = DATA.find_at(text.as_bytes(), done) {
        done = head.end();
        if !text[done..].starts_with(HIDDEN) {
            done = data_end(text, head.range());
            secrets.push(head.end()..done);
        }
    }
}

/// `url` starts after the `//`. The kernel keeps 15 bytes of a name, so one that `may_be_cut` can lack its `@`.
fn password(url: &str, may_be_cut: bool) -> Option<Secret> {
    let authority = &url[..url.find(['/', '?', '#']).unwrap_or(url.len())];
    let has_port = |text: &str| {
        let port =
            text.rsplit(':').next().unwrap_or_default().trim_end_matches([')', ',', '.', ';', ']', ':']);
        port.bytes().all(|byte| byte.is_ascii_digit())
            || port.starts_with(['$', '{', '%', '['])
            || text.starts_with('[')
    };
    // People leave an `@`, a `/` or a `#` in a password as it is.
    let login_end = match (authority.split_once(':'), authority.rfind('@')) {
        (Some((user, _)), Some(_)) if !user.contains('@') => url.rfind('@')?,
        (Some(_), None) if !has_port(authority) => url.rfind('@').or(may_be_cut.then_some(url.len()))?,
        (_, at) => at?,
    };
    let secret = match url[..login_end].find(':') {
        Some(colon) => colon + 1..login_end,
        // A token can stand where the user does.
        None if login_end >= 16 && looks_generated(&url[..login_end]) => 0..login_end,
        None => return None,
    };
    (!is_placeholder(&url[secret.clone()])).then_some(secret)
}

/// In a sentence or a stack, a line's number and a bracket follow the URL.
fn query(url: &str, from: usize) -> Option<Secret> {
    let start = from + url[from..].find('?')? + 1;
    let mut query = url[start..].trim_end_matches([')', ',', '.', ';', ':']);
    while let Some((before, number)) = query.rsplit_once(':')
        && number.parse::<u32>().is_ok()
    {
        query = before;
    }
    (!is_placeholder(query)).then(|| start..start + query.len())
}

/// The body is any text, so only a quote around the URL shows where it ends.
fn data_end(text: &str, head: Secret) -> usize {
    let before = line_before(text, head.start);
    let quote = ["\"", "'", "`"].into_iter().find(|quote| before.ends_with(quote));
    match quote.and_then(|quote| closing(text, head.end, quote, quote == "`")) {
        Some(end) => end,
        None if head.start == 0 => text.len(),
        None => line_end(text, head.end),
    }
}
