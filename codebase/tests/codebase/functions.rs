use monitor_codebase::SourceFile;

#[test]
fn names_the_function_around_a_line_in_each_language() {
    for (path, code, qualified_name, kind) in [
        ("a.js", "export function total() {\n  xs.map(x => {\n HERE()\n })\n}", "total", "function"),
        ("a.js", "const total = async (x) => {\nHERE()\n}", "total", "function"),
        ("a.js", "Cart.prototype.total = function () {\nHERE()\n}", "Cart.total", "method"),
        ("a.js", "module.exports = { 'total': () => {\nHERE()\n} }", "total", "function"),
        ("a.js", "app.get('/', () => {\nHERE()\n})", "(anonymous)", "function"),
        ("a.ts", "class Cart<T> {\n private total = (): void => {\nHERE()\n}\n}", "Cart.total", "method"),
        ("a.tsx", "const Cart = (() =>\n<p>{HERE()}</p>\n) as View", "Cart", "function"),
        (
            "a.go",
            "package a\nfunc (c *Cart[T]) Total() {\nf := func() {\nHERE()\n}\n}",
            "Cart.Total",
            "method",
        ),
        ("a.go", "package a\nvar total = func() {\nHERE()\n}", "total", "function"),
        ("a.py", "class Cart:\n  @cached\n  async def total(self):\n    HERE()\n", "Cart.total", "method"),
        (
            "a.rs",
            "mod shop { impl<T> Sum for Cart<T> {\nfn total() {\nHERE()\n}\n} }",
            "shop::Cart::total",
            "method",
        ),
        ("a.c", "static char **\ntotal(struct cart *c) {\nHERE();\n}", "total", "function"),
        (
            "a.cc",
            "namespace shop {\nint &Cart<T>::total() const {\nHERE();\n}\n}",
            "shop::Cart::total",
            "method",
        ),
        ("a.h", "class Cart {\n~Cart() {\nHERE();\n}\n};", "Cart::~Cart", "method"),
        (
            "A.java",
            "class Cart { class Line {\nint total() {\nrun(() -> HERE());\n}\n} }",
            "Cart.Line.total",
            "method",
        ),
    ] {
        let line = code.lines().position(|line| line.contains("HERE")).unwrap() as u32 + 1;
        let found = SourceFile::parse(path, code.into()).enclosing(line).unwrap();
        assert_eq!((&*found.qualified_name, found.kind), (qualified_name, kind), "{code}");
    }
}

#[test]
fn a_definition_spans_its_first_and_last_lines_only() {
    let file = SourceFile::parse("a.py", "x = 1\ndef total():\n    return 1\n\ny = 2\n".into());
    let spans: Vec<_> = (0..7).map(|line| file.enclosing(line).map(|f| (f.start_line, f.end_line))).collect();
    assert_eq!(spans, [None, None, Some((2, 3)), Some((2, 3)), None, None, None]);
}

#[test]
fn a_line_that_functions_share_is_in_none() {
    assert_eq!(SourceFile::parse("a.js", "function a(){}function b(){}".into()).enclosing(1), None);
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let code = format!("function deep() {{\n{}1{}\n}}", "[".repeat(10_000), "]".repeat(10_000));
    assert_eq!(SourceFile::parse("a.js", code).enclosing(2).unwrap().name, "deep");
}
