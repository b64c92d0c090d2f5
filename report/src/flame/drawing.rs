//! A tree as inferno's SVG.
//!
//! inferno reads collapsed stacks, which have no escapes: `;`, a leading `#` and a trailing number all mean
//! something there. So it is given each box's number as its name, and the names are put in afterwards.

use std::fmt::Write;

use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap, StrokeColor};
use inferno::flamegraph::{self, Direction, Options, TextTruncateDirection};
use maud::html;
use monitor_model::{Profile, Unit, bytes_text, clip, count_text};

use super::tree::{Branch, Tree};
use super::{Label, Role};
use crate::Error;

/// inferno counts in whole numbers. This many make the root.
const WHOLE: f64 = 1e9;
const ROW: usize = 20;
const WHITE: Color = Color { r: 255, g: 255, b: 255 };
/// The characters that fit inferno's default width. Scripts fit the names again, to the real one.
const COLUMNS: f64 = 150.0;

pub(crate) struct Drawing {
    /// inferno's header, style and script.
    prelude: String,
    /// A `<g>` for each box.
    pub(crate) boxes: String,
    /// Where the first row begins, and the last one ends.
    pub(crate) rows: (usize, usize),
    /// What was left out.
    pub(crate) omissions: Option<String>,
}

impl Drawing {
    /// `labels` has one for each of the profile's frames. There is no drawing of an empty profile.
    pub(crate) fn of(profile: &Profile, labels: Vec<Label>, title: &str) -> Result<Option<Self>, Error> {
        if profile.is_empty() {
            return Ok(None);
        }
        let tree = Tree::of(profile, labels);
        let omissions = omissions(&tree);
        let svg = draw(&tree, title, omissions.as_deref()).map_err(|it| Error::FlameGraph(it.to_string()))?;
        let unexpected = || Error::FlameGraph("inferno's output has an unknown shape".into());
        let mut groups = svg.split("<g>");
        let prelude = groups.next().ok_or_else(unexpected)?.to_owned();
        let (mut boxes, mut rows) = (String::new(), (usize::MAX, 0));
        for group in groups {
            let top = rename(group, &tree, profile.unit, &mut boxes).ok_or_else(unexpected)?;
            rows = (rows.0.min(top), rows.1.max(top + ROW));
        }
        if boxes.is_empty() { Err(unexpected()) } else { Ok(Some(Self { prelude, boxes, rows, omissions })) }
    }

    pub(super) fn into_svg(self) -> String {
        format!("{}{}</svg></svg>\n", self.prelude, self.boxes)
    }
}

fn omissions(tree: &Tree) -> Option<String> {
    let thinned = tree.is_thinned.then(|| {
        format!(
            "Only the {} widest boxes are drawn; callers keep their full width.",
            count_text(tree.branches.len() as u64)
        )
    });
    let shortened = tree.shortened_from.map(|depth| {
        format!("Stacks up to {} frames deep are drawn without their middle.", count_text(depth.into()))
    });
    thinned.into_iter().chain(shortened).reduce(|first, second| format!("{first} {second}"))
}

fn draw(tree: &Tree, title: &str, omissions: Option<&str>) -> std::io::Result<String> {
    let branches = &tree.branches;
    let mut own: Vec<f64> = branches.iter().map(|branch| branch.weight).collect();
    let (mut stacks, mut palette) = (vec![String::new(); branches.len()], PaletteMap::default());
    palette.insert("", colour(Role::Filler));
    for (index, branch) in branches.iter().enumerate() {
        let Some(parent) = branch.parent else { continue };
        own[parent] -= branch.weight;
        stacks[index] = format!("{}{}n{index:05}", stacks[parent], if parent == 0 { "" } else { ";" });
        palette.insert(format!("n{index:05}"), colour(branch.label.role));
    }
    // The root has no stack to carry the weight of the outermost frames that were left out.
    stacks[0] = "rest".into();
    let count = |weight: f64| (WHOLE * (weight / branches[0].weight)).round() as u64;
    let counted = stacks.iter().zip(own).filter(|(_, weight)| count(*weight) > 0);
    // A box's own weight goes under a name that sorts after its callees, and is not drawn.
    let lines: Vec<_> = counted.map(|(stack, weight)| format!("{stack};rest {}", count(weight))).collect();
    let mut options = Options::default();
    options.title = title.into();
    options.subtitle = Some(format!("Red: the culprit. Amber: your code. {}", omissions.unwrap_or_default()));
    options.stroke_color = StrokeColor::Color(WHITE);
    options.direction = Direction::Inverted;
    options.text_truncate_direction = TextTruncateDirection::Right;
    options.bgcolors = Some(BackgroundColor::Flat(WHITE));
    (options.frame_height, options.min_width, options.palette_map) = (ROW, 0.0, Some(&mut palette));
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;
    String::from_utf8(svg).map_err(std::io::Error::other)
}

/// For the SVG file. A page colours the boxes by their class.
fn colour(role: Role) -> Color {
    let [r, g, b] = match role {
        Role::Culprit | Role::Rose => [248, 113, 98],
        Role::Own => [250, 204, 116],
        Role::Fell => [110, 176, 245],
        Role::Other | Role::Displaced => [211, 218, 228],
        Role::Filler => [234, 237, 242],
    };
    Color { r, g, b }
}

/// Writes one box under its real name, and returns its top.
// <title>n00007 (5 samples, 0.50%)</title><rect x="1%" y="88" … fg:w="5"/><text x="1.25%" y="99.50">n0..</text></g>
fn rename(group: &str, tree: &Tree, unit: Unit, boxes: &mut String) -> Option<usize> {
    let (number, rest) = group.strip_prefix("<title>")?.split_once(' ')?;
    let (rect, text) = rest.split_once("</title>")?.1.split_once("<text")?;
    let top: usize = rect.split_once(" y=\"")?.1.split_once('"')?.0.parse().ok()?;
    let branch = match number {
        "rest" => return Some(top.saturating_sub(ROW)),
        "all" => tree.branches.first()?,
        _ => tree.branches.get(number.strip_prefix('n')?.parse::<usize>().ok()?)?,
    };
    let (Branch { label, weight, .. }, share) = (branch, branch.weight / tree.branches.first()?.weight);
    let amount = match unit {
        Unit::Nanoseconds if *weight < 1e9 => format!("{:.1} ms", weight / 1e6),
        Unit::Nanoseconds => format!("{:.2} s", weight / 1e9),
        Unit::Bytes => bytes_text(*weight),
        Unit::Count => count_text(weight.round() as u64),
    };
    let (place, fits) = (if label.file.is_empty() { "" } else { " · " }, (share * COLUMNS) as usize);
    let title =
        html! { (label.name) (place) (label.file) " (" (amount) ", " (format!("{:.1}%", 100.0 * share)) ")" };
    let name = html! { @if fits >= 3 { (clip(&label.name, fits)) } };
    let (class, position) = (label.role.class(), text.split_once('>')?.0);
    write!(
        boxes,
        "<g class=\"{class}\"><title>{}</title>{rect}<text{position}>{}</text></g>",
        title.0, name.0
    )
    .ok()?;
    Some(top)
}
