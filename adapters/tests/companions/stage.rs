//! A small codebase, and an environment in which the doubles are found.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use monitor_adapters::Environment;
use monitor_model::{Code, Cut, Limitation, Window};
use tempfile::TempDir;

const CART: &str = "// cart
function total(items) {
  return items.reduce((sum, item) => sum + item.price, 0);
}
function checkout(items) {
  return total(items);
}
";

pub(crate) struct Stage(TempDir);

impl Stage {
    pub(crate) fn new() -> Self {
        let stage = Self(TempDir::new().unwrap());
        stage.write("app/src/cart.js", CART);
        stage.write("app/src/cart.test.js", "function testCheckout() {\n  checkout([]);\n}\n");
        stage
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Puts a shell script into `bin/`.
    pub(crate) fn install(&self, name: &str, script: &str) {
        self.write("bin/.text", &format!("#!/bin/sh\n{script}\n"));
        // Written by another process: a file that this one had open for writing may be busy when run.
        let paths = [self.path("bin/.text"), self.path("bin").join(name)];
        assert!(Command::new("install").args(paths).status().unwrap().success());
    }

    /// `bin/`, the doubles and then the usual PATH, with every double in `mode`.
    pub(crate) fn environment(&self, mode: &str) -> Environment {
        let doubles = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/companions");
        let usual = env::var_os("PATH").unwrap();
        let path = env::join_paths([self.path("bin"), doubles].into_iter().chain(env::split_paths(&usual)));
        Environment::default()
            .with("PATH", path.unwrap())
            .with("COMPANION_LOG", self.path("calls"))
            .with("FCHEAP_DOUBLE_VAULT", self.path("vault"))
            .with("CODEMAP_DOUBLE", mode)
            .with("VECGREP_DOUBLE", mode)
            .with("FCHEAP_DOUBLE", mode)
    }

    /// The arguments of each call to a double.
    pub(crate) fn calls(&self) -> Vec<Vec<String>> {
        let log = fs::read_to_string(self.path("calls")).unwrap_or_default();
        log.lines().map(|line| serde_json::from_str::<Vec<String>>(line).unwrap().split_off(1)).collect()
    }
}

pub(crate) fn patient() -> Window {
    Window::of(Duration::from_secs(120))
}

/// Checks the code, and that the message or the recovery says `words`.
#[track_caller]
pub(crate) fn assert_limited(limitation: &Limitation, code: Code, words: &str) {
    let text = limitation.to_string();
    assert!(
        limitation.code == code && text.contains(words),
        "expected {code:?} and {words:?}: {limitation:?}"
    );
    assert!(!limitation.recovery.is_empty() && !text.contains(char::is_control), "{limitation:?}");
}

/// The ways in which any companion can let monitor down.
pub(crate) fn assert_misbehaviour_is_limited(call: impl Fn(&Stage, &Environment, &Window) -> Limitation) {
    let stage = Stage::new();
    let bare = Environment::default().with("PATH", stage.path("bin"));
    assert_limited(&call(&stage, &bare, &patient()), Code::CompanionMissing, "install");

    let impostor = call(&stage, &stage.environment("impostor"), &patient());
    assert_limited(&impostor, Code::CompanionFailed, "draws maps");
    assert_eq!(stage.calls(), [["--version"]]);

    for (mode, words) in [("garbage", "cannot use"), ("endless", "32 MiB"), ("crash", "panic: runtime error")]
    {
        assert_limited(&call(&stage, &stage.environment(mode), &patient()), Code::CompanionFailed, words);
    }
    let brief = Window::of(Duration::from_secs(1));
    assert_limited(&call(&stage, &stage.environment("hang"), &brief), Code::Timeout, "did not answer");

    let cut = patient();
    cut.cut(Cut::Interrupted);
    assert_limited(&call(&stage, &stage.environment(""), &cut), Code::Interrupted, "interrupted");
}
