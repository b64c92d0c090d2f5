//! From a position in the text that a runtime runs to a frame in the source that the user wrote.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use monitor_codebase::{SourceFile, SourceMap};
use monitor_formats::v8::{CallFrame, path_of_url};
use monitor_model::{Code, Files, Frame, Limitation, SourceLine, Window, decode_text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ANSWER_TIME, Session};

const SCRIPT_LIMIT: u64 = 4 << 20;
/// A function longer than this is not searched for a call.
const LONGEST_FUNCTION: u32 = 400;

/// A place in a script. Lines count from 1 and columns from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Position {
    pub(crate) line: u32,
    pub(crate) column: Option<u32>,
    /// Whether the line is already one of the original source.
    pub(crate) is_original: bool,
}

/// The scripts of a target, with their source maps, each read once.
pub(crate) struct Scripts {
    files: Arc<dyn Files>,
    /// The maps that the runtime reported, by path. They win over the file, which may be the untranspiled text.
    reported: HashMap<String, String>,
    maps: HashMap<String, Option<SourceMap>>,
    sources: HashMap<Arc<str>, Option<SourceFile>>,
    declarations: HashMap<(String, Option<u32>, Option<u32>, String), Frame>,
    unreadable_maps: BTreeMap<String, String>,
}

impl Scripts {
    pub(crate) fn new(files: Arc<dyn Files>) -> Self {
        let (reported, maps, sources, declarations) = Default::default();
        Self { files, reported, maps, sources, declarations, unreadable_maps: BTreeMap::new() }
    }

    /// Whether the runtime must have transpiled a script itself, so that only it has the map.
    pub(crate) fn is_transpiled(url: &str) -> bool {
        [".ts", ".tsx", ".mts", ".cts", ".jsx", ".coffee"].iter().any(|extension| url.ends_with(extension))
    }

    /// Asks the runtime for the maps of its scripts. The debugger is off again before any code can meet it.
    pub(crate) fn ask_runtime(&mut self, session: &mut Session) {
        #[derive(Deserialize)]
        struct Parsed {
            url: String,
            #[serde(rename = "sourceMapURL", default)]
            source_map_url: String,
        }
        let patience = Window::of(ANSWER_TIME);
        for thread in session.threads() {
            // Without an answer, lines are mapped by the files alone.
            let _ = session
                .send(&thread, "Debugger.enable", json!({"maxScriptsCacheSize": 0}))
                .and_then(|_| session.send(&thread, "Debugger.disable", json!({})))
                .and_then(|ticket| session.wait::<Value>(&thread, ticket, &patience));
        }
        let parsed = session.events::<Parsed>("Debugger.scriptParsed").into_iter();
        let mapped = parsed.filter(|script| !script.source_map_url.is_empty());
        self.reported
            .extend(mapped.map(|script| (path_of_url(&script.url).into_owned(), script.source_map_url)));
    }

    /// Takes note of the map that a script names.
    #[cfg(target_os = "linux")]
    pub(crate) fn report(&mut self, url: &str, map_url: &str) {
        self.reported.entry(path_of_url(url).into_owned()).or_insert_with(|| map_url.into());
    }

    fn map(&mut self, path: &str) -> Option<&SourceMap> {
        if !self.maps.contains_key(path) {
            let loaded = match self.reported.get(path) {
                Some(url) => SourceMap::from_url(&*self.files, Path::new(path), url),
                None if self.files.exists(Path::new(path)) => {
                    SourceMap::for_script(&*self.files, Path::new(path))
                }
                None => Ok(None),
            };
            // Packages often name maps that they do not ship.
            if let (Err(error), false) = (&loaded, path.contains("/node_modules/")) {
                self.unreadable_maps.insert(path.into(), error.to_string());
            }
            self.maps.insert(path.into(), loaded.ok().flatten());
        }
        self.maps.get(path)?.as_ref()
    }

