//! Works out which file of the codebase a path in a profile is.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::index::Index;
use super::{Codebase, folders, project};
use crate::symbol::Symbol;
use crate::{paths, text};

/// Where paths that start at a package, as the JVM's do, have their top.
const SOURCE_ROOTS: &[&str] = &["src/main/java", "src/main/kotlin", "src/main/scala", "src"];
/// So many projects have these folders that sharing one proves nothing.
const COMMON_FOLDERS: &[&str] = &["app", "include", "lib", "src"];
/// More equally good candidates than this are not worth reading.
const CANDIDATE_LIMIT: usize = 16;

/// A path as a profile has it.
#[derive(Clone, Copy, Debug)]
pub struct Recorded<'a> {
    /// Absolute here or on a build machine, relative, or a URL.
    pub path: &'a str,
    /// A function that was seen in that file. A named one tells more than `(anonymous)`.
    pub function: &'a str,
}

impl Codebase {
    /// The relative file for each recorded path that has exactly one. A path may be given several times,
    /// with different functions.
    ///
    /// An absolute path inside the root is placed even when its file is gone or was never deployed.
    pub fn place(&self, recorded: &[Recorded<'_>]) -> BTreeMap<String, String> {
        let mut functions = BTreeMap::<&str, Vec<&str>>::new();
        for Recorded { path, function } in recorded {
            functions.entry(path).or_default().push(function);
        }
        let go_mod = text::read_settings(&*self.files, &self.root.join("go.mod")).unwrap_or_default();
        let mut placer =
            Placer { codebase: self, go_module: project::go_module(&go_mod), tops: HashMap::new() };
        functions
            .into_iter()
            .filter_map(|(path, functions)| Some((path.to_owned(), placer.place(path, &functions)?)))
            .collect()
    }
}

struct Placer<'a> {
    codebase: &'a Codebase,
    go_module: Option<&'a str>,
    /// Which names exist in the root. Most probes end here, without a system call.
    tops: HashMap<String, bool>,
}

impl Placer<'_> {
    fn place(&mut self, recorded: &str, functions: &[&str]) -> Option<String> {
        let path = plain_path(recorded);
        let is_absolute = path.starts_with('/');
        if is_absolute && let Some(inside) = self.inside_root(Path::new(&path)) {
            return Some(inside);
        }
        if let Some(in_module) = self.in_go_module(&path) {
            return Some(in_module);
        }
        let normal = paths::normalise(Path::new(&path));
        let parts: Vec<&str> = normal.to_str()?.split('/').filter(|part| !part.is_empty()).collect();
        let names: Vec<String> =
            functions.iter().filter_map(|function| Some(Symbol::parse(function)?.name)).take(8).collect();
        self.probe(&parts, is_absolute, &names)
            .or_else(|| self.look_up(&parts, is_absolute, &names))
            .or_else(|| self.missing_from_root(&normal))
    }

    fn inside_root(&self, path: &Path) -> Option<String> {
        let real = self.codebase.files.canonical(path).ok()?;
        Some(real.strip_prefix(&self.codebase.root).ok()?.to_str()?.to_owned())
            .filter(|rest| !rest.is_empty())
    }

    fn missing_from_root(&self, path: &Path) -> Option<String> {
        let Codebase { files, root, .. } = self.codebase;
        let relative = path.strip_prefix(root).ok()?.to_str()?;
        (!folders::is_system(root) && !files.exists(path)).then(|| relative.to_owned())
    }

    /// `-trimpath` leaves `example.com/shop/cart/cart.go`, or `example.com/shop@v1.2.0/cart/cart.go`.
    fn in_go_module(&mut self, path: &str) -> Option<String> {
        let (version, relative) = path.strip_prefix(self.go_module?)?.split_once('/')?;
        (version.is_empty() || version.starts_with('@')).then(|| self.existing(relative))?
    }

    fn existing(&mut self, relative: &str) -> Option<String> {
        let Codebase { files, root, .. } = self.codebase;
        let top = relative.split('/').next()?;
        let has_top = *self.tops.entry(top.to_owned()).or_insert_with(|| files.exists(&root.join(top)));
        has_top.then(|| self.inside_root(&root.join(relative)))?
    }

    /// Tries each ending of the path in the root, longest first.
    fn probe(&mut self, parts: &[&str], is_absolute: bool, names: &[String]) -> Option<String> {
        for skipped in 0..parts.len() {
            let ending = &parts[skipped..];
            let is_whole = skipped == 0 && !is_absolute;
            let relative = ending.join("/");
            let found = self.existing(&relative).or_else(|| {
                let roots = if is_whole && ending.len() > 1 { SOURCE_ROOTS } else { &[] };
                roots.iter().find_map(|source_root| self.existing(&format!("{source_root}/{relative}")))
            });
            if let Some(found) = found
                && (is_telling(ending) || names.is_empty() || self.mentions(&found, names))
            {
                return Some(found);
            }
        }
        None
    }

    /// Looks for the path's ending anywhere in the tree.
    fn look_up(&self, parts: &[&str], is_absolute: bool, names: &[String]) -> Option<String> {
        crate::language::Language::of(parts.last()?)?;
        let index = self.codebase.index.get_or_init(|| Index::build(self.codebase));
        let alike = index.most_alike(parts)?;
        let is_whole = alike.shared == parts.len();
        // A Java path is its package: a class of the same name in another package is another class.
        let is_other_package = !is_whole && !is_absolute && parts.last()?.ends_with(".java");
        if is_other_package || alike.paths().len() > CANDIDATE_LIMIT {
            return None;
        }
        let mut candidates: Vec<String> = alike.paths().collect();
        let needs_no_proof = index.complete && is_whole && (is_telling(parts) || names.is_empty());
        if candidates.len() > 1 || !needs_no_proof {
            candidates.retain(|candidate| self.mentions(candidate, names));
        }
        if candidates.len() > 1 {
            candidates.retain(|candidate| {
                self.codebase.read(candidate).is_ok_and(|file| names.iter().any(|name| file.defines(name)))
            });
        }
        candidates.pop().filter(|_| candidates.is_empty())
    }

    fn mentions(&self, relative: &str, names: &[String]) -> bool {
        !names.is_empty()
            && self
                .codebase
                .read(relative)
                .is_ok_and(|file| names.iter().any(|name| text::mentions(file.text(), name)))
    }
}

/// Whether an ending is too particular to be shared by chance.
fn is_telling(ending: &[&str]) -> bool {
    ending.iter().filter(|part| !COMMON_FOLDERS.contains(part)).count() > 1
}

/// A `/`-separated path from a URL or a Windows path. What stands before a bundler's path is dropped.
fn plain_path(recorded: &str) -> String {
    if let Some(path) = paths::file_url_path(recorded) {
        return path;
    }
    match paths::split_scheme(recorded) {
        Some((_, rest)) => {
            let path = rest.split_once("/./").or_else(|| rest.split_once('/')).map_or(rest, |(_, path)| path);
            paths::url_path(path.trim_start_matches("[project]/"))
        }
        None => recorded.replace('\\', "/"),
    }
}
