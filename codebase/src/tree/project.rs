//! The project's name, which must be the same for every release and checkout.

use std::path::Path;

use monitor_model::{Files, clip};

use crate::text;

const NAME_LIMIT: usize = 214;
const NAMELESS_FOLDERS: &[&str] = &[
    "bin",
    "build",
    "builds",
    "current",
    "deploy",
    "deployments",
    "deploys",
    "dist",
    "latest",
    "release",
    "releases",
    "src",
    "versions",
];

type NameReader = fn(&str) -> Option<String>;

pub(crate) const MANIFESTS: &[(&str, NameReader)] = &[
    ("package.json", json_name),
    ("go.mod", go_name),
    ("pyproject.toml", |toml| {
        toml_string(toml, &["project", "name"]).or_else(|| toml_string(toml, &["tool", "poetry", "name"]))
    }),
    ("Cargo.toml", |toml| toml_string(toml, &["package", "name"])),
    ("deno.json", json_name),
    ("deno.jsonc", |jsonc| assigned_string(jsonc, "\"name\"", ':')),
    ("pom.xml", maven_name),
    ("settings.gradle", gradle_name),
    ("settings.gradle.kts", gradle_name),
    ("setup.py", |python| assigned_string(python.rsplit_once("setup(")?.1, "name", '=')),
];

pub(super) fn manifest_name(files: &dyn Files, root: &Path) -> Option<String> {
    MANIFESTS.iter().find_map(|(manifest, read_name)| {
        let name = read_name(&text::read_settings(files, &root.join(manifest))?)?;
        Some(clip(name.trim(), NAME_LIMIT).into_owned()).filter(|name| !name.is_empty())
    })
}

fn json_name(json: &str) -> Option<String> {
    Some(serde_json::from_str::<serde_json::Value>(json).ok()?.get("name")?.as_str()?.to_owned())
}

fn toml_string(toml: &str, keys: &[&str]) -> Option<String> {
    let document = toml_edit::Document::parse(toml).ok()?;
    Some(keys.iter().try_fold(document.as_item(), |item, key| item.get(key))?.as_str()?.to_owned())
}

/// The path in `module example.com/shop/v2 // a comment`.
pub(super) fn go_module(go_mod: &str) -> Option<&str> {
    go_mod.lines().find_map(|line| {
        let mut words = line.split("//").next()?.split_whitespace();
        (words.next()? == "module").then_some(words.next()?.trim_matches(['"', '`']))
    })
}

fn go_name(go_mod: &str) -> Option<String> {
    let is_major = |part: &str| part.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
    go_module(go_mod)?.rsplit('/').find(|part| !is_major(part)).map(str::to_owned)
}

/// The `artifactId` of the project itself: its parent, dependencies and plugins have theirs too.
fn maven_name(pom: &str) -> Option<String> {
    let mut depth = 0;
    let mut rest = pom;
    loop {
        rest = rest.split_once('<')?.1;
        let (tag, after) = rest.split_once(if rest.starts_with("!--") { "-->" } else { ">" })?;
        rest = after;
        if tag == "artifactId" && depth == 1 {
            return Some(rest.split_once('<')?.0.to_owned());
        } else if tag.starts_with('/') {
            depth -= 1;
        } else if !tag.starts_with(['?', '!']) && !tag.ends_with('/') {
            depth += 1;
        }
    }
}

fn gradle_name(settings: &str) -> Option<String> {
    assigned_string(settings, "rootProject.name", '=')
}

/// The first string literal that is given to `key` outside a comment.
fn assigned_string(code: &str, key: &str, operator: char) -> Option<String> {
    code.lines().filter(|line| !line.trim_start().starts_with(['#', '/', '*'])).find_map(|line| {
        text::occurrences(line, key).find_map(|at| {
            let value = line[at + key.len()..].trim_start().strip_prefix(operator)?.trim_start();
            Some(value.strip_prefix(['"', '\''])?.split_once(['"', '\''])?.0.to_owned())
        })
    })
}

/// `shop` for `/srv/shop/releases/20260102030405`, and for `/opt/shop-1.4.2`.
pub(crate) fn folder_name(root: &Path) -> Option<String> {
    lasting_names(root).next()
}

/// A path without the parts that differ from one release to the next.
pub fn without_releases(path: &Path) -> String {
    let mut names: Vec<_> = lasting_names(path).collect();
    names.reverse();
    names.join("/")
}

/// From the innermost out.
fn lasting_names(path: &Path) -> impl Iterator<Item = String> {
    path.ancestors().filter_map(Path::file_name).filter_map(|name| {
        let name = name.to_string_lossy();
        let mut suffixes = name.match_indices(['-', '_', '@']).map(|(at, _)| at);
        let stem = suffixes.find(|&at| is_release_suffix(&name[at + 1..])).map_or(&*name, |at| &name[..at]);
        let is_nameless = |name: &str| {
            let is_numbered =
                name.strip_prefix("release").is_some_and(|id| is_release(id.trim_matches(['-', '_'])));
            name.is_empty() || NAMELESS_FOLDERS.contains(&name) || is_numbered || is_release(name)
        };
        (!is_nameless(&name) && !is_nameless(stem)).then(|| stem.to_owned())
    })
}

/// A lone small number is not enough after a name: `worker-2` may be a project of its own.
fn is_release_suffix(text: &str) -> bool {
    is_release(text) && (text.contains('.') || text.len() >= 7)
}

/// `42`, `v1.4.2-rc1`, `2026-01-02T03-04-05Z` or `9fceb02`.
fn is_release(text: &str) -> bool {
    let is_hash = |text: &str| {
        text.len() >= 7
            && text.chars().all(|c| c.is_ascii_hexdigit())
            && text.contains(|c: char| c.is_ascii_digit())
    };
    let is_number = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_digit() || ".:TZ".contains(c))
    };
    let is_stage = |text: &str| {
        matches!(
            text.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
            "alpha" | "beta" | "rc" | "SNAPSHOT"
        )
    };
    let mut parts = text.strip_prefix(['v', 'r']).unwrap_or(text).split(['-', '_', '+']);
    parts.next().is_some_and(|first| is_number(first) || is_hash(first))
        && parts.all(|part| is_number(part) || is_hash(part) || is_stage(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn release_folders_are_no_part_of_the_name() {
        for root in [
            "/srv/shop/current",
            "/srv/shop/releases/42/src",
            "/srv/shop/releases/2026-01-02T03-04-05Z",
            "/srv/shop/20260102-9fceb02",
            "/srv/shop/release-7",
            "/srv/shop/v1.4.2-rc1",
            "/opt/shop-1.4.2",
            "/opt/shop_9fceb02",
        ] {
            assert_eq!(folder_name(Path::new(root)).as_deref(), Some("shop"), "{root}");
        }
        for name in ["worker-2", "3d-viewer", "defaced", "2048-game"] {
            assert_eq!(folder_name(&Path::new("/srv").join(name)).as_deref(), Some(name));
        }
        assert_eq!(folder_name(Path::new("/")), None);
    }
}
