//! The live heap, from class histograms.

use std::collections::HashMap;

use monitor_model::{Chunk, Code, Limitation, bytes_text, count_text, printable};

use super::attach::Jvm;
use crate::runtimes::{Opened, Request, looking};

const CLASSES_SHOWN: usize = 3;
const LEAST_GROWTH: i64 = 16 << 10;

/// Objects and bytes, by class.
pub(crate) struct Histogram(HashMap<String, (i64, i64)>);

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let (jvm, mut first) =
        (Jvm::attach(request, "tells a leak from garbage, and names the classes that grow")?, None);
    looking(move || {
        if !request.has_rested() {
            return Ok(Chunk::default());
        }
        let histogram = Histogram::parse(&jvm.histogram()?.body)?;
        let count = Some(histogram.0.values().map(|(_, bytes)| *bytes as f64).sum());
        let notes = Vec::from_iter(first.as_ref().and_then(|first| histogram.growth_since(first)));
        first.get_or_insert(histogram);
        Ok(Chunk { count, notes, ..Chunk::default() })
    })
}

impl Histogram {
    //    1:          7412       30413904  [B (java.base@17.0.15)
    pub(crate) fn parse(text: &str) -> Result<Self, Limitation> {
        let mut classes: HashMap<String, (i64, i64)> = HashMap::new();
        for line in text.lines() {
            // The filler classes are the collector's padding between objects.
            if let [rank, objects, bytes, class, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
                && rank.ends_with(':')
                && !class.contains("jdk.internal.vm.Filler")
                && let (Ok(objects @ 0..), Ok(bytes @ 0..)) = (objects.parse::<i64>(), bytes.parse::<i64>())
            {
                // Two class loaders can each have a class of one name.
                let sums = classes.entry(class.to_owned()).or_default();
                *sums = (sums.0.saturating_add(objects), sums.1.saturating_add(bytes));
            }
        }
        if classes.is_empty() {
            return Err(Limitation::new(Code::BadCapture, "its class histogram is empty", "run it again"));
        }
        Ok(Self(classes))
    }

    /// The classes that gained most, and the first of the program's own if none of those is.
    pub(crate) fn growth_since(&self, earlier: &Self) -> Option<String> {
        let gains = self.0.iter().map(|(class, (objects, bytes))| {
            let before = earlier.0.get(class).copied().unwrap_or_default();
            (bytes - before.1, objects - before.0, source_name(class))
        });
        let mut gains: Vec<_> = gains.filter(|(bytes, objects, _)| *bytes > 0 && *objects >= 0).collect();
        gains.sort_unstable_by(|a, b| b.cmp(a));
        gains.first().filter(|(bytes, ..)| *bytes >= LEAST_GROWTH)?;
        let is_own = |class: &str| {
            !class.ends_with("[]") && !["java.", "jdk.", "sun."].iter().any(|start| class.starts_with(start))
        };
        let own = gains.iter().position(|(_, objects, class)| *objects > 1 && is_own(class));
        let shown = gains.iter().enumerate().filter(|(rank, (bytes, ..))| {
            (*rank < CLASSES_SHOWN && *bytes >= LEAST_GROWTH) || Some(*rank) == own
        });
        let shown = shown.map(|(_, (bytes, objects, class))| {
            let (bytes, objects) = (bytes_text(*bytes as f64), count_text(objects.unsigned_abs()));
            format!("{} by {bytes} ({objects} more)", printable(class))
        });
        Some(format!("the live objects that grew: {}", shown.collect::<Vec<_>>().join(", ")))
    }
}

/// `byte[]` for `[B`, and `shop.Cart[][]` for `[[Lshop.Cart;`.
fn source_name(class: &str) -> String {
    let element = class.trim_start_matches('[');
    let name = match element {
        _ if element == class => class,
        "B" => "byte",
        "C" => "char",
        "D" => "double",
        "F" => "float",
        "I" => "int",
        "J" => "long",
        "S" => "short",
        "Z" => "boolean",
        _ => element.strip_prefix('L').unwrap_or(element).trim_end_matches(';'),
    };
    format!("{name}{}", "[]".repeat(class.len() - element.len()))
}
