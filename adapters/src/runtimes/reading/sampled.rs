//! The probes of a runtime whose frames are named in perf samples.

use monitor_model::{Chunk, Code, Frame, Profile};
use monitor_sampler::{FrameReader, Made, Sampled};

use super::unknown_layout;
use crate::runtimes::native::following;
use crate::runtimes::{Opened, Request, taking};

/// So many samples show whether the reader understands the runtime.
const ENOUGH_TO_JUDGE: u64 = 20;

/// Its CPU time, or else what it has `made` and kept. `runtime` names it and its version, and `finish` has the last word
/// on each chunk.
pub(crate) fn open<'a>(
    request: &'a Request<'a>,
    made: Option<Made>,
    (reader, runtime): (impl FrameReader + 'static, String),
    mut finish: impl FnMut(Chunk) -> Chunk + 'a,
) -> Opened<'a> {
    made.into_iter().for_each(|made| request.touched.add(following(made)));
    let mut sampler = monitor_sampler::open_reading(request.process, made, Box::new(reader), request.run)?;
    if made.is_none() {
        request.touched.add("sampled its stacks with perf events and its memory, without stopping it");
    }
    taking(move |by| {
        let Sampled { profile, mut limitations, .. } = sampler.sample(by)?;
        if is_misread(&profile) {
            return Err(unknown_layout(&runtime));
        }
        // The runtime's own symbols would add nothing.
        limitations.retain(|why| why.code != Code::MissingSymbols);
        Ok(finish(Chunk { limitations, ..Chunk::of(profile) }))
    })
}

/// Whether most of the stacks in generated code have no frame of the language.
fn is_misread(profile: &Profile) -> bool {
    let weight_with = |is_it: &dyn Fn(&Frame) -> bool| -> f64 {
        let has_it = |stack| profile.frames_of(stack).any(|frame| is_it(profile.frame(frame)));
        profile.stacks().filter(|(stack, _)| has_it(*stack)).map(|(_, weight)| weight).sum()
    };
    let unread = weight_with(&|frame| frame.module.as_deref() == Some("[jit]"));
    let read =
        weight_with(&|frame| frame.line.is_some() && !frame.module.iter().any(|it| it.starts_with('/')));
    profile.samples() >= ENOUGH_TO_JUDGE && unread > profile.total_weight() / 4.0 && read < unread / 2.0
}
