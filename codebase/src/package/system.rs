//! The packages that come with a runtime, are built into an executable, or belong to the system.

use std::path::{Path, PathBuf};

use monitor_model::Files;
use object::{Object, ObjectSection, ReadCache};

use super::{LARGEST_MANIFEST, Named, names_in, text_of};

const DPKG: &str = "/var/lib/dpkg";

fn section_of(files: &dyn Files, executable: &Path, name: &str) -> Option<String> {
    let cache = ReadCache::new(files.open(executable).ok()?);
    let file = object::File::parse(&cache).ok()?;
    let section = file.section_by_name(name).filter(|section| section.size() <= LARGEST_MANIFEST)?;
    Some(String::from_utf8_lossy(section.data().ok()?).into())
}

fn version_after(text: &str, start: &str) -> Option<String> {
    let rest = text.split_once(start)?.1;
    rest.split(|it: char| !it.is_ascii_digit() && it != '.').next().map(String::from)
}

/// A standard library, or a module that Go has vendored.
pub(super) fn of_runtime(files: &dyn Files, file: &str, executable: &Path) -> Option<Named> {
    if file.ends_with(".go") {
        return of_go(file, &section_of(files, executable, ".go.buildinfo")?);
    }
    if let Some((_, within)) = file.split_once("/lib/ruby/") {
        return Some((
            "ruby".into(),
            within.split('/').next().filter(|it| it.starts_with(char::is_numeric)).map(String::from),
        ));
    }
    let (name, version) = match file.trim_start_matches('/').split(['/', ':']).next()? {
        "rustc" => (
            "rust",
            section_of(files, executable, ".comment").and_then(|it| version_after(&it, "rustc version ")),
        ),
        "java" | "javax" | "jdk" | "sun" => {
            let release = text_of(files, executable.parent()?.with_file_name("release"));
            ("jdk", version_after(&release, "JAVA_VERSION=\""))
        }
        "node" => ("node", None),
        _ => return None,
    };
    Some((name.into(), version))
}

// dep<TAB>github.com/lib/pq<TAB>v1.10.9<TAB>h1:…
fn of_go(file: &str, build: &str) -> Option<Named> {
    let modules = build.lines().filter_map(|line| line.strip_prefix("dep\t")?.split_once('\t'));
    let holding =
        modules.filter(|(path, _)| file.contains(&format!("{path}/"))).max_by_key(|(path, _)| path.len());
    if let Some((path, rest)) = holding {
        return Some((path.into(), rest.split('\t').next().map(String::from)));
    }
    // Only the standard library's import paths begin with no host's name.
    let first = file.rsplit("/src/").next()?.split('/').next()?;
    (!first.is_empty() && !first.contains('.'))
        .then(|| ("go".into(), version_after(build, "go1.").map(|rest| format!("1.{rest}"))))
}

/// The package whose list has the file, with or without the `/usr` that a merged system puts before it.
pub(super) fn of_dpkg(files: &dyn Files, file: &Path) -> Option<Named> {
    let within = file.strip_prefix("/usr").or_else(|_| file.strip_prefix("/")).ok()?;
    within.to_str().filter(|it| ["lib", "bin", "sbin", "share"].iter().any(|start| it.starts_with(start)))?;
    let spellings = ["/usr", "/"].map(|root| PathBuf::from(root).join(within).to_string_lossy().into_owned());
    let has_it = |list: &&String| {
        list.ends_with(".list")
            && text_of(files, format!("{DPKG}/info/{list}"))
                .lines()
                .any(|line| spellings.iter().any(|it| it == line))
    };
    let lists = names_in(files, &format!("{DPKG}/info"));
    let name = lists.iter().find(has_it)?.strip_suffix(".list")?.split(':').next()?;
    let (status, heading) = (text_of(files, format!("{DPKG}/status")), format!("Package: {name}"));
    let mut entry = status.lines().skip_while(|line| *line != heading).take_while(|line| !line.is_empty());
    Some((name.into(), entry.find_map(|line| line.strip_prefix("Version: ")).map(String::from)))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use monitor_model::LocalFiles;

    use super::*;

    #[test]
    fn gos_build_information_names_a_vendored_module_and_the_standard_library() {
        let build = "\u{8}go1.26.1\u{fffd}path\tshop\ndep\tgithub.com/lib/pq\tv1.10.9\th1:x\n";
        let named = |file| of_go(file, build).map(|(name, version)| format!("{name} {}", version.unwrap()));
        assert_eq!(named("/app/vendor/github.com/lib/pq/conn.go").unwrap(), "github.com/lib/pq v1.10.9");
        assert_eq!(named("/usr/local/go/src/regexp/exec.go").unwrap(), "go 1.26.1");
        assert_eq!(named("/app/other/main.go"), None);
    }

    #[test]
    fn a_systems_file_has_the_package_and_version_that_dpkg_gives() {
        let Ok(asked) = Command::new("dpkg-query").args(["-W", "-f=${Version}", "coreutils"]).output() else {
            return eprintln!("skipped: there is no dpkg here");
        };
        let version = String::from_utf8(asked.stdout).ok();
        assert_eq!(of_dpkg(&LocalFiles, Path::new("/usr/bin/cat")), Some(("coreutils".into(), version)));
    }
}
