use monitor_adapters::codemap::correlate_in;
use monitor_model::{Code, Correlation, Limitation};

use crate::stage::{Stage, assert_limited, assert_misbehaviour_is_limited, patient};

fn spot(file: &str, line: u32) -> Correlation {
    Correlation {
        func: "hot".into(),
        file: Some(file.into()),
        line: Some(line),
        weight_pct: 40.0,
        sampled_callers: vec!["main".into()],
        ..Correlation::default()
    }
}

fn correlate(stage: &Stage, mode: &str, spots: &[Correlation]) -> Result<Vec<Correlation>, Limitation> {
    correlate_in(&stage.environment(mode), &stage.path("app"), spots, &patient())
}

#[test]
fn spots_are_enriched_in_order_by_a_batch_or_by_single_calls() {
    let spots = [spot("src/cart.js", 1), spot("lib.rs", 9), spot("src/cart.js", 3), spot("src/cart.js", 5)];
    for (mode, calls, end_line) in [("", 3, None), ("old", 8, Some(4)), ("no-batch", 8, Some(4))] {
        let stage = Stage::new();
        let [miss, rust, total, checkout] = correlate(&stage, mode, &spots).unwrap().try_into().unwrap();
        let expected = Correlation {
            resolution: Some("enclosing".into()),
            indexed: Some(true),
            fqn: Some("cart.total".into()),
            kind: Some("function".into()),
            start_line: Some(2),
            end_line,
            call_graph: Some("resolved".into()),
            impact_resolution: Some("the call graph is resolved".into()),
            callers: Some(1),
            blast: Some(2),
            tests: Some(1),
            untested: Some(false),
            score: Some(80.0),
            ..spots[2].clone()
        };
        assert_eq!(total, expected, "{mode}");
        assert_eq!((checkout.resolution.as_deref(), checkout.blast), (Some("exact"), Some(1)));
        assert_eq!((miss.resolution.as_deref(), miss.callers), (Some("none"), None));
        assert!(rust.limitation.unwrap().contains("language"));
        assert_eq!(stage.calls().len(), calls, "{mode}");
    }
}

#[test]
fn without_a_call_graph_the_counts_are_unknown_and_not_zero() {
    let found = |mode| correlate(&Stage::new(), mode, &[spot("src/cart.js", 3)]).unwrap().remove(0);
    for (mode, words) in [("unresolved", "--precise"), ("none", "unknown")] {
        let spot = found(mode);
        assert_eq!(
            (spot.callers, spot.blast, spot.tests, spot.untested, spot.score),
            (None, None, None, None, None)
        );
        assert!(spot.limitation.unwrap().contains(words));
    }
    let by_name = found("name");
    assert_eq!((by_name.callers, by_name.limitation.unwrap().contains("too high")), (Some(1), true));
}

#[test]
fn each_failure_has_its_code_and_remedy() {
    for (mode, code, words) in [
        ("stale", Code::IndexStale, "2 changed, 1 new"),
        ("stale-batch", Code::IndexStale, "2 changed, 1 new"),
        ("unchecked", Code::IndexStale, "could not check"),
        ("unregistered", Code::IndexMissing, "`codemap index`"),
        ("empty", Code::IndexMissing, "`codemap index`"),
        ("old-unindexed", Code::IndexMissing, "`codemap index`"),
        ("not_indexed", Code::IndexMissing, "`codemap index`"),
        ("index_missing", Code::IndexMissing, "`codemap index`"),
        ("index_corrupt", Code::CompanionFailed, "--reindex"),
        ("newer", Code::CompanionFailed, "upgrade codemap"),
        ("schema_newer", Code::CompanionFailed, "upgrade codemap"),
        ("not_a_repo", Code::CompanionFailed, "git checkout"),
        ("operational", Code::CompanionFailed, "`codemap status`"),
        ("short", Code::CompanionFailed, "1 results for 2"),
    ] {
        let spots = [spot("src/cart.js", 3), spot("src/cart.js", 6)];
        let limitation = correlate(&Stage::new(), mode, &spots).unwrap_err();
        assert_limited(&limitation, code, words);
        assert_eq!(limitation.recovery.contains("--reindex"), mode == "index_corrupt");
    }
}

#[test]
fn a_misbehaving_codemap_is_a_limitation() {
    assert_misbehaviour_is_limited(|stage, environment, window| {
        correlate_in(environment, &stage.path("app"), &[spot("src/cart.js", 3)], window).unwrap_err()
    });
}

#[test]
fn positions_that_got_no_answer_say_so() {
    let spots = vec![spot("src/cart.js", 3); 13];
    let found = correlate(&Stage::new(), "truncated", &spots).unwrap();
    assert_eq!(found[0].callers, Some(1));
    assert!(found[1].limitation.as_ref().unwrap().contains("left this position out"));
    assert!(found[12].limitation.as_ref().unwrap().contains("12 hot spots at most"));
}

#[test]
fn what_the_built_in_found_survives_a_miss() {
    let known = Correlation {
        resolution: Some("enclosing".into()),
        fqn: Some("built.in".into()),
        limitation: Some("no git".into()),
        ..spot("src/other.js", 3)
    };
    let found = correlate(&Stage::new(), "", std::slice::from_ref(&known)).unwrap();
    let limitation = Some("no git; codemap has no symbol at this line".into());
    assert_eq!(found, [Correlation { indexed: Some(true), limitation, ..known }]);
}

#[test]
fn nothing_is_asked_about_other_languages_or_files_outside_the_codebase() {
    let stage = Stage::new();
    let native = correlate(&stage, "", &[spot("main.rs", 1), spot("Main.java", 2)]).unwrap_err();
    assert_limited(&native, Code::Unsupported, "indexes only Go");
    let outside = [spot("/usr/lib/a.js", 1), spot("../a.js", 1), spot("a.js", 0), Correlation::default()];
    assert_limited(&correlate(&stage, "", &outside).unwrap_err(), Code::NothingToDo, "--codebase");
    assert_eq!(stage.calls(), [["--version"], ["--version"]]);
}

#[test]
fn a_file_named_like_a_flag_stays_a_position() {
    let stage = Stage::new();
    stage.write("app/--depth=1 a.js", "function total() {}\n");
    for mode in ["", "no-batch"] {
        let found = correlate(&stage, mode, &[spot("--depth=1 a.js", 1)]).unwrap();
        assert_eq!(found[0].fqn.as_deref(), Some("--depth=1 a.total"), "{mode}");
    }
}

#[test]
fn a_codebase_inside_a_larger_project_is_placed_in_it() {
    let stage = Stage::new();
    let environment = stage.environment("").with("CODEMAP_DOUBLE_ROOT", stage.path(""));
    let found =
        correlate_in(&environment, &stage.path("app"), &[spot("src/cart.js", 3)], &patient()).unwrap();
    assert_eq!(
        (found[0].fqn.as_deref(), found[0].file.as_deref()),
        (Some("cart.total"), Some("src/cart.js"))
    );
}
