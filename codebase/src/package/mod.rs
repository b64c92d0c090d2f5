//! The installed package that a library's file belongs to.

mod classes;
mod system;

use std::path::{Path, PathBuf};

use monitor_model::{Files, Package, decode_text, mask, read_capped};
use serde::Deserialize;
use zip::ZipArchive;

pub use self::classes::read_classes;

const LARGEST_MANIFEST: u64 = 8 << 20;
const MOST_JARS: usize = 1000;
const MOST_ENTRIES: usize = 20_000;

/// Where a process has a frame's code from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Installed<'a> {
    /// The source file, or nothing.
    pub file: &'a str,
    /// The executable or shared library that holds the code.
    pub module: Option<&'a Path>,
    /// The process's executable.
    pub executable: Option<&'a Path>,
    /// The files that it has open, among which its jars are.
    pub open: &'a [PathBuf],
}

/// By the code's path, and what its installer or its compiler left.
pub fn package_of(files: &dyn Files, code: Installed<'_>) -> Option<Package> {
    let Installed { file, module, executable, open } = code;
    let (name, version) = of_python(files, file)
        .or_else(|| of_npm(files, file))
        .or_else(|| of_composer(files, file))
        .or_else(|| of_jar(files, file, open))
        .or_else(|| of_path(file))
        .or_else(|| system::of_runtime(files, file, executable?))
        .or_else(|| of_python(files, module?.to_str()?))
        .or_else(|| system::of_dpkg(files, module.unwrap_or(Path::new(file))))?;
    Some(Package {
        name: mask(&name).into_owned(),
        version: version.map(|version| mask(&version).into_owned()),
    })
}

type Named = (String, Option<String>);

fn names_in(files: &dyn Files, folder: &str) -> Vec<String> {
    let mut names = Vec::new();
    // A folder that cannot be listed has no packages.
    let _ = files.confined(&mut |root| {
        let entries = root.join(folder.trim_start_matches('/')).read_dir().into_iter().flatten().flatten();
        names = entries.take(MOST_ENTRIES).filter_map(|entry| entry.file_name().into_string().ok()).collect();
    });
    names
}

fn text_of(files: &dyn Files, path: impl AsRef<Path>) -> String {
    decode_text(&files.read(path.as_ref(), LARGEST_MANIFEST).unwrap_or_default()).into_owned()
}

/// The `name-version.dist-info` whose `RECORD` lists the file.
fn of_python(files: &dyn Files, file: &str) -> Option<Named> {
    let (folder, within) = file.split_at(file.rfind("-packages/")? + "-packages/".len());
    let mut names = names_in(files, folder);
    let module = within.split(['/', '.']).next()?;
    let is_called_so =
        |name: &str| name.split('-').next().is_some_and(|name| name.eq_ignore_ascii_case(module));
    let lists_it = |name: &str| {
        let record = text_of(files, Path::new(folder).join(name).join("RECORD"));
        record.lines().any(|line| line.split(',').next() == Some(within))
    };
    names.retain(|name| name.ends_with(".dist-info") || name.ends_with(".egg-info"));
    let found =
        names.iter().find(|name| is_called_so(name)).or_else(|| names.iter().find(|name| lists_it(name)));
    let mut parts = found.and_then(|name| name.rsplit_once('.')).map_or(module, |(stem, _)| stem).split('-');
    Some((parts.next()?.into(), parts.next().map(String::from)))
}

fn of_npm(files: &dyn Files, file: &str) -> Option<Named> {
    #[derive(Deserialize)]
    struct Manifest {
        version: String,
    }
    let (folder, within) = file.rsplit_once("/node_modules/")?;
    let name =
        within.split('/').take(if within.starts_with('@') { 2 } else { 1 }).collect::<Vec<_>>().join("/");
    let manifest = text_of(files, format!("{folder}/node_modules/{name}/package.json"));
    let manifest = serde_json::from_str::<Manifest>(&manifest).ok();
    Some((name, manifest.map(|manifest| manifest.version)))
}

fn of_composer(files: &dyn Files, file: &str) -> Option<Named> {
    let (folder, within) = file.rsplit_once("/vendor/").filter(|_| file.ends_with(".php"))?;
    let name = within.split('/').take(2).collect::<Vec<_>>().join("/");
    let list = text_of(files, format!("{folder}/vendor/composer/installed.json"));
    let list: serde_json::Value = serde_json::from_str(&list).unwrap_or_default();
    // Composer 1 wrote the bare list.
    let mut packages = list.get("packages").unwrap_or(&list).as_array().into_iter().flatten();
    let version = packages.find(|it| it["name"] == name).and_then(|it| it["version"].as_str());
    Some((name, version.map(String::from)))
}

