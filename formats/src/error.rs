//! Why bytes could not be read as a profile.

use std::fmt::Display;

use monitor_model::{clip, printable};

/// Why bytes could not be read as a profile, and what to do. The caller adds the file's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    /// No bytes, or only white space.
    #[error("it is empty; check that the profiler finished, and record it again")]
    Empty,
    /// Larger than [`MAX_PROFILE_BYTES`](crate::MAX_PROFILE_BYTES), as given or once unpacked.
    #[error("it holds more than the limit of 1 GiB; record for a shorter time or at a lower rate")]
    TooLarge,
    /// It has more stacks, names, lines or elements than fit in memory.
    #[error(
        "it has more than the limit of 24 million calls, 2 million frames, 24 million lines or 8 million JSON \
         objects; record for a shorter time, or with shallower stacks"
    )]
    TooIntricate,
    /// It ends before the format does.
    #[error("its {format} data is cut short; copy it again once the profiler has finished")]
    Cut {
        /// The format, encoding or compression that shows the cut.
        format: &'static str,
    },
    /// It breaks the rules of its format.
    #[error("its {format} data is damaged: {detail}; copy or record it again")]
    Damaged {
        /// The format, encoding or compression whose rules it breaks.
        format: &'static str,
        /// What is wrong and where, safe to print.
        detail: String,
    },
    /// A valid profile in which nothing was observed.
    #[error("it is a valid {format} file with no samples; record again while the program is at work")]
    NoSamples {
        /// The profile's format.
        format: &'static str,
    },
    /// A file that can hold several kinds of profile does not hold the one that was asked for.
    #[error("it holds no profile of {asked}; leave out --type, or record that too")]
    OtherKind {
        /// What that measures.
        asked: &'static str,
    },
    /// Written by a later release.
    #[error("a newer monitor wrote it (profile version {version}); upgrade monitor to read it")]
    Newer {
        /// The version that it carries.
        version: u32,
    },
    /// A known kind of file that is not a profile, or has to be converted first.
    #[error("it is {what}; {remedy}")]
    Unsupported {
        /// What the file is.
        what: &'static str,
        /// How to get one that can be read.
        remedy: &'static str,
    },
    /// Nothing recognises it.
    #[error(
        "it is not a profile in a known format; use pprof, a V8 .cpuprofile or .heapprofile, speedscope, JFR, \
         cProfile, a Chrome or Firefox profile, collapsed stacks, the output of `perf script` or macOS `sample`, or \
         a dump of Go, the JVM, gdb or py-spy"
    )]
    Unknown,
}

impl DecodeError {
    /// `detail` may quote the file.
    pub(crate) fn damaged(format: &'static str, detail: impl Display) -> Self {
        Self::Damaged { format, detail: printable(&clip(&detail.to_string(), 200)).into_owned() }
    }

    /// The line with this index, from 0, is not `expected`. In the last line that means a cut.
    pub(crate) fn bad_line(format: &'static str, text: &str, index: usize, expected: &str) -> Self {
        let mut lines = text.lines().skip(index);
        let line = lines.next().unwrap_or_default().trim();
        if lines.next().is_none() && !text.ends_with('\n') {
            return Self::Cut { format };
        }
        Self::damaged(format, format_args!("line {} is not {expected}: `{}`", index + 1, clip(line, 60)))
    }
}
