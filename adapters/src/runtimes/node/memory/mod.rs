//! Node's JavaScript frames in perf samples, from V8's memory. It needs no inspector.

mod frames;
mod heap;
mod layout;
mod positions;
mod script;

use std::cell::RefCell;
use std::rc::Rc;

use monitor_formats::v8::CallFrame;
use monitor_model::{Chunk, Frame, Limitation};
use monitor_sampler::{FrameReader, Made, RawFrame, ReadFrame};

use self::frames::{Call, Frames};
use crate::runtimes::inspector::{Position, Scripts};
use crate::runtimes::reading::{Image, Live, sampled, unknown_layout};
use crate::runtimes::{Opened, Request};

pub(crate) const LIBRARY: &str = "libnode.so";
const MATCHING: &str = "RegExp: (a pattern)";

pub(super) fn open<'a>(request: &'a Request<'a>, made: Option<Made>) -> Opened<'a> {
    let image = Live::of(request.process, LIBRARY)?;
    let (version, reader) =
        (layout::version(&*image), Reader::of(image, Scripts::new(request.process.files()))?);
    let scripts = Rc::clone(&reader.scripts);
    sampled::open(request, made, (reader, version), move |mut chunk: Chunk| {
        chunk.profile = chunk.profile.map(|profile| profile.map_stacks(as_the_inspector_shows));
        chunk.limitations.extend(scripts.borrow().limitation());
        chunk
    })
}

/// Whether its inspector's profiles keep the lines of inlined code. Those of the compiler that came with Node 22 do not.
pub(super) fn inspector_keeps_lines(request: &Request<'_>) -> bool {
    let version = Live::of(request.process, LIBRARY).map(|image| layout::version(&*image));
    version.is_ok_and(|it| it.starts_with("V8 10.") || it.starts_with("V8 11."))
}

/// V8's own functions under the innermost line are replaced by the one name that a reader knows them by.
fn as_the_inspector_shows(frames: &mut Vec<Frame>) {
    const KNOWN: &[(&str, &str)] = &[
        ("RegExp: ", MATCHING),
        ("IrregexpInterpreter::Match", MATCHING),
        ("Heap::CollectGarbage", "(garbage collector)"),
        ("ConcurrentMarking::", "(garbage collector)"),
        ("Scavenger", "(garbage collector)"),
        ("Sweeper::", "(garbage collector)"),
        ("Builtin_JsonStringify", "stringify"),
        ("Builtin_JsonParse", "parse"),
    ];
    let under = frames.iter().rposition(|frame| frame.line.is_some()).map_or(0, |innermost| innermost + 1);
    let is_under =
        |(part, _): &&(&str, &str)| frames[under..].iter().any(|frame| frame.function.contains(part));
    if let Some((_, name)) = KNOWN.iter().find(is_under) {
        // A collection is due to all that was allocated, and not to the line that asked last.
        frames.truncate(if name.starts_with('(') { 0 } else { under });
        frames.push(Frame::named(*name));
    }
}

pub(crate) struct Reader {
    frames: Frames,
    scripts: Rc<RefCell<Scripts>>,
}

impl Reader {
    pub(crate) fn of(image: Rc<dyn Image>, scripts: Scripts) -> Result<Self, Limitation> {
        let frames =
            Frames::of(Rc::clone(&image)).ok_or_else(|| unknown_layout(&layout::version(&*image)))?;
        Ok(Self { frames, scripts: Rc::new(RefCell::new(scripts)) })
    }

    fn frame(&self, (function, offset): Call) -> Frame {
        let Some(script) = &function.script else { return Frame::named(function.name.as_str()) };
        let mut scripts = self.scripts.borrow_mut();
        script.map_url.iter().for_each(|map_url| scripts.report(&script.url, map_url));
        let (line, column) = function.start.and_then(|start| script.place(start)).unzip();
        let declared = CallFrame {
            function: function.name.clone(),
            url: script.url.clone(),
            script_id: "read".into(),
            line,
            column,
        };
        let place = offset.and_then(|offset| script.place(offset));
        scripts.frame(
            &declared,
            place.map(|(line, column)| Position { line, column: Some(column), is_original: false }),
        )
    }
}

impl FrameReader for Reader {
    fn read(&mut self, frame: &RawFrame<'_>) -> Option<ReadFrame> {
        let frames = self.frames.calls(frame)?.into_iter().map(|call| self.frame(call));
        Some(ReadFrame { frames: frames.collect(), caller: None })
    }

    fn counts_sleeps(&self) -> bool {
        true
    }
}
