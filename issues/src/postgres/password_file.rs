//! libpq's password file, `~/.pgpass`.
//!
//! ```text
//! # host:port:database:user:password
//! db.internal:5432:*:monitor:with\:colon
//! ```

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use monitor_model::{Files, LocalFiles, decode_text};

const MAX_BYTES: u64 = 1 << 20;

/// The password on the first line that matches one of the hosts, and the port, database and user. The error says why the file
/// was passed over.
pub(super) fn look_up(path: &Path, hosts: [&str; 2], wanted: [&str; 3]) -> Result<Option<String>, String> {
    let passed_over = |why: &dyn std::fmt::Display| format!("{} was not used: {why}", path.display());
    let bytes = match LocalFiles.read(path, MAX_BYTES) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        outcome => outcome.map_err(|cause| passed_over(&cause))?,
    };
    if path.metadata().is_ok_and(|found| found.permissions().mode() & 0o077 != 0) {
        return Err(passed_over(&"others have access to it, so run chmod 600 on it"));
    }
    let text = decode_text(&bytes);
    let mut lines = text.lines().filter(|line| !line.starts_with('#'));
    Ok(lines.find_map(|line| {
        let mut fields = fields(line).into_iter();
        fields.next().filter(|host| host == "*" || hosts.contains(&host.as_str()))?;
        let matches = |wanted: &&str| fields.next().is_some_and(|field| field == "*" || field == *wanted);
        wanted.iter().all(matches).then(|| fields.next())?
    }))
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.push(characters.next().unwrap_or('\\')),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
