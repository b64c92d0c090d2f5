use std::collections::HashSet;

use monitor_adapters::vecgrep::{Found, Query, search_in};
use monitor_model::{Code, Limitation, SemanticHit};

use crate::stage::{Stage, assert_limited, assert_misbehaviour_is_limited, patient};

const TOTAL: Query<'_> = Query { function: "total", file: Some("src/cart.js"), line: Some(3) };

fn search(stage: &Stage, mode: &str, query: Query<'_>) -> Result<Found, Limitation> {
    search_in(&stage.environment(mode), &stage.path("app"), &query, &patient())
}

#[test]
fn similar_code_comes_first_and_each_chunk_once() {
    let Found { hits, limitation } = search(&Stage::new(), "", TOTAL).unwrap();
    let listed: Vec<_> = hits.iter().map(|hit| (hit.source.as_str(), hit.symbol.as_str())).collect();
    let similar = "similar:src/cart.js";
    assert_eq!(listed, [(similar, "checkout"), (similar, "testCheckout"), ("search", "total")]);
    let expected = SemanticHit {
        source: similar.into(),
        file: "src/cart.js".into(),
        start_line: 5,
        end_line: 7,
        score: 4.0 / 9.0,
        symbol: "checkout".into(),
        chunk_type: "function".into(),
        language: "javascript".into(),
        snippet: "function checkout(items) {\n  return total(items);\n}".into(),
    };
    assert_eq!((&hits[0], limitation), (&expected, None));
}

#[test]
fn a_codebase_inside_a_larger_project_gets_its_own_hits() {
    let stage = Stage::new();
    stage.write(".vecgrep/index", "");
    stage.write("other/cart.js", "function sum(items) { return items.reduce(total, item.price) }");
    let Found { hits, limitation } = search(&stage, "", TOTAL).unwrap();
    assert_eq!(
        (hits[0].source.as_str(), hits[0].file.as_str(), limitation),
        ("similar:src/cart.js", "src/cart.js", None)
    );
    assert!(hits.iter().all(|hit| hit.symbol != "sum"), "{hits:?}");
}

#[test]
fn hits_and_snippets_are_capped() {
    let stage = Stage::new();
    for n in 0..10 {
        stage.write(&format!("app/a{n}.js"), &format!("function a() {{ total('{}') }}", "é".repeat(500)));
        stage.write(&format!("app/b{n}.js"), "function b(items) { return items.reduce(sum, item.price) }");
    }
    let hits = search(&stage, "", TOTAL).unwrap().hits;
    assert_eq!((hits.len(), hits.iter().map(|hit| &hit.file).collect::<HashSet<_>>().len()), (12, 12));
    assert_eq!(hits.iter().map(|hit| hit.snippet.chars().count()).max(), Some(200));
}

#[test]
fn an_index_that_is_not_ready_serves_nothing() {
    for (mode, code, words) in [
        ("stale", Code::IndexStale, "older than the code: 2 files changed"),
        ("stale-search", Code::IndexStale, "`vecgrep index`"),
        ("unknown", Code::IndexStale, "cannot prove"),
        ("other-model", Code::IndexStale, "`vecgrep index --full`"),
        ("uninitialised", Code::IndexMissing, "`vecgrep init`"),
        ("empty", Code::IndexMissing, "`vecgrep index`"),
        ("old", Code::CompanionFailed, "upgrade vecgrep"),
        ("future", Code::CompanionFailed, "schema_version is 2"),
    ] {
        assert_limited(&search(&Stage::new(), mode, TOTAL).unwrap_err(), code, words);
    }
}

#[test]
fn a_misbehaving_vecgrep_is_a_limitation() {
    assert_misbehaviour_is_limited(|stage, environment, window| {
        search_in(environment, &stage.path("app"), &TOTAL, window).unwrap_err()
    });
}

#[test]
fn a_dead_embedder_or_an_unindexed_line_leaves_the_other_hits() {
    for (mode, query, code, words) in [
        ("embedder-down", TOTAL, Code::CompanionFailed, "keyword only"),
        ("", Query { line: Some(1), ..TOTAL }, Code::IndexMissing, "app/src/cart.js:1"),
    ] {
        let found = search(&Stage::new(), mode, query).unwrap();
        assert!(found.hits.iter().any(|hit| hit.source == "search"));
        assert_limited(&found.limitation.unwrap(), code, words);
    }
}

#[test]
fn names_from_the_target_stay_arguments() {
    let stage = Stage::new();
    stage.write("app/-n.js", "function dash() {}");
    let function = format!("--total\0{}", " ;".repeat(200_000));
    let found =
        search(&stage, "", Query { function: &function, file: Some("-n.js"), line: Some(1) }).unwrap();
    assert_eq!((found.hits[0].source.as_str(), found.limitation), ("similar:-n.js", None));
    assert!(stage.calls().pop().unwrap().pop().unwrap().starts_with("--total  ;"));
}

#[test]
fn a_nameless_culprit_outside_the_codebase_is_not_searched_for() {
    let query = Query { function: "(anonymous)", file: Some("/usr/lib/a.js"), line: Some(1) };
    assert_limited(&search(&Stage::new(), "", query).unwrap_err(), Code::NothingToDo, "--codebase");
}
