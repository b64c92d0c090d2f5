use std::fs::File;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use monitor_codebase::{Codebase, HistoryError, LineHistory};
use monitor_model::{Cut, Files, LocalFiles, Window};

use crate::tree::Tree;

fn git(tree: &Tree, folder: &str, arguments: &str) -> String {
    let output = Command::new("git")
        .args(["-c", "user.name=Test Author", "-c", "user.email=test@example.com"])
        .args(arguments.split(' '))
        .current_dir(tree.path(folder))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_AUTHOR_DATE", "2026-01-02T03:04:05+01:00")])
        .output()
        .unwrap();
    assert!(output.status.success(), "git {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn commit(tree: &Tree, path: &str, text: &str, subject: &str) {
    tree.write(&format!("repo/{path}"), text);
    git(tree, "repo", "add -A");
    git(tree, "repo", &format!("commit -m {subject}"));
}

/// `api/a.py` has five lines, of which the commit `second` changed the third.
fn repository(init_options: &str) -> Option<Tree> {
    monitor_test_support::installed(&["git"]).then(|| {
        let tree = Tree::with(&[("repo/.gitignore", "dist/\n")]);
        git(&tree, "repo", format!("init -b main {init_options}").trim());
        commit(&tree, "api/a.py", "one\ntwo\n3\nfour\nfive\n", "first");
        commit(&tree, "api/a.py", "one\ntwo\nthree\nfour\nfive\n", "second");
        commit(&tree, "b.py", "other\n", "third");
        tree
    })
}

fn subjects(codebase: &Codebase, path: &str, lines: u32) -> String {
    let subject = |line| match codebase.last_commit(path, line, &Window::endless()) {
        Ok(LineHistory::Committed(commit)) => commit.subject,
        Ok(other) => format!("{other:?}"),
        Err(error) => format!("{error:?}"),
    };
    (1..=lines).map(subject).collect::<Vec<_>>().join(" ")
}

#[test]
fn names_the_commit_from_loose_and_packed_objects_of_either_hash() {
    for options in ["", "--object-format=sha256"] {
        let Some(tree) = repository(options) else { return };
        for housekeeping in ["status", "gc", "checkout --detach"] {
            git(&tree, "repo", housekeeping);
            let found = tree.codebase("repo/api").last_commit("a.py", 3, &Window::endless()).unwrap();
            let LineHistory::Committed(commit) = found else { panic!("{found:?}") };
            assert_eq!(commit.sha, git(&tree, "repo", "rev-parse HEAD~"));
            assert_eq!((&*commit.author, &*commit.time.to_string()), ("Test Author", "2026-01-02T02:04:05Z"));
        }
    }
}

#[test]
fn edits_shift_lines_and_line_ends_change_nothing() {
    let Some(tree) = repository("") else { return };
    tree.write("repo/api/a.py", "new\r\nnew\r\none\r\nthree\r\n4\r\nfive");
    assert_eq!(
        subjects(&tree.codebase("repo"), "api/a.py", 7),
        "Uncommitted Uncommitted first second Uncommitted first NoSuchLine(7)"
    );
}

#[test]
fn follows_a_line_through_a_merge_and_a_rename() {
    let Some(tree) = repository("") else { return };
    git(&tree, "repo", "checkout -b side");
    commit(&tree, "api/a.py", "one\ntwo\nthree\nfour\n5\n", "side");
    git(&tree, "repo", "checkout main");
    commit(&tree, "api/a.py", "zero\none\ntwo\nthree\nfour\nfive\n", "main");
    git(&tree, "repo", "merge side -m merge");
    git(&tree, "repo", "rm api/a.py");
    commit(&tree, "core/c.py", "zero\n1\ntwo\nthree\nfour\n5\n", "moved");
    assert_eq!(subjects(&tree.codebase("repo"), "core/c.py", 6), "main moved first second first side");
}

#[test]
fn a_linked_work_tree_has_its_own_head_also_in_a_container() {
    let Some(tree) = repository("") else { return };
    git(&tree, "repo", "worktree add ../old HEAD~2");
    assert_eq!(subjects(&tree.codebase("old"), "api/a.py", 3), "first first first");
    let contained = Codebase::at(tree.as_root(), "/repo".as_ref()).unwrap();
    assert_eq!(subjects(&contained, "api/a.py", 3), "first first second");
}

#[test]
fn the_edge_of_a_shallow_clone_is_not_taken_for_the_author() {
    let Some(tree) = repository("") else { return };
    git(&tree, "", "clone --no-local --depth 2 repo shallow");
    assert_eq!(subjects(&tree.codebase("shallow"), "api/a.py", 1), "Shallow");
    assert_eq!(subjects(&tree.codebase("shallow"), "b.py", 1), "third");
}

#[test]
fn a_new_file_is_uncommitted_and_an_ignored_one_is_not_in_git() {
    let Some(tree) = repository("") else { return };
    ["repo/new.py", "repo/api/dist/a.js", "repo/stranger/a.py", "plain/a.py"]
        .iter()
        .for_each(|path| tree.write(path, "1"));
    assert_eq!(subjects(&tree.codebase("repo"), "new.py", 1), "Uncommitted");
    assert_eq!(subjects(&tree.codebase("repo"), "api/dist/a.js", 1), "NotInGit");
    assert_eq!(subjects(&tree.codebase("repo/stranger"), "a.py", 1), "NotInGit");
    assert_eq!(subjects(&tree.codebase("plain"), "a.py", 1), "NotInGit");
    git(&tree, "plain", "init");
    assert_eq!(subjects(&tree.codebase("plain"), "a.py", 1), "Uncommitted");
}

#[test]
fn commands_in_the_configuration_never_run() {
    let Some(tree) = repository("") else { return };
    let touch = format!("touch {}", tree.text_path("ran"));
    tree.write("repo/.gitattributes", "* filter=x diff=x\n");
    tree.write(
        "repo/.git/config",
        format!(
            "[core]\nfsmonitor = {touch}\n[filter \"x\"]\nclean = {touch}\n[diff \"x\"]\ntextconv = {touch}\n"
        ),
    );
    assert_eq!(subjects(&tree.codebase("repo"), "api/a.py", 3), "first first second");
    assert!(!tree.path("ran").exists());
}

#[test]
fn a_damaged_repository_is_an_error_and_never_a_hang() {
    let Some(tree) = repository("") else { return };
    let head = git(&tree, "repo", "rev-parse HEAD");
    let object = format!("repo/.git/objects/{}/{}", &head[..2], &head[2..]);
    let ask = |window: &Window| tree.codebase("repo").last_commit("b.py", 1, window);

    let interrupted = Window::endless();
    interrupted.cut(Cut::Interrupted);
    assert!(matches!(ask(&interrupted), Err(HistoryError::TimedOut)));
    std::fs::remove_file(tree.path(&object)).unwrap();
    tree.write(&object, "cut");
    assert!(matches!(ask(&Window::endless()), Err(HistoryError::Damaged(_))));
    tree.fifo(&object);
    tree.fifo("repo/.git/objects/pack/pack-1.idx");
    tree.fifo("repo/.git/objects/pack/pack-1.pack");
    assert!(matches!(ask(&Window::endless()), Err(HistoryError::Damaged(_))));
    tree.fifo("repo/.git/HEAD");
    assert!(matches!(ask(&Window::endless()), Err(HistoryError::Unreadable { .. })));
}

/// A file of 40 lines, each changed by a commit of its number, in one pack.
fn packed() -> Option<Tree> {
    let tree = repository("")?;
    for last in 0..=40 {
        let line = |line| format!("line {line} of a file that packs well: {}\n", line <= last);
        commit(&tree, "long.py", &(1..=40).map(line).collect::<String>(), &last.to_string());
    }
    git(&tree, "repo", "repack -adf");
    Some(tree)
}

fn pack_file(tree: &Tree, extension: &str) -> String {
    let mut paths =
        tree.path("repo/.git/objects/pack").read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.extension().unwrap() == extension).unwrap().to_str().unwrap().to_owned()
}

