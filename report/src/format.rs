//! The formats of `monitor report`.

use std::fmt;
use std::str::FromStr;

use monitor_formats::{MAX_PROFILE_BYTES, folded, pprof, speedscope};
use monitor_model::{Frame, Profile, Review};

use crate::{Error, flame, html, json, markdown};

/// What a report can be written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One page that loads nothing.
    Html,
    /// For a ticket or a CI job's summary.
    Markdown,
    /// The flame graph alone.
    Svg,
    /// The investigation, its measurements and its issue's history.
    Json,
    /// The profile, for `go tool pprof`.
    Pprof,
    /// The profile, for speedscope.
    Speedscope,
    /// The profile as collapsed stacks.
    Folded,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 7] =
        [Self::Html, Self::Markdown, Self::Svg, Self::Json, Self::Pprof, Self::Speedscope, Self::Folded];

    /// The name that `--format` takes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Html => "html",
            Self::Markdown => "markdown",
            Self::Svg => "svg",
            Self::Json => "json",
            Self::Pprof => "pprof",
            Self::Speedscope => "speedscope",
            Self::Folded => "folded",
        }
    }

    /// How its files' names usually end, without the first dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Markdown => "md",
            Self::Pprof => "pb.gz",
            Self::Speedscope => "speedscope.json",
            other => other.as_str(),
        }
    }

    /// Whether it must be kept off a terminal.
    pub fn is_binary(self) -> bool {
        self == Self::Pprof
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let is_named = |format: &Self| {
            [format.as_str(), format.extension()].iter().any(|known| known.eq_ignore_ascii_case(name))
        };
        Self::ALL.into_iter().find(is_named).ok_or_else(|| Error::UnknownFormat(name.into()))
    }
}

/// A report in any format.
pub fn render(review: &Review, format: Format) -> Result<Vec<u8>, Error> {
    Ok(match format {
        Format::Html => html::html(review)?.into_bytes(),
        Format::Markdown => markdown::markdown(review).into_bytes(),
        Format::Svg => flame::svg(review)?.into_bytes(),
        Format::Json => json::json(review)?.into_bytes(),
        Format::Pprof => pprof::encode(exportable(review, format)?),
        Format::Folded => folded::encode(exportable(review, format)?),
        Format::Speedscope => {
            let json = speedscope::encode(exportable(review, format)?);
            json::inert(&String::from_utf8_lossy(&json)).into_bytes()
        }
    })
}

/// The profile, unless its stacks are too long to spell out: a deep tree is small, and its stacks are not.
fn exportable(review: &Review, format: Format) -> Result<&Profile, Error> {
    let profile = review.profile.as_ref().filter(|it| !it.is_empty()).ok_or(Error::NoProfile(format))?;
    let size = |frame: &Frame| match format {
        Format::Folded => frame.function.len() + frame.file.as_ref().map_or(0, |file| file.len()) + 4,
        _ => 4,
    };
    let (mut stack_sizes, mut total) = (Vec::with_capacity(profile.nodes().len()), 0_u64);
    for node in profile.nodes() {
        let callers = node.parent.index().map_or(0, |parent| stack_sizes[parent]);
        let stack = callers + size(profile.frame(node.frame)) as u64;
        stack_sizes.push(stack);
        total = total.saturating_add(if node.weight > 0.0 { stack } else { 0 });
    }
    if total > MAX_PROFILE_BYTES { Err(Error::TooLarge(format)) } else { Ok(profile) }
}
