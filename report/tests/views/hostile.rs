//! What the target calls its functions and files stays text.

use monitor_model::{Review, printable};
use monitor_report::{Format, comparison_html, comparison_markdown, render};
use pulldown_cmark::{Event, Options, Parser};

use crate::incident::{fix_of, review_with, waiting_with};
use crate::rendered::{html, markdown, svg};
use crate::terminal::{plain, views};

pub(crate) const NAME: &str =
    "# </script><img src=x>]]>\"&amp; ``` `a|b` [c](d) *e*;\x1b[2J\u{9b}\u{202e}\n- 12";

pub(crate) fn hostile() -> Review {
    waiting_with(|_| NAME.into())
}

fn acts_on_a_terminal(text: &str) -> bool {
    text.split('\n').any(|line| printable(&line.replace('\t', " ")) != line.replace('\t', " "))
}

#[test]
fn no_text_format_can_act_on_a_terminal() {
    let formats = Format::ALL.into_iter().filter(|format| !format.is_binary());
    let documents = formats.map(|format| String::from_utf8(render(&hostile(), format).unwrap()).unwrap());
    for text in documents.chain(views(&hostile(), 200).map(|view| plain(&view))) {
        assert!(!acts_on_a_terminal(&text) && text.contains("2J"), "{text}");
    }
}

#[test]
fn json_and_pprof_keep_the_name_exactly() {
    let report: serde_json::Value =
        serde_json::from_slice(&render(&hostile(), Format::Json).unwrap()).unwrap();
    assert_eq!(report["finding"]["culprit"]["func"], NAME);
    for format in [Format::Pprof, Format::Speedscope] {
        let replayed = monitor_formats::decode(&render(&hostile(), format).unwrap()).unwrap().profile;
        assert!(replayed.frames().iter().any(|frame| &*frame.function == NAME), "{format}");
    }
}

#[test]
fn markdown_keeps_its_structure() {
    let parse = |markdown: &str| {
        let (mut structure, mut text) = (Vec::new(), String::new());
        for event in Parser::new_ext(markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
            match event {
                Event::Text(more) | Event::Code(more) => text.push_str(&more),
                other => structure.push(format!("{other:?}")),
            }
        }
        (structure, text)
    };
    let diffs = ["f", NAME].map(|name| comparison_markdown(&fix_of(name).0));
    for [ordinary, hostile] in [[markdown(&waiting_with(str::to_owned)), markdown(&hostile())], diffs] {
        let (structure, text) = parse(&hostile);
        assert_eq!(structure, parse(&ordinary).0);
        assert_eq!(text.matches(&*printable(NAME)).count(), hostile.matches("2J").count());
    }
}

#[test]
fn html_gains_no_tag() {
    let diff = |name| {
        let (comparison, [before, after]) = fix_of(name);
        comparison_html(&comparison, &before, &after).unwrap()
    };
    for [ordinary, hostile] in
        [[waiting_with(str::to_owned), hostile()].map(|it| html(&it)), ["f", NAME].map(diff)]
    {
        assert_eq!(hostile.matches('<').count(), ordinary.matches('<').count());
        assert!(hostile.contains("&lt;/script&gt;") && !hostile.contains("]]>"));
    }
}

#[test]
fn svg_is_well_formed_and_has_the_whole_name() {
    let name = format!("{NAME}\u{ffff}");
    let svg = svg(&review_with(|_| name.clone()));
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(&svg, options).unwrap();
    let mut titles = document.descendants().filter(|node| node.has_tag_name("title"));
    assert!(titles.any(|title| title.text().unwrap().starts_with(&*printable(NAME))));
    assert_eq!(document.descendants().filter(|node| node.has_tag_name("script")).count(), 1);
}
