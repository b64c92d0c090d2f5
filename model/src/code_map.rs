//! Which of a profile's code is its user's.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::Frame;

/// Where the paths of a profile lie in the codebase. It is stored in the bundle, so that another machine
/// reaches the same finding without the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CodeMap {
    /// Each recorded path that is a file of the codebase, and its path relative to the root. That of a sibling module in
    /// a workspace is absolute.
    pub files: BTreeMap<String, String>,
    /// The executable and libraries built from the user's code. `None` when that is not known.
    pub own_modules: Option<BTreeSet<String>>,
    /// The executable, when it is the runtime's and not the user's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interpreter: Option<String>,
    /// The start of the paths of the user's own application, where that is installed among its dependencies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own_package: Option<String>,
    /// By recorded path, the package that a library's file is installed with.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub packages: BTreeMap<String, Package>,
}

/// An installed package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Package {
    /// Its name.
    pub name: String,
    /// Its version, where that is recorded.
    pub version: Option<String>,
}

impl CodeMap {
    /// A frame's file, relative to the codebase where it lies inside it.
    pub fn file_of<'a>(&'a self, frame: &'a Frame) -> Option<&'a str> {
        frame.file.as_deref().map(|file| self.files.get(file).map_or(file, String::as_str))
    }
}
