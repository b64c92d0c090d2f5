//! A JVM's command line, with the options that its environment and its `@files` add. None of it is stored.

use monitor_host::Process;

use crate::runtimes::{EntryPoint, existing_path, script_path};

const LARGEST_FILE: u64 = 4 << 20;
const OPTIONS_WITH_VALUES: &[&str] = &[
    "-cp",
    "-classpath",
    "--class-path",
    "-p",
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--limit-modules",
    "--add-reads",
    "--add-exports",
    "--add-opens",
    "--patch-module",
    "--enable-native-access",
    "--source",
];

#[derive(Debug, PartialEq)]
pub(crate) enum Program {
    /// A jar, or a source file.
    File(String),
    /// A class's simple name, or a module.
    Named(String),
}

pub(super) fn entry_point(process: &Process) -> EntryPoint {
    match super::is_launcher(process).then(|| split(launcher_words(process)).1).flatten() {
        Some(Program::File(path)) => EntryPoint { script: script_path(process, path), name: None },
        Some(Program::Named(name)) => EntryPoint { script: None, name: Some(name) },
        None => EntryPoint::default(),
    }
}

/// Its options in the order in which it applies them, so that the last of two wins.
#[cfg(target_os = "linux")]
pub(super) fn options(process: &Process) -> Vec<String> {
    let words: Vec<String> = launcher_words(process).collect();
    // Another launcher has its own syntax, and may pass on any of its arguments.
    let given = if super::is_launcher(process) { split(words).0 } else { words };
    let all = [variable(process, "JAVA_TOOL_OPTIONS"), given, variable(process, "_JAVA_OPTIONS")];
    let expand = |option: String| match option.split_once('=') {
        Some(("-XX:VMOptionsFile", path)) => file_words(process, path),
        Some(("-XX:Flags", path)) => file_words(process, path).iter().map(|it| format!("-XX:{it}")).collect(),
        _ => vec![option],
    };
    all.into_iter().flatten().flat_map(expand).collect()
}

/// The folders and jars that it was told to load classes from.
#[cfg(target_os = "linux")]
pub(super) fn class_path(process: &Process) -> Vec<std::path::PathBuf> {
    let mut words = launcher_words(process)
        .skip_while(|word| !["-cp", "-classpath", "--class-path"].contains(&word.as_str()));
    let given =
        words.nth(1).or_else(|| process.variable("CLASSPATH")?.into_string().ok()).unwrap_or_default();
    given.split(':').filter_map(|entry| Some(process.working_folder()?.join(entry))).collect()
}

/// Lazy, so that an `@` among the program's own arguments opens no file.
fn launcher_words(process: &Process) -> impl Iterator<Item = String> {
    let arguments = process.arguments().into_iter().skip(1).map(|word| word.to_string_lossy().into_owned());
    let words = variable(process, "JDK_JAVA_OPTIONS").into_iter().chain(arguments);
    words.flat_map(|word| match word.strip_prefix('@') {
        Some(path) => file_words(process, path),
        None => vec![word],
    })
}

fn variable(process: &Process, name: &str) -> Vec<String> {
    words(&process.variable(name).unwrap_or_default().to_string_lossy())
}

fn file_words(process: &Process, path: &str) -> Vec<String> {
    let bytes = existing_path(process, path).and_then(|path| process.files().read(&path, LARGEST_FILE).ok());
    let bytes = bytes.unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(words).collect()
}

/// Splits at white space outside quotes.
pub(crate) fn words(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    for letter in text.chars() {
        match (quote, letter) {
            (None, '"' | '\'') => quote = Some(letter),
            (Some(open), _) if open == letter => quote = None,
            (None, _) if letter.is_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(letter),
        }
    }
    words.into_iter().chain([word]).filter(|word| !word.is_empty()).collect()
}

/// The JVM's options, and the program that follows them.
pub(crate) fn split(words: impl IntoIterator<Item = String>) -> (Vec<String>, Option<Program>) {
    let (mut words, mut options) = (words.into_iter(), Vec::<String>::new());
    while let Some(word) = words.next() {
        if OPTIONS_WITH_VALUES.contains(&word.as_str()) {
            words.next();
        } else if let Some(module) = word.strip_prefix("--module=") {
            return (options, named(module, true));
        } else if word.starts_with('-') {
            options.push(word);
        } else {
            let has = |names: &[&str]| options.iter().any(|option| names.contains(&option.as_str()));
            let program = if has(&["-jar"]) || word.ends_with(".java") {
                Some(Program::File(word))
            } else {
                named(&word, has(&["-m", "--module"]))
            };
            return (options, program);
        }
    }
    (options, None)
}

/// `shop.Main`, `shop.module/shop.Main`, or a module alone.
fn named(word: &str, is_module: bool) -> Option<Program> {
    let is_name = word.chars().all(|c| c.is_alphanumeric() || "_$./".contains(c));
    let name = if is_module && !word.contains('/') { word } else { word.rsplit(['.', '/']).next()? };
    (is_name && !name.is_empty()).then(|| Program::Named(name.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_is_found_behind_any_options() {
        let (file, named) =
            (|it: &str| Some(Program::File(it.into())), |it: &str| Some(Program::Named(it.into())));
        for (line, expected) in [
            ("-Dkey='a b' -cp lib --add-opens a/b=c shop.Main -jar x", named("Main")),
            ("-jar -Xmx1g \"my shop.jar\" serve", file("my shop.jar")),
            ("--source 17 Tool.java", file("Tool.java")),
            ("-p mods -m shop.api/shop.Api", named("Api")),
            ("--module=shop.api", named("shop.api")),
            ("--unknown token=secret", None),
        ] {
            assert_eq!(split(words(line)).1, expected, "{line}");
        }
    }
}
