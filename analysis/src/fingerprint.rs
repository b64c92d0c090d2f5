//! What makes two occurrences the same fault.

use monitor_model::{Suspect, Symptom, sha256_hex};

use crate::libraries::base_name;

/// The recipe that [`fingerprint`] follows. Stored issues depend on it: a change needs a new version.
pub const FINGERPRINT_VERSION: &str = "v2";

/// What compilers put after a function's name when they copy or split it.
const SUFFIXES: &[&str] =
    &[" [clone ", ".constprop", ".isra", ".part.", ".cold", ".llvm.", ".lto_priv", ".abi0", "/0x"];
/// What comes before the number that a compiler gives a closure.
const NUMBERED: &[&str] =
    &[".func", ".gowrap", ".deferwrap", "-range", "closure#", "impl#", "async_fn#", "async_block#", "$", "#"];

/// The SHA-256 of project, service, symptom, and the culprit's function and file.
/// Investigations that find nothing share one for each service.
pub fn fingerprint(project: &str, service: &str, symptom: Symptom, culprit: Option<&Suspect>) -> String {
    let symptom = if symptom.is_fault() { symptom } else { Symptom::None };
    let function = culprit.map(|culprit| stable_function(&culprit.func)).unwrap_or_default();
    let file = culprit.and_then(|culprit| culprit.file.as_deref()).map(stable_file).unwrap_or_default();
    let parts = [FINGERPRINT_VERSION, project, service, symptom.as_str(), &function, &file];
    sha256_hex(parts.map(|part| part.replace('\x1f', " ")).join("\x1f").as_bytes())
}

fn stable_function(name: &str) -> String {
    let name = SUFFIXES.iter().fold(name, |name, suffix| name.split(suffix).next().unwrap_or(name));
    let is_rust_hash = |tail: &str| tail.len() == 16 && tail.bytes().all(|byte| byte.is_ascii_hexdigit());
    let name = name.rsplit_once("::h").filter(|(_, tail)| is_rust_hash(tail)).map_or(name, |(name, _)| name);
    // Rust's two manglings spell type arguments and closures differently.
    let name = name.replace("::<", "<").replace("{{closure}}", "{closure#0}");
    let mut stable = String::new();
    let mut depth = 0_usize;
    for c in name.chars() {
        // Type arguments follow a name; a bracket that follows none is part of one, as in `<module>`.
        let follows_name = stable.ends_with(|last: char| last.is_alphanumeric() || last == '_');
        match c {
            '<' | '[' if depth > 0 || (follows_name && !stable.ends_with("operator")) => depth += 1,
            '>' | ']' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            '0'..='9' if stable.ends_with('.') || NUMBERED.iter().any(|mark| stable.ends_with(mark)) => {}
            _ => stable.push(c),
        }
    }
    stable
}

/// A path outside the codebase holds build and release folders, so only its name counts.
fn stable_file(path: &str) -> String {
    // With no manifest in it, a release's folder can lie inside the codebase.
    let in_release = path.split_once("releases/").and_then(|(_, rest)| rest.split_once('/'));
    let in_release = in_release
        .filter(|(release, _)| !path.starts_with('/') && release.contains(|c: char| c.is_ascii_digit()));
    let path = in_release.map_or(path, |(_, inside)| inside);
    let is_outside = path.starts_with(['/', '\\']) || path.starts_with("..") || path.contains(':');
    let parts: Vec<_> =
        if is_outside { base_name(path) } else { path }.split('/').map(without_content_hash).collect();
    parts.join("/")
}

/// `main.3f2a1b9c.js` and `index-BxK3a9Zq.js` are `main.js` and `index.js`.
pub fn without_content_hash(name: &str) -> String {
    let is_hash = |word: &str| {
        let has = |wanted: fn(&char) -> bool| word.chars().any(|c| wanted(&c));
        let is_hex =
            word.len() >= 6 && has(char::is_ascii_digit) && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let capitals = word.chars().skip(1).filter(char::is_ascii_uppercase).count();
        is_hex || (word.len() == 8 && (capitals >= 3 || (capitals >= 1 && has(char::is_ascii_digit))))
    };
    let mut stable = String::new();
    let mut rest = name;
    while let Some(first) = rest.chars().next() {
        let end = rest[first.len_utf8()..].find(['.', '-']).map_or(rest.len(), |at| at + first.len_utf8());
        let (piece, after) = rest.split_at(end);
        if !piece.strip_prefix(['.', '-']).is_some_and(is_hash) {
            stable.push_str(piece);
        }
        rest = after;
    }
    stable
}