#[test]
fn deltas_of_both_kinds_large_offsets_and_borrowed_objects_are_read() {
    let expected = (1..=40).map(|line| line.to_string()).collect::<Vec<_>>().join(" ");
    let Some(tree) = packed() else { return };
    assert!(
        git(&tree, "repo", &format!("verify-pack -s {}", pack_file(&tree, "idx"))).contains("length = 2")
    );
    assert_eq!(subjects(&tree.codebase("repo"), "long.py", 40), expected);
    git(&tree, "repo", "-c repack.useDeltaBaseOffset=false repack -adf");
    assert_eq!(subjects(&tree.codebase("repo"), "long.py", 40), expected);
    std::fs::remove_file(pack_file(&tree, "idx")).unwrap();
    git(&tree, "repo", &format!("index-pack --index-version=2,100 {}", pack_file(&tree, "pack")));
    git(&tree, "", "clone --shared repo borrower");
    assert_eq!(subjects(&tree.codebase("borrower"), "long.py", 40), expected);
}

/// Truncates a file that is already open, when `shallow` is asked for, which is between two reads of it.
struct Truncating(String);

impl Files for Truncating {
    fn open(&self, path: &Path) -> io::Result<File> {
        if path.ends_with("shallow") {
            std::fs::set_permissions(&self.0, PermissionsExt::from_mode(0o600))?;
            File::create(&self.0)?;
        }
        LocalFiles.open(path)
    }

    fn exists(&self, path: &Path) -> bool {
        LocalFiles.exists(path)
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        LocalFiles.canonical(path)
    }

    fn confined(&self, work: &mut (dyn FnMut(&Path) + Send)) -> io::Result<()> {
        LocalFiles.confined(work)
    }
}

#[test]
fn a_pack_or_an_index_that_is_truncated_while_in_use_is_an_error_and_no_crash() {
    for extension in ["pack", "idx"] {
        let Some(tree) = repository("") else { return };
        git(&tree, "repo", "gc");
        let files = Arc::new(Truncating(pack_file(&tree, extension)));
        let found =
            Codebase::at(files, &tree.path("repo")).unwrap().last_commit("api/a.py", 1, &Window::endless());
        assert!(matches!(found, Err(HistoryError::Damaged(_))), "{found:?}");
    }
}
