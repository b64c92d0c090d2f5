use monitor_codebase::{Codebase, Query};
use monitor_model::{Cut, Window};

use crate::tree::Tree;

const CART: &str = "const total = (xs) => {\n  return JSON.stringify(xs).length\n}\nsetInterval(total, 5)\n";
const QUERY: Query<'_> = Query { function: "total", file: "cart.js", line: 2 };

fn hits(codebase: &Codebase, query: &Query<'_>) -> Vec<String> {
    let search = codebase.search(query, &Window::endless());
    assert!(search.complete);
    search
        .hits
        .iter()
        .map(|hit| format!("{} {}:{} {}", hit.chunk_type, hit.file, hit.start_line, hit.symbol))
        .collect()
}

#[test]
fn finds_calls_and_similar_code_and_nothing_else() {
    let tree = Tree::with(&[
        ("cart.js", CART),
        ("api/pay.ts", "import { total } from '../cart'\nfunction pay() {\n  total([])\n  subtotal()\n}"),
        ("notes.js", "// total()\n/*\ntotal()\n*/\nlog('total()', `\ntotal()`)\nclass A {\n total() {}\n}"),
        ("own.js", "function total() {}\ntotal()"),
        ("save.js", "function save(x) { write(JSON.stringify(x)) }\nqs.stringify(x)"),
        ("other.py", "total()"),
        ("node_modules/x/a.js", "total()"),
        ("dist/a.js", "total()"),
        ("api/.gitignore", "/made\n"),
        ("api/made/a.js", "total()"),
        ("bundle.js", &format!("total()\n{}", "x;".repeat(2000))),
        ("video.ts", "\0\0total()"),
    ]);
    tree.fifo(".gitignore");
    tree.fifo("pipe.js");
    let expected = [
        "call_site api/pay.ts:3 pay",
        "call_site cart.js:4 ",
        "similar save.js:1 save",
        "similar save.js:2 ",
    ];
    assert_eq!(hits(&tree.codebase(""), &QUERY), expected);
    assert_eq!(hits(&tree.codebase(""), &Query { function: "(anonymous)", ..QUERY }), expected);
}

#[test]
fn knows_a_call_from_a_definition_in_each_language() {
    for (file, function, code) in [
        ("a.go", "main.(*T).total.func1", "package a\nfunc (t *T) total() {}\nfunc run() { go t.total() }"),
        ("a.rs", "a::T::total<u8>", "/* total() */\nfn total<T>() {}\nfn run() { T::total::<u8>(); }"),
        ("b.rs", "b::total", "\nfn total() {}\nfn run() { println!(\"{}\", total()); }"),
        ("a.py", "total", "'total()'\ndef total(): pass\ndef run(): f'{self.total()}'"),
        ("a.c", "total.isra.0", "int total(void);\nint total(void) {}\nint run() { return total(); }"),
        ("a.cc", "T::total(int)", "\nint T::total(int) {}\nint run() { return t->total<int>(1); }"),
        ("A.java", "a.A.total", "class A {\nint total() {}\nint run() { return this.total(); } }"),
    ] {
        let found = hits(&Tree::with(&[(file, code)]).codebase(""), &Query { function, file, line: 2 });
        assert_eq!(found, [format!("call_site {file}:3 run")]);
    }
    let ruby = Tree::with(&[("a.rb", "# total(1)\ndef total(x) end\nputs total(1)")]);
    assert_eq!(
        hits(&ruby.codebase(""), &Query { function: "total", file: "a.rb", line: 2 }),
        ["call_site a.rb:3 "]
    );
}

#[test]
fn many_matches_give_the_same_twelve_of_both_kinds() {
    let tree = Tree::with(&[("app/cart.js", CART)]);
    for number in 0..600 {
        tree.write(
            &format!("app/m/{number:03}.js"),
            format!("total('{}')\nJSON.stringify(1)", "x".repeat(300)),
        );
    }
    let search = Codebase::at(tree.as_root(), "/app".as_ref()).unwrap().search(&QUERY, &Window::endless());
    let files: Vec<_> =
        search.hits.iter().map(|hit| hit.file.trim_start_matches("m/00").trim_end_matches(".js")).collect();
    assert_eq!(files, ["cart", "0", "1", "2", "3", "4", "5", "6", "0", "1", "2", "3"]);
    assert!(search.hits.iter().all(|hit| hit.source == "keyword" && hit.snippet.chars().count() <= 200));
}

#[test]
fn a_search_that_could_not_see_everything_says_so() {
    let tree = Tree::with(&[("cart.js", CART), ("etc/a.js", "total()")]);
    let interrupted = Window::endless();
    interrupted.cut(Cut::Interrupted);
    assert!(!tree.codebase("").search(&QUERY, &interrupted).complete);

    let at_the_top = Codebase::at(tree.as_root(), "/".as_ref()).unwrap().search(&QUERY, &Window::endless());
    assert_eq!((at_the_top.hits.len(), at_the_top.complete), (1, false));
}
