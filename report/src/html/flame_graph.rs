//! A flame graph in a page. `assets/flame.js` brings it to life; without scripts it is a picture.

use maud::{Markup, PreEscaped, html};

use crate::flame::{Drawing, Role};

pub(super) fn flame_graph(heading: &str, about: &str, drawing: &Drawing, legend: &[(Role, &str)]) -> Markup {
    let (top, bottom) = drawing.rows;
    html! {
        section.flame {
            h2 { (heading) " " small { (about) } }
            .toolbar {
                ul.legend { @for (role, meaning) in legend { li class=(role.class()) { (meaning) } } }
                .controls hidden {
                    output {}
                    input type="search" placeholder="Search" aria-label="Search the flame graph";
                    button.reset type="button" { "Reset zoom" }
                }
            }
            .canvas tabindex="0" role="application" aria-label=(format!("{heading}. Arrows move, Enter zooms, Escape resets.")) {
                svg width="100%" height=(bottom - top) aria-hidden="true" {
                    g.boxes transform=(format!("translate(0 -{top})")) { (PreEscaped(&drawing.boxes)) }
                }
            }
            p.details aria-live="polite" {}
            @if let Some(omissions) = &drawing.omissions { p.note { (omissions) } }
        }
    }
}
