//! The colours of `display.theme`.

use ratatui::style::{Color, Style};

pub(crate) struct Theme {
    pub(crate) plain: Style,
    pub(crate) dim: Style,
    pub(crate) sick: Style,
    pub(crate) unsure: Style,
    pub(crate) accent: Style,
}

impl Theme {
    /// `auto` keeps the terminal's own background and palette.
    pub(crate) fn named(name: &str) -> Self {
        let (background, [text, sick, unsure, accent]) = match name {
            "dark" => (Color::Indexed(234), [252, 203, 221, 81].map(Color::Indexed)),
            "light" => (Color::Indexed(231), [235, 160, 130, 25].map(Color::Indexed)),
            _ => (Color::Reset, [Color::Reset, Color::Red, Color::Yellow, Color::Cyan]),
        };
        let on = |colour| Style::new().fg(colour).bg(background);
        Self {
            plain: on(text),
            dim: on(text).dim(),
            sick: on(sick).bold(),
            unsure: on(unsure),
            accent: on(accent),
        }
    }
}
