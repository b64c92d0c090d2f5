//! Reading a target's command line. Nothing leaves here unless it proves to be a file or a setting.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use monitor_host::Process;

/// `argument` as a path that exists for the process, with its links resolved.
pub(crate) fn existing_path(process: &Process, argument: impl AsRef<Path>) -> Option<PathBuf> {
    process.files().canonical(&process.working_folder()?.join(argument)).ok()
}

/// The first argument that is no option, no option's value and none of `commands`.
pub(crate) fn script_argument<'a>(
    arguments: &'a [OsString],
    options_with_values: &[&str],
    commands: &[&str],
) -> Option<&'a OsStr> {
    let mut rest = arguments.iter().skip(1);
    while let Some(argument) = rest.next() {
        let text = argument.to_string_lossy();
        if options_with_values.contains(&&*text) {
            rest.next();
        } else if !text.starts_with('-') && !commands.contains(&&*text) {
            return Some(argument);
        }
    }
    None
}

/// The value of the last `--name=value` among `words`, or an empty one for a bare `--name`.
pub(crate) fn option_value(words: &[OsString], names: &[&str]) -> Option<String> {
    words.iter().rev().filter_map(|word| word.to_str()).find_map(|word| {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        names.contains(&name).then(|| value.to_owned())
    })
}
