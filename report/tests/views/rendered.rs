//! Reports as text.

use monitor_model::Dossier;
use monitor_report::{Format, render};

fn text(dossier: &Dossier, format: Format) -> String {
    String::from_utf8(render(dossier, format).unwrap()).unwrap()
}

pub(crate) fn html(dossier: &Dossier) -> String {
    text(dossier, Format::Html)
}

pub(crate) fn markdown(dossier: &Dossier) -> String {
    text(dossier, Format::Markdown)
}

pub(crate) fn svg(dossier: &Dossier) -> String {
    text(dossier, Format::Svg)
}

pub(crate) fn json(dossier: &Dossier) -> String {
    text(dossier, Format::Json)
}
