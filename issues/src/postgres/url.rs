//! Reads libpq's connection URLs. No message repeats any part of one: a stray `/` or `?` in a password makes
//! the rest of it look like something else.
//!
//! ```text
//! postgres://monitor:s%40cret@db1:5432,[::1]:6432/issues?sslmode=verify-full
//! postgresql:///issues?host=/var/run/postgresql
//! ```

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// Each parameter, and the variable that stands in for it, if one does.
pub(super) const PARAMETERS: [(&str, &str); 21] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("tcp_user_timeout", ""),
];

pub(super) const ENCODE: &str =
    "in a password, write / as %2F, ? as %3F, @ as %40 and % as %25, or use PGPASSWORD";

/// None has an empty value.
pub(super) type Parameters = BTreeMap<&'static str, String>;

pub(super) fn parse(url: &str) -> Result<Parameters, String> {
    let is_ours =
        |scheme: &str| ["postgres", "postgresql"].iter().any(|ours| scheme.eq_ignore_ascii_case(ours));
    let Some((_, rest)) = url.trim().split_once("://").filter(|(scheme, _)| is_ours(scheme)) else {
        return Err("it must be the path of a file, or start with postgres://".to_owned());
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    if dbname.contains('@') {
        return Err(format!("it has an @ after its host; {ENCODE}"));
    }
    let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(host_and_port).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let mut given = vec![("user", user), ("password", password), ("host", &hosts), ("dbname", dbname)];
    if ports.contains(|c| c != ',') {
        given.push(("port", &ports));
    }
    for (index, pair) in query.split('&').filter(|pair| !pair.is_empty()).enumerate() {
        let known = pair.split_once('=').and_then(|(key, value)| {
            PARAMETERS.iter().find(|(name, _)| *name == key).map(|(name, _)| (*name, value))
        });
        given.push(known.ok_or_else(|| {
            let names = PARAMETERS.map(|(name, _)| name).join(", ");
            format!("parameter {} after the ? is none of {names}; {ENCODE}", index + 1)
        })?);
    }
    let decoded = |(name, value): (&'static str, &str)| match percent_decode_str(value).decode_utf8() {
        Ok(value) if !value.contains('\0') => Ok((name, value.into_owned())),
        _ => Err(format!("its {name} is not text; {ENCODE}")),
    };
    given.into_iter().filter(|(_, value)| !value.is_empty()).map(decoded).collect()
}

fn host_and_port(text: &str) -> (&str, &str) {
    match text.strip_prefix('[').and_then(|inner| inner.split_once(']')) {
        Some((address, rest)) => (address, rest.strip_prefix(':').unwrap_or(rest)),
        None => text.split_once(':').unwrap_or((text, "")),
    }
}
