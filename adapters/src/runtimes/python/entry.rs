//! What an interpreter was started to run.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use monitor_host::Process;

use crate::runtimes::{EntryPoint, existing_path, script_path};

#[derive(Debug, PartialEq)]
pub(crate) enum Program<'a> {
    Script(&'a OsStr),
    Module(&'a str),
}

/// Programs that serve an application which their arguments name.
const SERVERS: &[&str] = &[
    "gunicorn",
    "uvicorn",
    "hypercorn",
    "daphne",
    "granian",
    "waitress",
    "waitress-serve",
    "uwsgi",
    "celery",
    "flask",
];

pub(super) fn entry_point(process: &Process) -> EntryPoint {
    let started = started(process);
    EntryPoint { name: application(&process.arguments()).or(started.name), ..started }
}

/// `shop` for `gunicorn shop.wsgi:application`, for `celery -A shop`, and for the title `gunicorn: worker [shop:app]`.
fn application(arguments: &[OsString]) -> Option<String> {
    // A title is one argument.
    let words: Vec<&str> = match arguments {
        [title, rest @ ..] if rest.iter().all(|it| it.is_empty()) => title.to_str()?.split(' ').collect(),
        _ => arguments.iter().filter_map(|it| it.to_str()).collect(),
    };
    let is_server =
        |word: &&str| SERVERS.contains(&word.rsplit('/').next().unwrap_or(word).trim_end_matches(':'));
    let words = &words[words.iter().take(5).position(is_server)?..];
    let given = words.windows(2).find_map(|pair| {
        let (option, value) = pair[1].split_once('=').unwrap_or((pair[0], pair[1]));
        ["-A", "--app", "--module"].contains(&option).then_some(value)
    });
    // An option's value may be a secret of the same shape.
    let positional = words.windows(2).filter(|pair| !may_take_a_value(pair[0])).find_map(|pair| {
        let word = pair[1].trim_matches(['[', ']']);
        let (module, object) = word.split_once(':')?;
        let is_object = object.starts_with(char::is_alphabetic) && is_module_name(object.split('(').next()?);
        (is_object && is_module_name(module)).then_some(word)
    });
    let named = given.or(positional)?.split(':').next().filter(|module| is_module_name(module))?;
    let entries = [".wsgi", ".asgi", ".main", ".app", ".celery", ".py"];
    Some(entries.iter().find_map(|entry| named.strip_suffix(entry)).unwrap_or(named).to_owned())
}

fn may_take_a_value(word: &str) -> bool {
    let is_switch = word.starts_with("--no-")
        || [
            "--preload",
            "--reload",
            "--factory",
            "--proxy-headers",
            "--daemon",
            "--capture-output",
            "--call",
        ]
        .contains(&word);
    !is_switch
        && !word.contains('=')
        && (word.starts_with("--") || (word.starts_with('-') && word.len() == 2))
}

fn started(process: &Process) -> EntryPoint {
    if !super::is_interpreter(process) {
        return EntryPoint::default();
    }
    match program(&process.arguments()) {
        Some(Program::Script(path)) => {
            let main = existing_path(process, Path::new(path).join("__main__.py"));
            let folder = main.as_deref().and_then(|main| main.parent()?.file_name()?.to_str());
            let name = folder.map(str::to_owned);
            EntryPoint { script: main.or_else(|| script_path(process, path)), name }
        }
        Some(Program::Module(module)) => {
            let path = module.replace('.', "/");
            let files = [format!("{path}/__main__.py"), format!("{path}.py")];
            let script = files.iter().find_map(|file| existing_path(process, file));
            EntryPoint { script, name: Some(module.to_owned()) }
        }
        None => EntryPoint::default(),
    }
}

/// Short options can be run together, and the last can have its value attached: `-uBm app`, `-Wignore`.
pub(crate) fn program(arguments: &[OsString]) -> Option<Program<'_>> {
    let mut rest = arguments.iter().skip(1);
    while let Some(argument) = rest.next() {
        let Some(letters) = argument.to_str().and_then(|text| text.strip_prefix('-')) else {
            return Some(Program::Script(argument));
        };
        match letters {
            "" => return None,
            "-" => return rest.next().map(|script| Program::Script(script)),
            "-check-hash-based-pycs" => drop(rest.next()),
            long if long.starts_with('-') => {}
            _ => {
                let Some(at) = letters.find(['c', 'm', 'W', 'X', 'Q']) else { continue };
                let (option, attached) = letters[at..].split_at(1);
                let value = if attached.is_empty() { rest.next()?.to_str()? } else { attached };
                match option {
                    "c" => return None,
                    "m" => return is_module_name(value).then_some(Program::Module(value)),
                    _ => {}
                }
            }
        }
    }
    None
}

fn is_module_name(text: &str) -> bool {
    text.split('.')
        .all(|part| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_goes_by_its_application() {
        for (line, expected) in [
            (
                "python3|/venv/bin/gunicorn|-b|unix:shop.sock|shop.wsgi:application|--bind=localhost:80",
                Some("shop"),
            ),
            ("python3|-m|uvicorn|--host|::|api.main:app|--port|80", Some("api")),
            ("python3|bin/gunicorn|-c|python:conf|orders:create_app()", Some("orders")),
            ("gunicorn: worker [shop.wsgi:application]", Some("shop")),
            ("python3|celery|-A|mail|-b|redis://u:pw@mq|worker", Some("mail")),
            ("python3|gunicorn|--preload|shop:app|--env|KEY=k9f3:xyz|-e|k9f3:xyz", Some("shop")),
            ("python3|celery|--app=mail|flower|--basic_auth=admin:word", Some("mail")),
            ("python3|celery|flower|--basic-auth|admin:word", None),
            ("python3|app.py|user:secret", None),
            ("python3|gunicorn|-c|conf.py", None),
        ] {
            let arguments: Vec<OsString> = line.split('|').map(Into::into).collect();
            assert_eq!(application(&arguments).as_deref(), expected, "{line}");
        }
    }

    #[test]
    fn the_program_is_found_behind_any_options_and_is_never_a_command_text() {
        let script = || Some(Program::Script("app.py".as_ref()));
        for (line, expected) in [
            ("python -u -X importtime -Wignore app.py -m other", script()),
            ("python --check-hash-based-pycs never -- app.py", script()),
            ("python -uBm shop.api app.py", Some(Program::Module("shop.api"))),
            ("python -mhttp.server", Some(Program::Module("http.server"))),
            ("python -uc app.py", None),
            ("python - app.py", None),
            ("python -m key=secret", None),
        ] {
            let arguments: Vec<OsString> = line.split(' ').map(Into::into).collect();
            assert_eq!(program(&arguments), expected, "{line}");
        }
    }
}
