//! The live heap, from class histograms.

use std::collections::HashMap;
use std::time::Duration;

use monitor_model::{Code, Limitation, bytes_text, count_text, printable, seconds_text};

use super::attach::Jvm;
use crate::runtime::{Capture, Request};

/// A heap that takes longer than this to collect is not collected again.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Past this share of the window in pauses, only the three counts that show a trend are taken.
const PAUSE_SHARE: f64 = 0.03;
const CLASSES_SHOWN: usize = 3;
const LEAST_GROWTH: i64 = 16 << 10;

/// Objects and bytes, by class.
pub(crate) struct Histogram(HashMap<String, (i64, i64)>);

pub(super) fn growth(request: &Request<'_>) -> Result<Capture, Limitation> {
    let jvm = Jvm::attach(request, "tells a leak from garbage, and names the classes that grow")?;
    let (mut first, mut last, mut pauses) = (None, None, Vec::<Duration>::new());
    let mut series = Vec::new();
    let counted = request.series(|| {
        let paused: Duration = pauses.iter().sum();
        let is_enough = pauses.len() >= 3 && paused > request.window.length().mul_f64(PAUSE_SHARE);
        if let Some(pause) = pauses.last().filter(|pause| is_enough || **pause > LONGEST_PAUSE) {
            return Err(too_slow(*pause));
        }
        let reply = jvm.histogram()?;
        pauses.push(reply.cost);
        let histogram = Histogram::parse(&reply.body)?;
        let value = histogram.0.values().map(|(_, bytes)| *bytes as f64).sum();
        series.push(monitor_model::Point { at_seconds: request.window.elapsed().as_secs_f64(), value });
        *(if first.is_none() { &mut first } else { &mut last }) = Some(histogram);
        Ok(value)
    });
    let is_cut = request.window.cut_by().is_some() || !request.process.is_alive();
    if let Err(limitation) = counted
        && (series.is_empty() || !is_cut)
    {
        return Err(limitation);
    }
    let notes = first.zip(last).and_then(|(first, last)| last.growth_since(&first)).into_iter().collect();
    let limitation = Limitation::new(
        Code::Unsupported,
        "a JVM's class histogram shows what is kept, and not the line that allocated it",
        "record it with `jcmd PID JFR.start settings=profile` and read the jdk.OldObjectSample events, \
         or open a heap dump (`jcmd PID GC.heap_dump FILE`) to see what holds those classes",
    );
    Ok(Capture { series, notes, limitations: vec![limitation], ..Capture::default() })
}

fn too_slow(pause: Duration) -> Limitation {
    let seconds = seconds_text(pause.as_secs_f64());
    Limitation::new(
        Code::Timeout,
        format!("counting its live objects paused it for {seconds}, so that was not repeated"),
        "watch it with --duration 60s and without --attach, or read its collector's log",
    )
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
