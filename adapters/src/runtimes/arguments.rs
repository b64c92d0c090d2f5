//! Reading a target's command line. Nothing leaves here unless it proves to be a file or a setting.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use monitor_host::Process;

/// `argument` as a path that exists for the process, with its links resolved as they were at its start.
pub(crate) fn existing_path(process: &Process, argument: impl AsRef<Path>) -> Option<PathBuf> {
    let path = process.working_folder()?.join(argument);
    process.files().canonical(super::releases::earlier_paths(process, &path).first().unwrap_or(&path)).ok()
}

/// The same for a script, which may have been deleted with its release since. Its extension then shows it for one.
pub(crate) fn script_path(process: &Process, argument: impl AsRef<Path>) -> Option<PathBuf> {
    let argument = argument.as_ref();
    let is_script =
        ["py", "js", "mjs", "cjs", "ts", "jar"].map(OsStr::new).map(Some).contains(&argument.extension());
    let gone = || Some(process.working_folder()?.join(argument).components().collect());
    existing_path(process, argument).or_else(|| gone().filter(|_| is_script))
}

/// The arguments before any of `options`, which give the program as text. Those after it are that program's own.
pub(crate) fn before_code<'a>(arguments: &'a [OsString], options: &[&str]) -> &'a [OsString] {
    let gives_code =
        |word: &OsString| options.contains(&word.to_string_lossy().split('=').next().unwrap_or_default());
    &arguments[..arguments.iter().position(gives_code).unwrap_or(arguments.len())]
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
