use std::io::ErrorKind;

use monitor_codebase::SourceFile;

use crate::tree::Tree;

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "def total():\n    return 'año'\n";
    let windows = clean.replace('\n', "\r\n");
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let tree = Tree::with(&[]);
    for saved in [
        format!("\u{feff}{windows}").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{clean}"), u16::to_be_bytes),
    ] {
        tree.write("a.py", saved);
        let file = tree.codebase("").read("a.py").unwrap();
        let lines: Vec<_> = file.lines_around(1, 5).into_iter().map(|line| line.text).collect();
        assert_eq!(lines, clean.lines().collect::<Vec<_>>());
        assert_eq!(file.enclosing(2).unwrap().name, "total");
    }
}

#[test]
fn only_source_inside_the_root_is_quoted() {
    let tree =
        Tree::with(&[("app/.env", "A=1"), ("app/key.pem", "x"), ("app/job.rb", "puts 1"), ("other.js", "1")]);
    tree.link("app/env.js", ".env");
    tree.link("app/out.js", "../other.js");
    let codebase = tree.codebase("app");
    for path in [".env", "key.pem", "env.js", "out.js", "../other.js", &tree.text_path("other.js")] {
        assert_eq!(codebase.read(path).unwrap_err().kind(), ErrorKind::PermissionDenied, "{path}");
    }
    let ruby = codebase.read("job.rb").unwrap();
    assert_eq!((ruby.lines_around(1, 0).len(), ruby.enclosing(1)), (1, None));
}

#[test]
fn a_fifo_and_a_huge_file_are_refused() {
    let tree = Tree::with(&[]);
    tree.fifo("pipe.js");
    std::fs::File::create(tree.path("huge.js")).unwrap().set_len(1 << 30).unwrap();
    assert_eq!(tree.codebase("").read("pipe.js").unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(tree.codebase("").read("huge.js").unwrap_err().kind(), ErrorKind::FileTooLarge);
}

#[test]
fn lines_stay_inside_the_file_and_are_clipped() {
    let file = SourceFile::parse("a.js", format!("a\n{}\nc", "é".repeat(9000)));
    let lines = file.lines_around(3, u32::MAX);
    assert_eq!(
        lines.iter().map(|line| (line.line, line.text.chars().count())).collect::<Vec<_>>(),
        [(1, 1), (2, 240), (3, 1)]
    );
    assert!(file.lines_around(0, 2).is_empty() && file.lines_around(4, 2).is_empty());
}
