//! Huge profiles make small reports, which say what they left out.

use monitor_model::{Frame, NodeId, Profile, ProfileBuilder, ProfileKind, Unit};
use monitor_report::{Error, Format, comparison_html, render};

use crate::incident::{fix_of, review, with_profile};
use crate::rendered::{html, svg};

const LIMIT: usize = 5_000_000;

/// Every sample has `depth` nodes of its own, under one of `names`.
fn scattered(samples: usize, depth: usize, names: impl Iterator<Item = String>) -> Profile {
    let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Count);
    let frames: Vec<_> = names.map(|name| builder.frame(Frame::named(&*name).at(name, 1))).collect();
    for sample in 0..samples {
        let path = [sample % frames.len()].into_iter().chain([sample / frames.len()].repeat(depth));
        let stack = builder.stack(path.map(|index| frames[index]));
        builder.add(stack, 1.0, 1);
    }
    builder.finish()
}

#[test]
fn half_a_million_samples_on_two_million_nodes_stay_under_five_megabytes() {
    let profile = scattered(500_000, 4, (0..1000).map(|index| format!("shop::catalog::render_{index}")));
    assert!(profile.nodes().len() >= 2_000_000);
    let page = html(&with_profile(review(), profile));
    assert!(page.len() < LIMIT && page.contains("widest boxes are drawn"), "{}", page.len());
}

#[test]
fn names_that_swell_when_escaped_stay_under_it_too() {
    let profile = scattered(6000, 3, (0..100).map(|index| format!("{index}{}", "\"".repeat(3000))));
    let page = comparison_html(&fix_of("f").0, &profile, &profile).unwrap();
    assert!(page.len() < LIMIT, "{}", page.len());
}

#[test]
fn a_stack_thirty_thousand_deep_keeps_both_ends() {
    let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Count);
    let mut stack = NodeId::ROOT;
    for depth in 1..30_000 {
        let frame = builder.frame(Frame::named(format!("level{depth}")));
        stack = builder.child(stack, frame);
        builder.add(stack, 1.0, 1);
    }
    let culprit = builder.frame(Frame::named("renderCatalog").at("src/catalog.js", 42));
    stack = builder.child(stack, culprit);
    builder.add(stack, 50_000.0, 50_000);
    let review = with_profile(review(), builder.finish());
    for drawn in [html(&review), svg(&review)] {
        assert!(drawn.len() < 100_000 && drawn.contains("30,000 frames deep"), "{}", drawn.len());
        assert!(drawn.contains("<title>level1 (") && drawn.contains("\"culprit\"><title>renderCatalog"));
    }
    assert!(matches!(render(&review, Format::Folded), Err(Error::TooLarge(_))));
}
