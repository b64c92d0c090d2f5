use std::process::Command;

use monitor_codebase::{SourceMap, SourceMapError};
use monitor_model::LocalFiles;

use crate::tree::Tree;

const CART: &str = "interface Item { price: number }

export function sumPrices(items: Item[]): number {
  let sum = 0
  for (const item of items) sum += Math.sqrt(item.price)
  return sum
}

export const discount = (price: number): number =>
  Math.floor(price)

export class Cart {
  constructor(items: Item[]) { console.warn(items) }
}
";
const MAIN: &str = "import { Cart, discount, sumPrices } from './my cart'
setInterval(() => {
  console.log(sumPrices, discount, Cart)
})
";

struct Bundle {
    tree: Tree,
    code: String,
}

impl Bundle {
    fn built(options: &str) -> Option<Self> {
        monitor_test_support::installed(&["esbuild"]).then(|| {
            let tree = Tree::with(&[("src/my cart.ts", CART), ("src/main.ts", MAIN)]);
            let status = Command::new("esbuild")
                .args(["src/main.ts", "--bundle", "--outfile=dist/app.js", "--log-level=error"])
                .args(options.split(' '))
                .current_dir(tree.path(""))
                .status();
            assert!(status.unwrap().success());
            Self { code: std::fs::read_to_string(tree.path("dist/app.js")).unwrap(), tree }
        })
    }

    fn map(&self) -> SourceMap {
        SourceMap::for_script(&LocalFiles, &self.tree.path("dist/app.js")).unwrap().unwrap()
    }

    /// The position of the first `mark` from the first `after` on.
    fn find(&self, after: &str, mark: &str) -> (u32, u32) {
        let from = self.code.find(after).unwrap();
        let before = &self.code[..from + self.code[from..].find(mark).unwrap()];
        (before.split('\n').count() as u32, before.rsplit('\n').next().unwrap().len() as u32)
    }

    fn function(&self, after: &str, mark: &str) -> String {
        let (line, column) = self.find(after, mark);
        let found = self.map().function_at(line, column).unwrap();
        let file = found.file.strip_prefix(&self.tree.text_path("src/")).unwrap();
        format!("{} {file}:{}", found.name.as_deref().unwrap_or("-"), found.declared_line)
    }
}

#[test]
fn a_minified_bundle_maps_to_its_functions_and_lines() {
    for map in ["--sourcemap", "--sourcemap=inline", "--sourcemap --sources-content=false"] {
        let Some(bundle) = Bundle::built(&format!("--minify {map}")) else { return };
        assert_eq!(bundle.function("function ", "("), "sumPrices my cart.ts:3");
        assert_eq!(bundle.function("Math.sqrt", "sqrt"), "sumPrices my cart.ts:3");
        assert_eq!(bundle.function("Math.floor", "Math"), "discount my cart.ts:9");
        assert_eq!(bundle.function("constructor", "("), "Cart my cart.ts:13");
        assert_eq!(bundle.function("setInterval", "()=>"), "- main.ts:2");
        assert_eq!(bundle.function("setInterval", "set"), "- main.ts:1");

        let arrow = bundle.find("=>Math.floor", "=>");
        assert_eq!(bundle.map().function_at(1, arrow.1 - 1).unwrap().name.as_deref(), Some("discount"));
        let (line, column) = bundle.find("Math.sqrt", "Math");
        let original = bundle.map().position(line, column).unwrap();
        assert_eq!((original.line, original.column), (5, 35));
        assert_eq!(
            (bundle.map().line(1), bundle.map().position(9, 0), bundle.map().position(0, 0)),
            (None, None, None)
        );
    }
}

#[test]
fn without_any_source_the_maps_names_serve() {
    let Some(bundle) = Bundle::built("--minify --sourcemap --sources-content=false") else { return };
    std::fs::remove_dir_all(bundle.tree.path("src")).unwrap();
    assert_eq!(bundle.function("function ", "("), "sumPrices my cart.ts:3");
    assert_eq!(bundle.function("Math.floor", "Math"), "discount my cart.ts:9");
    assert_eq!(bundle.function("setInterval", "()=>"), "- main.ts:2");
}

#[test]
fn a_line_that_is_not_minified_maps_without_a_column() {
    let Some(bundle) = Bundle::built("--sourcemap") else { return };
    for (code, line) in [("let sum", 4), ("Math.sqrt", 5), ("return sum", 6), ("console.log", 3)] {
        assert_eq!(
            bundle.map().line(bundle.find(code, code).0).map(|original| original.line),
            Some(line),
            "{code}"
        );
    }
}

#[test]
fn an_index_map_is_read_section_by_section() {
    let section = |line, source| {
        format!(
            r#"{{"offset":{{"line":{line},"column":0}},"map":{{"version":3,"sources":["{source}"],"mappings":"AAEA"}}}}"#
        )
    };
    let map = format!(
        "\u{feff}{{\"version\":3,\"sections\":[{},{}]}}",
        section(0, "../a.ts"),
        section(1, "webpack://x/./b.ts")
    );
    let tree = Tree::with(&[("maps/app.map", &map)]);
    let map = SourceMap::from_url(&LocalFiles, &tree.path("app.js"), "maps/app.map?v=2").unwrap().unwrap();
    assert_eq!(map.line(1).map(|original| (original.file, original.line)), Some((tree.text_path("a.ts"), 3)));
    assert_eq!(map.position(2, 7).unwrap().file, "webpack://x/./b.ts");
}

#[test]
fn a_bad_map_is_an_error_and_a_mention_of_one_is_no_map() {
    let tree = Tree::with(&[
        ("cut.map", r#"{"version":3,"sour"#),
        ("empty.map", "{}"),
        ("wild.map", r#"{"sources":["a.ts"],"mappings":"AgggggggggggggggggBAA"}"#),
        ("far.map", r#"{"sections":[{"offset":{"line":0,"column":0},"url":"b.map"}]}"#),
    ]);
    tree.fifo("pipe.map");
    let load = |script: &str| {
        tree.write("app.js", script);
        SourceMap::for_script(&LocalFiles, &tree.path("app.js"))
    };
    let named =
        |url: &str| load(&format!("run()\r\n//# sourceMappingURL={url}\r\n//# debugId=1\r\n")).unwrap_err();
    for url in ["cut.map", "empty.map", "wild.map", "far.map", "data:application/json;base64,!", "data:"] {
        assert!(matches!(named(url), SourceMapError::Corrupt { .. }), "{url}");
    }
    for url in ["pipe.map", "missing.map"] {
        assert!(matches!(named(url), SourceMapError::Unreadable { .. }), "{url}");
    }
    assert!(matches!(named("https://maps.invalid/app.map"), SourceMapError::Remote { .. }));
    for script in ["run()", "log('//# sourceMappingURL=cut.map')", "//# sourceMappingURL=cut.map\nrun()"] {
        assert!(load(script).unwrap().is_none(), "{script}");
    }
}