#[cfg(test)]
mod tests {
    use monitor_model::Precision;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn of(func: &str, file: &str, line: u32) -> String {
        let (file, line) = (Some(file.into()), Some(line));
        let culprit = Suspect { func: func.into(), file, line, weight: 50.0, precision: Precision::Line };
        fingerprint("shop", "api", Symptom::Cpu, Some(&culprit))
    }

    #[test]
    fn the_recipe_is_fixed() {
        assert_eq!(
            of("render", "src/a.js", 1),
            sha256_hex(b"v2\x1fshop\x1fapi\x1fcpu\x1frender\x1fsrc/a.js")
        );
    }

    #[test]
    fn what_a_compiler_adds_to_a_name_does_not_count() {
        for (one, other) in [
            ("parse.constprop.0", "parse"),
            ("parse [clone .part.114]", "parse.cold"),
            ("app::run::h0123456789abcdef", "app::run"),
            ("main.serve.func1", "main.serve.func12"),
            ("main.Map[go.shape.int]", "main.Map[...]"),
            ("Search.lambda$main$0", "Search.lambda$main$3"),
            ("app::sum<u64>::{closure#0}", "app::sum<alloc::Vec<u8>>::{closure#2}"),
            ("app::sum::{{closure}}", "app::sum::<u64>::{closure#1}"),
            ("app::Cart<T>::total", "app::Cart<u64>::total"),
        ] {
            assert_eq!(of(one, "a", 1), of(other, "a", 1), "{one}");
        }
    }

    #[test]
    fn different_functions_stay_different() {
        for (one, other) in [("sha1", "sha256"), ("<module>", "<lambda>"), ("<A as T>::f", "<B as T>::f")] {
            assert_ne!(of(one, "a", 1), of(other, "a", 1), "{one}");
        }
        assert_ne!(of("f", "api/a.js", 1), of("f", "web/a.js", 1));
        assert_ne!(of("f", "user-handlers.js", 1), of("f", "user-settings.js", 1));
    }

    #[test]
    fn release_folders_and_content_hashes_do_not_count() {
        assert_eq!(of("f", "/srv/releases/41/a.js", 1), of("f", "/srv/releases/42/a.js", 1));
        assert_eq!(of("f", "releases/20240101/lib/a.js", 1), of("f", "lib/a.js", 1));
        assert_eq!(of("f", "dist/main.3f2a1b9c.js", 1), of("f", "dist/main.js", 1));
        assert_eq!(of("f", "dist/index-BxK3a9Zq.js", 1), of("f", "dist/index-ZQWERTYU.js", 1));
    }

    #[test]
    fn finding_nothing_is_one_issue_for_each_service() {
        let nothing = |service, symptom| fingerprint("shop", service, symptom, None);
        assert_eq!(nothing("api", Symptom::None), nothing("api", Symptom::Unknown));
        assert_ne!(nothing("api", Symptom::None), nothing("web", Symptom::None));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_line_never_counts(func in ".{0,40}", file in ".{0,40}", one: u32, other: u32) {
            prop_assert_eq!(of(&func, &file, one), of(&func, &file, other));
        }

        #[test]
        fn a_rebuild_never_counts(
            name in "[a-n]{1,8}", argument in "[A-Za-z0-9:, ]{1,12}", number: u16,
            hash in "[0-9][0-9a-f]{15}", release in "[a-z0-9]{1,8}",
        ) {
            let (file, rebuilt_file) = (format!("/srv/{name}.js"), format!("/srv/{release}/{name}.{hash}.js"));
            for (func, rebuilt) in [
                (name.clone(), format!("{name}<{argument}>::h{hash}")),
                (name.clone(), format!("{name}[{argument}].constprop.{number}")),
                (format!("{name}.func1"), format!("{name}.func{number}")),
            ] {
                prop_assert_eq!(of(&func, &file, 1), of(&rebuilt, &rebuilt_file, 1));
            }
        }

        #[test]
        fn another_function_or_file_always_counts(one in "[a-z_]{1,8}", more in "[a-z0-9]{1,4}") {
            let other = format!("{one}{more}");
            prop_assert_ne!(of(&one, "a.js", 1), of(&other, "a.js", 1));
            prop_assert_ne!(of("f", &format!("src/{one}.js"), 1), of("f", &format!("src/{other}.js"), 1));
        }
    }
}
