//! Python's cProfile: each function's own time, and how much of that was for each of its callers.
//!
//! ```text
//! {(file, line, name): (calls, calls, own seconds, all seconds, {(file, line, name): (calls, calls, own, all)})}
//! ```

mod marshal;

use foldhash::HashMap;
use monitor_model::{Frame, FrameId, Profile, ProfileBuilder, ProfileKind, Unit};

use self::marshal::{Reader, Value};
use crate::input::Input;
use crate::{DecodeError, Format, names};

pub(crate) const NAME: &str = "cprofile";

pub(crate) const FORMAT: Format = Format { name: NAME, recognises, decode };

/// A share of the time that is smaller follows only its heaviest caller.
const SMALLEST_SHARE: f64 = 1e-4;
const DEEPEST_STACK: usize = 128;
const MOST_STEPS: usize = 50_000_000;

/// A dict whose first key is a tuple of three.
fn recognises(input: &Input) -> bool {
    matches!(*input.bytes, [b'{' | 0xfb, b')' | 0xa9, 3, ..] | [b'{' | 0xfb, b'(' | 0xa8, 3, 0, 0, 0, ..])
}

struct Function {
    own: f64,
    /// Each with the function's own time under it, and all its time.
    callers: Vec<(FrameId, [f64; 2])>,
}

fn frame_of(key: &Value) -> Option<Frame> {
    let Value::List(key) = key else { return None };
    let [Value::Text(file), Value::Number(line), Value::Text(name)] = &key[..] else { return None };
    if &**file != "~" {
        return Some(Frame {
            file: names::file(file),
            declared_line: names::line(*line as i64),
            ..Frame::named(names::function(name))
        });
    }
    // <method 'recv' of '_socket.socket' objects>, and <built-in method time.sleep>
    let name = match name.split('\'').take(5).collect::<Vec<_>>()[..] {
        [_, method, _, class, _] => format!("{class}.{method}"),
        _ => name.trim_start_matches("<built-in method ").trim_end_matches('>').into(),
    };
    Some(Frame::named(names::function(&name)))
}

fn functions(stats: &Value, builder: &mut ProfileBuilder) -> Option<Vec<(FrameId, Function)>> {
    let list = |value: &Value| if let Value::List(list) = value { Some(list.clone()) } else { None };
    let (mut functions, mut steps) = (Vec::new(), MOST_STEPS / 10);
    for [key, entry] in list(stats)?.as_chunks().0 {
        let [_, _, Value::Number(own), _, callers] = &*list(entry)? else { return None };
        let mut function = Function { own: *own, callers: Vec::new() };
        for [caller, times] in list(callers)?.as_chunks().0 {
            steps = steps.checked_sub(1)?;
            let times = match (times, list(times).as_deref()) {
                (_, Some([_, _, Value::Number(own), Value::Number(all)])) => [*own, *all],
                // The module `profile` counts only the calls.
                (Value::Number(calls), _) => [*calls; 2],
                _ => return None,
            };
            function.callers.push((builder.frame(frame_of(caller)?), times));
        }
        functions.push((builder.frame(frame_of(key)?), function));
    }
    Some(functions)
}

/// The file has no stacks. Each function's time is shared among its callers as they shared it, and so on outwards.
fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let (mut reader, mut builder) =
        (Reader::new(input.bytes), ProfileBuilder::new(ProfileKind::Wall, Unit::Nanoseconds));
    let Some(functions) = reader.value(0).and_then(|stats| functions(&stats, &mut builder)) else {
        return Err(if reader.rest.is_empty() {
            DecodeError::Cut { format: NAME }
        } else {
            DecodeError::damaged(NAME, "it is no table of functions")
        });
    };
    let by_frame: HashMap<FrameId, &Function> =
        functions.iter().map(|(frame, function)| (*frame, function)).collect();
    let (total, mut steps) = (functions.iter().map(|(_, it)| it.own.max(0.0)).sum::<f64>(), 0);
    for (leaf, function) in functions.iter().filter(|(_, it)| it.own > 0.0) {
        let mut pending = vec![(vec![*leaf], function.own)];
        while let Some((path, seconds)) = pending.pop() {
            let all =
                path.last().and_then(|outermost| by_frame.get(outermost)).map_or(&[][..], |it| &it.callers);
            steps += all.len() + path.len();
            let shares = all.iter().filter(|(caller, _)| {
                !path.contains(caller) && path.len() < DEEPEST_STACK && steps < MOST_STEPS
            });
            let mut shares: Vec<(FrameId, f64)> = shares
                .map(|(caller, times)| (*caller, times[usize::from(path.len() > 1)]))
                .filter(|it| it.1 > 0.0)
                .collect();
            if seconds < SMALLEST_SHARE * total {
                shares = Vec::from_iter(shares.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)));
            }
            let sum: f64 = shares.iter().map(|(_, share)| share).sum();
            pending.extend(
                shares
                    .iter()
                    .map(|(caller, share)| ([&path[..], &[*caller]].concat(), seconds * share / sum)),
            );
            if shares.is_empty() {
                let stack = builder.stack(path.into_iter().rev());
                builder.add(stack, seconds * 1e9, 0);
            }
        }
    }
    // It measures every call. A millisecond counts as one sample, so that a brief run is not trusted like a long one.
    builder.set_samples((total * 1e3).ceil() as u64);
    let mut profile = builder.finish();
    profile.duration = std::time::Duration::try_from_secs_f64(total).ok();
    Ok(profile)
}
