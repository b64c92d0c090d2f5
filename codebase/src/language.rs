//! Which files are source, and in what language.

/// A language that is parsed, or only quoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Python,
    Rust,
    C,
    Cpp,
    Java,
    Quoted(&'static str),
}

impl Language {
    /// By extension alone. Nothing else is ever quoted, so a profile cannot point at a secret.
    pub(crate) fn of(path: &str) -> Option<Self> {
        let (stem, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
        if stem.is_empty() {
            return None;
        }
        Some(match extension.to_ascii_lowercase().as_str() {
            "js" | "mjs" | "cjs" | "jsx" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "py" | "pyw" => Self::Python,
            "rs" => Self::Rust,
            "c" => Self::C,
            // The C++ grammar reads the headers of both languages.
            "h" | "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "inl" | "ipp" | "tcc" | "cu" => {
                Self::Cpp
            }
            "java" => Self::Java,
            other => Self::Quoted(quoted(other)?),
        })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::JavaScript => "javascript",
            Self::TypeScript | Self::Tsx => "typescript",
            Self::Go => "go",
            Self::Python => "python",
            Self::Rust => "rust",
            Self::C => "c",
            Self::Cpp => "cpp",
            Self::Java => "java",
            Self::Quoted(name) => name,
        }
    }

    /// Languages of one family call each other's functions by name.
    pub(crate) fn family(self) -> &'static str {
        match self.name() {
            "typescript" | "vue" | "svelte" | "astro" | "coffeescript" => "javascript",
            "cpp" | "objective-c" | "assembly" => "c",
            "kotlin" | "scala" | "groovy" => "java",
            "cython" => "python",
            name => name,
        }
    }

    pub(crate) fn grammar(self) -> Option<tree_sitter::Language> {
        let grammar = match self {
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::Quoted(_) => return None,
        };
        Some(grammar.into())
    }

    /// What joins the parts of a qualified name.
    pub(crate) fn separator(self) -> &'static str {
        if matches!(self, Self::Rust | Self::C | Self::Cpp) { "::" } else { "." }
    }
}

fn quoted(extension: &str) -> Option<&'static str> {
    Some(match extension {
        "astro" => "astro",
        "clj" | "cljc" | "cljs" => "clojure",
        "coffee" => "coffeescript",
        "cr" => "crystal",
        "cs" => "csharp",
        "dart" => "dart",
        "erl" => "erlang",
        "ex" => "elixir",
        "f" | "f90" | "f95" => "fortran",
        "fs" => "fsharp",
        "groovy" => "groovy",
        "hs" => "haskell",
        "jl" => "julia",
        "kt" | "kts" => "kotlin",
        "lua" => "lua",
        "m" | "mm" => "objective-c",
        "ml" => "ocaml",
        "nim" => "nim",
        "php" => "php",
        "pl" | "pm" => "perl",
        "pyx" => "cython",
        "r" => "r",
        "rb" | "rake" | "ru" => "ruby",
        "s" | "asm" => "assembly",
        "scala" => "scala",
        "svelte" => "svelte",
        "swift" => "swift",
        "vue" => "vue",
        "zig" => "zig",
        _ => return None,
    })
}