/// The jar that has the file's class, by Maven's note in it, else by its own name and its manifest.
fn of_jar(files: &dyn Files, file: &str, open: &[PathBuf]) -> Option<Named> {
    let class = format!("{}.class", file.strip_suffix(".java")?);
    let mut jars = open.iter().filter(|path| path.extension().is_some_and(|it| it == "jar")).take(MOST_JARS);
    jars.find_map(|path| {
        let mut jar = ZipArchive::new(files.open(path).ok()?)
            .ok()
            .filter(|jar| jar.index_for_name(&class).is_some())?;
        let notes: Vec<String> = jar
            .file_names()
            .flatten()
            .filter(|name| name.ends_with("/pom.properties"))
            .map(String::from)
            .collect();
        let mut value = |entry: &str, key: &str| {
            let text = read_capped(jar.by_name(entry).ok()?, LARGEST_MANIFEST).ok()?;
            decode_text(&text).lines().find_map(|line| Some(line.strip_prefix(key)?.trim().to_owned()))
        };
        // A jar with several has many packages in it.
        if let [note] = &notes[..]
            && let Some(name) = value(note, "artifactId=")
        {
            return Some((name, value(note, "version=")));
        }
        let stem = path.file_stem()?.to_str()?;
        let (name, version) = with_version(stem).unwrap_or((stem.into(), None));
        let stated = ["Implementation-Version:", "Bundle-Version:"]
            .into_iter()
            .find_map(|key| value("META-INF/MANIFEST.MF", key));
        Some((name, version.or(stated)))
    })
}

/// `md-5-0.10.6`.
fn with_version(text: &str) -> Option<Named> {
    let is_version = |text: &str| text.split_once('.').is_some_and(|(major, _)| major.parse::<u32>().is_ok());
    let (dash, _) = text.match_indices('-').find(|(dash, _)| is_version(&text[dash + 1..]))?;
    Some((text[..dash].into(), Some(text[dash + 1..].into())))
}

/// Go's modules, Cargo's crates, gems and Python's own library have their version in their path.
fn of_path(file: &str) -> Option<Named> {
    let of_go = || {
        let (module, rest) =
            file.rsplit("/pkg/mod/").next()?.split_once("@v").filter(|_| file.ends_with(".go"))?;
        Some((module.into(), Some(format!("v{}", rest.split('/').next()?))))
    };
    let of_cargo = || with_version(file.split_once("/registry/src/")?.1.split('/').nth(1)?);
    let of_library = || {
        let version = file.rsplit_once("/python")?.1.split('/').next().filter(|it| it.starts_with("3."))?;
        Some(("python".into(), Some(version.into())))
    };
    let of_gem = || with_version(file.rsplit_once("/gems/")?.1.split('/').next()?);
    of_go().or_else(of_cargo).or_else(of_gem).or_else(of_library)
}

#[cfg(test)]
mod tests {
    use monitor_model::LocalFiles;

    use super::*;

    #[test]
    fn a_package_is_found_by_its_installers_files_or_by_its_path() {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in [
            ("site-packages/python_dateutil-2.8.1.dist-info/RECORD", "dateutil/tz.py,sha256=x,9\r\n"),
            ("site-packages/Loguru-0.6.0.dist-info/RECORD", ""),
            ("node_modules/@scope/kit/package.json", "\u{feff}{\"version\": \"1.2.3\"}"),
            (
                "vendor/composer/installed.json",
                r#"{"packages": [{"name": "twig/twig", "version": "v3.8.0"}]}"#,
            ),
        ] {
            std::fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(path), text).unwrap();
        }
        for (file, expected) in [
            ("site-packages/dateutil/tz.py", "python_dateutil 2.8.1"),
            ("site-packages/loguru/_handler.py", "Loguru 0.6.0"),
            ("node_modules/@scope/kit/lib/a.js", "@scope/kit 1.2.3"),
            ("go/pkg/mod/github.com/lib/pq@v1.10.9/conn.go", "github.com/lib/pq v1.10.9"),
            ("cargo/registry/src/index/md-5-0.10.6-rc.1/src/lib.rs", "md-5 0.10.6-rc.1"),
            ("vendor/twig/twig/src/Lexer.php", "twig/twig v3.8.0"),
            ("lib/ruby/gems/3.1.0/gems/rack-test-2.1.0/lib/rack/test.rb", "rack-test 2.1.0"),
            ("lib/python3.12/json/decoder.py", "python 3.12"),
        ] {
            let file = root.path().join(file).to_string_lossy().into_owned();
            let found = package_of(&LocalFiles, Installed { file: &file, ..Installed::default() }).unwrap();
            assert_eq!(format!("{} {}", found.name, found.version.unwrap()), expected);
        }
    }
}
