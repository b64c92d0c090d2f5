use std::path::{Path, PathBuf};
use std::sync::Arc;

use monitor_codebase::Codebase;
use monitor_model::LocalFiles;

use crate::tree::Tree;

fn root(tree: &Tree, entry: &str, cwd: &str) -> PathBuf {
    let (entry, cwd) = (tree.path(entry), tree.path(cwd));
    Codebase::discover(Arc::new(LocalFiles), Some(&entry), Some(&cwd)).unwrap().root().to_owned()
}

#[test]
fn the_nearest_marker_above_the_entry_point_wins() {
    let tree = Tree::with(&[
        (".git/HEAD", ""),
        ("api/package.json", r#"{"name":"api"}"#),
        ("api/dist/package.json", r#"{"type":"module"}"#),
        ("api/dist/main.js", ""),
        ("other/go.mod", ""),
    ]);
    assert_eq!(root(&tree, "api/dist/main.js", "other"), tree.path("api"));
    assert_eq!(root(&tree, "api", "other"), tree.path("api"));
}

#[test]
fn an_installed_entry_point_yields_to_the_working_folder() {
    let tree = Tree::with(&[
        ("app/pyproject.toml", ""),
        ("web/package.json", "{}"),
        ("web/node_modules/next/package.json", "{}"),
        ("tools/.git/HEAD", ""),
        ("tools/env/pyvenv.cfg", ""),
        (".pyenv/.git/HEAD", ""),
        ("plain/notes.txt", ""),
    ]);
    for entry in
        ["web/node_modules/next/cli.js", "tools/env/bin/gunicorn", ".pyenv/bin/python", "/usr/local/bin/app"]
    {
        assert_eq!(root(&tree, entry, "app"), tree.path("app"), "{entry}");
    }
    assert_eq!(root(&tree, "web/node_modules/next/cli.js", "/"), tree.path("web"));
    assert_eq!(root(&tree, ".pyenv/bin/python", "plain"), tree.path("plain"));
}

#[test]
fn without_a_marker_the_working_folder_serves_unless_it_is_the_systems() {
    let tree = Tree::with(&[("jobs/bin/run.py", "")]);
    assert_eq!(root(&tree, "jobs/bin/run.py", "jobs"), tree.path("jobs"));
    assert_eq!(root(&tree, "jobs/bin/run.py", "/"), tree.path("jobs/bin"));
    assert!(Codebase::discover(Arc::new(LocalFiles), Some(Path::new("run.py")), None).is_none());
}

#[test]
fn a_stray_marker_in_a_shared_folder_captures_nothing() {
    let tree = Tree::with(&[
        ("package.json", "{}"),
        ("tmp/go.mod", ""),
        ("tmp/job/run.py", ""),
        ("home/dev/.git/HEAD", ""),
        ("home/dev/job/run.py", ""),
    ]);
    for folder in ["/tmp/job", "/home/dev/job"].map(Path::new) {
        let codebase = Codebase::discover(tree.as_root(), Some(Path::new("run.py")), Some(folder)).unwrap();
        assert_eq!((codebase.root(), codebase.has_marker()), (folder, false));
    }
}

#[test]
fn a_codebase_that_is_no_folder_is_refused_by_name() {
    let tree = Tree::with(&[("main.go", "")]);
    for (path, cause) in [("main.go", "not a folder"), ("missing", "cannot open")] {
        let message = Codebase::at(Arc::new(LocalFiles), &tree.path(path)).unwrap_err().to_string();
        assert!(message.contains(path) && message.contains(cause), "{message}");
    }
}

#[test]
fn the_project_is_named_by_its_manifest() {
    for (manifest, text) in [
        ("package.json", "\u{feff}{\"name\": \"shop\"}"),
        ("go.mod", "// a module\r\nmodule example.com/acme/shop/v2 // new\r\n"),
        ("pyproject.toml", "[tool.poetry]\nname = 'shop'"),
        ("Cargo.toml", "[[bin]]\nname = \"cli\"\n[package]\nname = \"shop\""),
        ("deno.jsonc", "{\n// \"name\": \"old\"\n\"name\": \"shop\",\n}"),
        ("setup.py", "setup(\n  author_name='x',\n  name = 'shop')"),
        ("settings.gradle", "rootProject.name = 'shop'"),
        (
            "pom.xml",
            "<?xml version='1.0'?><project><!-- <a> --><parent><artifactId>boot</artifactId><relativePath/></parent>\
             <artifactId>shop</artifactId></project>",
        ),
    ] {
        let tree = Tree::with(&[(manifest, text), ("build.gradle", "")]);
        assert_eq!(tree.codebase("").project().as_deref(), Some("shop"), "{manifest}");
    }
    let tree = Tree::with(&[("shop/releases/7/package.json", "{ cut")]);
    tree.link("shop/current", "releases/7");
    assert_eq!(tree.codebase("shop/current").project().as_deref(), Some("shop"));
}
