use monitor_adapters::Environment;
use monitor_adapters::companions::survey_in;
use serde_json::json;

use crate::stage::Stage;

#[test]
fn all_nine_are_listed_with_what_is_known_of_each() {
    let stage = Stage::new();
    stage.install("tvault", "echo 'tvault 1.2'; echo built today");
    stage.install("tmux", r#"[ "$1" = -V ] && echo tmux 3.3a"#);
    stage.install("cairn", "echo usage; exit 1");
    stage.install("glyph", "exec /bin/sleep 60");
    let survey = json!(survey_in(&Environment::default().with("PATH", stage.path("bin"))));

    let missing = |binary: &str| json!({"available": false, "note": format!("{binary} not on PATH")});
    let expected = json!({
        "tinyvault": {"available": true, "path": stage.path("bin/tvault"), "version": "tvault 1.2"},
        "tmux": {"available": true, "path": stage.path("bin/tmux"), "version": "tmux 3.3a"},
        "glyphrun": {"available": true, "path": stage.path("bin/glyph"), "note": "`--version` did not answer within 2.0 s"},
        "cairntrace": {"available": true, "path": stage.path("bin/cairn"), "note": "`--version` failed with exit status: 1"},
        "codemap": missing("codemap"),
        "fcheap": missing("fcheap"),
        "vecgrep": missing("vecgrep"),
        "veclite": missing("veclite"),
        "vidtrace": missing("vidtrace"),
    });
    assert_eq!(survey, expected);
}
