//! Markdown, JSON and the exports.

use std::collections::BTreeMap;

use insta::assert_snapshot;
use monitor_model::{Investigation, Profile, Review};
use monitor_report::{Error, Format, comparison_markdown, render};

use crate::incident::{fix_of, review};
use crate::rendered::{json, markdown, svg};

#[test]
fn markdown_reads_as_recorded() {
    assert_snapshot!("markdown", markdown(&review()));
    assert_snapshot!("comparison_markdown", comparison_markdown(&fix_of("renderCatalog").0));
}

#[test]
fn json_is_the_investigation_and_its_history() {
    let (review, text) = (review(), json(&review()));
    assert_eq!(serde_json::from_str::<Investigation>(&text).unwrap(), review.investigation);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&text).unwrap()["history"]["hosts"][0]["name"],
        "web-1"
    );
}

#[test]
fn every_export_replays_to_the_same_weights() {
    let weights = |profile: &Profile| {
        let mut weights = BTreeMap::<Vec<_>, f64>::new();
        for (stack, weight) in profile.stacks() {
            let names = profile.frames_of(stack).map(|frame| profile.frame(frame).function.clone());
            *weights.entry(names.collect()).or_default() += weight;
        }
        weights
    };
    let review = review();
    for format in [Format::Pprof, Format::Speedscope, Format::Folded] {
        let replayed = monitor_formats::decode(&render(&review, format).unwrap()).unwrap();
        assert_eq!(weights(&replayed.profile), weights(review.profile.as_ref().unwrap()), "{format}");
    }
}

#[test]
fn the_flame_graph_merges_a_functions_lines_and_marks_the_culprit() {
    let svg = svg(&review());
    let culprit = r#"<g class="culprit"><title>renderCatalog · src/catalog.js (2.10 s, 70.0%)</title>"#;
    assert!(svg.contains(culprit) && svg.matches(r#"class="culprit""#).count() == 1);
    assert!(
        svg.contains(r#"<g class="own"><title>checkout"#) && svg.contains(r#"<g class="other"><title>emit"#)
    );
}

#[test]
fn without_a_profile_only_the_formats_that_need_one_refuse() {
    let bare = Review { profile: None, measurements: None, history: None, ..review() };
    let refuses = |format: &Format| matches!(render(&bare, *format), Err(Error::NoProfile(_)));
    let refused: Vec<_> = Format::ALL.into_iter().filter(refuses).collect();
    assert_eq!(refused, [Format::Svg, Format::Pprof, Format::Speedscope, Format::Folded]);
}

#[test]
fn formats_are_read_by_name_or_extension() {
    assert_eq!(["HTML", "md"].map(|name| name.parse().ok()), [Some(Format::Html), Some(Format::Markdown)]);
    assert!("pdf".parse::<Format>().unwrap_err().to_string().contains("use one of html, markdown, svg"));
}