    /// The function of `frame`, under its original name and in its original file.
    fn declaration(&mut self, frame: &CallFrame) -> Frame {
        let key = (frame.url.clone(), frame.line, frame.column, frame.function.clone());
        if let Some(known) = self.declarations.get(&key) {
            return known.clone();
        }
        let path = path_of_url(&frame.url);
        let name = if frame.function.is_empty() { Frame::ANONYMOUS } else { &frame.function };
        let mut declaration = Frame::named(name);
        if !path.is_empty() {
            (declaration.file, declaration.declared_line) = (Some(path.as_ref().into()), frame.line);
        }
        let map = path.starts_with('/').then(|| self.map(&path)).flatten();
        if let Some(original) = map.and_then(|map| map.function_at(frame.line?, frame.column.unwrap_or(0))) {
            // The top level of a script starts where its first function may, and is not that function.
            let is_top_level =
                (name, frame.line, frame.column.unwrap_or(0)) == (Frame::ANONYMOUS, Some(1), 0);
            declaration = Frame::named(original.name.as_deref().filter(|_| !is_top_level).unwrap_or(name));
            (declaration.file, declaration.declared_line) =
                (Some(original.file.into()), Some(original.declared_line));
        }
        self.declarations.insert(key, declaration.clone());
        declaration
    }

    /// `frame` executing at `position`. It has no line if the position cannot be traced to one.
    pub(crate) fn frame(&mut self, frame: &CallFrame, position: Option<Position>) -> Frame {
        let declaration = self.declaration(frame);
        let Some(position) = position.filter(|position| position.line > 0 && declaration.file.is_some())
        else {
            return declaration;
        };
        let map = self.maps.get(&*path_of_url(&frame.url)).and_then(Option::as_ref);
        let Some(map) = map.filter(|_| !position.is_original) else {
            return Frame { line: Some(position.line), ..declaration };
        };
        // A live stack gives a function's first word at best, which a map may put outside the original.
        let within = CallFrame { line: Some(position.line), column: position.column, ..frame.clone() };
        let original = position
            .column
            .map_or_else(|| map.line(position.line), |column| map.position(position.line, column));
        let is_only_live = frame.script_id.is_empty() && position.column.is_some();
        let original = original.map(|original| (Arc::<str>::from(original.file), original.line));
        let declaration = if is_only_live { self.declaration(&within) } else { declaration };
        match original {
            Some((file, line)) => declaration.at(file, line),
            None => declaration,
        }
    }

    /// The lines of a frame's function.
    pub(super) fn body_of(&mut self, frame: &Frame) -> Option<Vec<SourceLine>> {
        let (file, declared) =
            (frame.file.clone().filter(|file| file.starts_with('/'))?, frame.declared_line?);
        let source = self.sources.entry(file).or_insert_with_key(|file| {
            let bytes = self.files.read(Path::new(&**file), SCRIPT_LIMIT).ok()?;
            Some(SourceFile::parse(file, decode_text(&bytes).into_owned()))
        });
        let source = source.as_ref()?;
        let body = source.enclosing(declared).filter(|body| body.start_line == declared)?;
        let length = Some(body.end_line - declared).filter(|length| *length <= LONGEST_FUNCTION)?;
        Some(source.lines_around(declared, length).into_iter().filter(|line| line.line >= declared).collect())
    }

    /// Where the function around a line begins, in a file that [`Self::body_of`] has read.
    pub(super) fn function_start(&self, frame: &Frame, line: u32) -> Option<u32> {
        Some(self.sources.get(frame.file.as_ref()?)?.as_ref()?.enclosing(line)?.start_line)
    }

    /// The line of `caller` that calls `callee`, if only one of its lines does.
    pub(crate) fn only_call(&mut self, caller: &CallFrame, callee: &CallFrame) -> Option<Position> {
        let (caller, callee) = (self.declaration(caller), self.declaration(callee));
        caller.file.as_ref().filter(|file| !file.contains("/node_modules/"))?;
        // A callback with no name is run from where it is written.
        if &*callee.function == Frame::ANONYMOUS && callee.file == caller.file {
            let within =
                self.body_of(&caller)?.into_iter().find(|it| Some(it.line) == callee.declared_line)?;
            return Some(Position { line: within.line, column: None, is_original: true });
        }
        let call = format!("{}(", callee.function.rsplit('.').next()?);
        let calls = |text: &str| {
            text.match_indices(&call)
                .any(|(at, _)| !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_'))
        };
        let lines = self.body_of(&caller)?.into_iter();
        let mut calling = lines.filter(|line| calls(&line.text) && !line.text.trim_start().starts_with("//"));
        let only =
            calling.next().filter(|_| calling.next().is_none() && caller.function != callee.function)?;
        Some(Position { line: only.line, column: None, is_original: true })
    }

    /// The source maps that could not be used.
    pub(crate) fn limitation(&self) -> Option<Limitation> {
        let (_, why) = self.unreadable_maps.first_key_value()?;
        Some(Limitation::new(
            Code::MissingSymbols,
            why,
            "deploy the script with its source map to get the original lines",
        ))
    }
}
