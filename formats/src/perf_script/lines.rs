//! The three kinds of line in `perf script`'s output. `-F` can leave out any field.

use monitor_model::Frame;

use crate::names::{self, is_decimal, is_hex};

/// `comm pid/tid [cpu] time: period event: rest`, where `comm` can hold spaces and numbers.
#[derive(Default)]
pub(super) struct Header<'a> {
    pub(super) time: Option<f64>,
    /// The events that the sample stands for.
    pub(super) period: Option<u64>,
    pub(super) event: &'a str,
    /// The sampled frame where there is no call chain, or the event's own fields.
    pub(super) rest: &'a str,
}

impl<'a> Header<'a> {
    /// A header that shows its time, and so cannot be taken for anything else.
    pub(super) fn timed(line: &'a str) -> Option<Self> {
        words(line).find_map(|(word, rest)| {
            let time = word.strip_suffix(':')?;
            let (seconds, fraction) = time.split_once('.')?;
            (is_decimal(seconds) && is_decimal(fraction)).then(|| Self::after_ids(time.parse().ok(), rest))
        })
    }

    /// A header that shows a thread id and then an event or a frame.
    pub(super) fn untimed(line: &'a str) -> Option<Self> {
        let ids = words(line).skip(1).take(8).filter(|(word, _)| word.split('/').all(is_decimal));
        let mut headers = ids.map(|(_, rest)| Self::after_ids(None, rest));
        headers.find(|header| {
            !header.event.is_empty() || Call::parse(header.rest).is_some_and(|call| call.has_module)
        })
    }

    fn after_ids(time: Option<f64>, rest: &'a str) -> Self {
        let is_cpu = |word: &str| word.starts_with('[') && is_decimal(word.trim_matches(['[', ']']));
        // With no time before it, a number could as well be the thread's id.
        let period = time.and_then(|_| words(rest).next()?.0.parse().ok());
        match words(rest).find(|(word, _)| !is_decimal(word) && !is_cpu(word)) {
            Some((event, rest)) if event.ends_with(':') || event.starts_with("PERF_RECORD_") => {
                Self { time, period, event: event.trim_end_matches(':'), rest }
            }
            _ => match words(rest).take(2).collect::<Vec<_>>()[..] {
                [(count, rest), (address, _)]
                    if is_decimal(count) && is_hex(address) && address.len() > 5 =>
                {
                    Self { time, period, event: "", rest }
                }
                [_] => Self { time, period, event: "", rest },
                _ => Self { time, period: None, event: "", rest },
            },
        }
    }
}

/// Each word, with what follows it.
fn words(mut text: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let trimmed = text.trim_start();
        let word;
        (word, text) = trimmed.split_once([' ', '\t']).unwrap_or((trimmed, ""));
        (!word.is_empty()).then_some((word, text))
    })
}

/// `address symbol+offset (module)`, and the source line that may follow on a line of its own.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub(super) address: &'a str,
    pub(super) place: Place<'a>,
    /// Whether the line ends in parentheses, be it `(inlined)`.
    pub(super) has_module: bool,
}

/// The key of a frame. What is absent is `None`, since glibc compares two `""` many times slower than text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place<'a> {
    symbol: &'a str,
    pub(super) module: Option<&'a str>,
    pub(super) source: Option<&'a str>,
}

impl<'a> Call<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let (address, rest) = words(line).next().filter(|(address, _)| is_hex(address))?;
        let split = names::split_parenthesised(rest.trim());
        let (symbol, module) = split.unwrap_or((rest.trim(), ""));
        let module = Some(module).filter(|module| !matches!(*module, "" | "inlined" | "[unknown]"));
        let place = Place { symbol: names::without_offset(symbol), module, source: None };
        Some(Self { address, place, has_module: split.is_some() })
    }
}

impl Place<'_> {
    /// A source line reads `spin.cc:2`, `spin.cc:2 (inlined)`, `??:0` or `libc.so.6[2724a]`.
    pub(super) fn to_frame(self) -> Frame {
        let source = self.source.unwrap_or_default();
        let source = names::split_parenthesised(source).map_or(source, |(source, _)| source);
        let (file, line) =
            names::split_location(source).filter(|(file, _)| *file != "??").unwrap_or_default();
        Frame {
            function: names::function(if self.symbol.is_empty() { Frame::UNKNOWN } else { self.symbol }),
            file: names::file(file),
            line,
            declared_line: None,
            module: self.module.and_then(|module| names::verbatim(module.trim_end_matches(" (deleted)"))),
        }
    }
}
