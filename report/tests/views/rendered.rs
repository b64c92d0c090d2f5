//! Reports as text.

use monitor_model::Review;
use monitor_report::{Format, render};

fn text(review: &Review, format: Format) -> String {
    String::from_utf8(render(review, format).unwrap()).unwrap()
}

pub(crate) fn html(review: &Review) -> String {
    text(review, Format::Html)
}

pub(crate) fn markdown(review: &Review) -> String {
    text(review, Format::Markdown)
}

pub(crate) fn svg(review: &Review) -> String {
    text(review, Format::Svg)
}

pub(crate) fn json(review: &Review) -> String {
    text(review, Format::Json)
}
