//! One entry of a stack.

use std::borrow::Cow;
use std::sync::Arc;

/// A position in a function. An inlined call is a frame of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Demangled, with no module, offset or location. [`Frame::UNKNOWN`] when there is no name.
    pub function: Arc<str>,
    /// The source path or URL, as the profiler gave it.
    pub file: Option<Arc<str>>,
    /// The line that was executing, from 1.
    pub line: Option<u32>,
    /// The line that declares the function, from 1.
    pub declared_line: Option<u32>,
    /// The path or name of the executable or library that holds the code.
    pub module: Option<Arc<str>>,
}

impl Frame {
    /// The function of a frame that has no symbol.
    pub const UNKNOWN: &str = "[unknown]";
    /// The function of a frame that the program left unnamed.
    pub const ANONYMOUS: &str = "(anonymous)";
    /// Starts the function of an outermost frame that says where its goroutine was started.
    pub const STARTED_BY: &str = "created by ";

    /// The path of its source, else of its library.
    pub fn path(&self) -> Option<&str> {
        self.file.as_deref().or(self.module.as_deref().filter(|module| module.starts_with('/')))
    }

    /// A frame of which only the function is known.
    pub fn named(function: impl Into<Arc<str>>) -> Self {
        Self { function: function.into(), ..Self::default() }
    }

    /// This frame, executing `line` of `file`.
    #[must_use]
    pub fn at(self, file: impl Into<Arc<str>>, line: u32) -> Self {
        Self { file: Some(file.into()), line: Some(line), ..self }
    }

    /// What a reader knows it by. Code with no symbols goes by its module: `[libz.so.1]`.
    pub fn name(&self) -> Cow<'_, str> {
        match &self.module {
            Some(module) if &*self.function == Self::UNKNOWN => {
                let base = module.rsplit(['/', '\\']).next().unwrap_or(module);
                format!("[{}]", base.trim_matches(['[', ']'])).into()
            }
            _ => Cow::Borrowed(&self.function),
        }
    }
}
