use monitor_codebase::{Codebase, Recorded};

use crate::tree::Tree;

fn place(codebase: &Codebase, path: &str, function: &str) -> Option<String> {
    codebase.place(&[Recorded { path, function }]).remove(path)
}

#[test]
fn each_way_of_writing_a_path_finds_its_file() {
    let tree = Tree::with(&[
        ("r1/go.mod", "module example.com/shop/v2\n"),
        ("r1/main.go", "func main() {}"),
        ("r1/cart/cart.go", "func Total() {}"),
        ("r1/x.c", "int crc(void) {}"),
        ("r1/src/a b.ts", "function total() {}"),
        ("r1/jobs/worker.py", "def run(): pass"),
        ("r1/src/main/java/search/Search.java", "class Search {}"),
        ("r1/core/src/main/java/acme/out/Port.java", "class Port {}"),
    ]);
    tree.link("current", "r1");
    let codebase = tree.codebase("current");
    for (path, function, file) in [
        (&*tree.text_path("current/x.c"), "", "x.c"),
        (&*tree.text_path("r1/cart/../x.c"), "", "x.c"),
        (&*tree.text_path("r1/src/never-deployed.ts"), "f", "src/never-deployed.ts"),
        (&*format!("file://{}", tree.text_path("r1/src/a%20b.ts")), "", "src/a b.ts"),
        ("./x.c", "crc.constprop.0", "x.c"),
        ("../x.c", "crc", "x.c"),
        ("worker.py", "run", "jobs/worker.py"),
        ("/build/app/cart/cart.go", "cart.Total", "cart/cart.go"),
        (r"C:\ci\shop\cart\cart.go", "cart.Total", "cart/cart.go"),
        ("example.com/shop/v2/main.go", "main.init.0", "main.go"),
        ("example.com/shop/v2@v2.1.0/main.go", "main.init.0", "main.go"),
        ("search/Search.java", "search.Search.run", "src/main/java/search/Search.java"),
        ("acme/out/Port.java", "acme.out.Port.send", "core/src/main/java/acme/out/Port.java"),
        ("webpack://@acme/shop/./src/a b.ts?1f2e", "(anonymous)", "src/a b.ts"),
    ] {
        assert_eq!(place(&codebase, path, function).as_deref(), Some(file), "{path}");
    }
}

#[test]
fn a_shared_name_alone_is_no_match() {
    let tree = Tree::with(&[
        ("src/lib.rs", "fn rank() {}"),
        ("a/util.py", "def left(): both()\ndef both(): right()"),
        ("b/util.py", "def right(): pass\ndef both(): pass"),
        ("src/main/java/acme/text/Strings.java", "class Strings { void trim() {} }"),
    ]);
    let codebase = tree.codebase("");
    assert_eq!(place(&codebase, "/elsewhere/src/lib.rs", "other::parse"), None);
    assert_eq!(place(&codebase, "/elsewhere/src/lib.rs", "ranker::rank").as_deref(), Some("src/lib.rs"));
    assert_eq!(place(&codebase, "util.py", "left").as_deref(), Some("a/util.py"));
    assert_eq!(place(&codebase, "util.py", "right").as_deref(), Some("b/util.py"));
    assert_eq!(place(&codebase, "util.py", "both"), None);
    assert_eq!(place(&codebase, "util.py", "<module>"), None);
    assert_eq!(place(&codebase, "other/text/Strings.java", "other.text.Strings.trim"), None);
    for path in ["", "/", "..", "node:fs", "[vdso]"] {
        assert_eq!(place(&codebase, path, "rank"), None, "{path}");
    }
}

#[test]
fn a_container_is_walked_under_its_prefix_but_never_from_its_top() {
    let tree = Tree::with(&[("app/jobs/worker.py", "def run(): pass")]);
    let placed =
        |root: &str| place(&Codebase::at(tree.as_root(), root.as_ref()).unwrap(), "worker.py", "run");
    assert_eq!(placed("/app").as_deref(), Some("jobs/worker.py"));
    assert_eq!(placed("/"), None);
}
