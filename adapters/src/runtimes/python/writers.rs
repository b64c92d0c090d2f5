//! Who adds to a container, and what it is called.

use std::collections::HashMap;

use monitor_host::Process;
use monitor_model::{Frame, Limitation, Window};

use super::census::Container;
use super::code::{Codes, INTERPRETER};
use super::layout::TYPE;

/// A line that adds to a container.
pub(super) struct Writer {
    pub(super) frame: Frame,
    pub(super) writes: u64,
    /// Its code object and offset, and the values that were kept at one write. Its frame's address is among them.
    pub(super) seen: Option<((u64, u64), Vec<u64>)>,
}

/// The lines that wrote its size during a brief watchpoint, the most frequent first.
pub(super) fn writers(
    process: &Process,
    container: Container,
    code_objects: &[u64],
    codes: &mut Codes<'_>,
    by: &Window,
) -> Result<Vec<Writer>, Limitation> {
    let writes = monitor_sampler::values_at_writes(process, container.size_word, INTERPRETER, by)?;
    let bytecodes = codes.bytecodes(code_objects);
    let mut writers: HashMap<Frame, Writer> = HashMap::new();
    for values in writes {
        let place = values.iter().find_map(|value| bytecodes.place_of(*value));
        let Some((place, frame)) =
            place.and_then(|(code, offset)| Some(((code, offset), codes.frame(code, offset)?)))
        else {
            continue;
        };
        writers
            .entry(frame.clone())
            .or_insert(Writer { frame, writes: 0, seen: Some((place, values)) })
            .writes += 1;
    }
    let mut writers: Vec<Writer> = writers.into_values().collect();
    writers.sort_by_key(|writer| (std::cmp::Reverse(writer.writes), writer.frame.line));
    Ok(writers)
}

/// The names under which a container is in a module or another namespace. There a value follows its key.
pub(super) fn names(
    process: &Process,
    container: Container,
    string_type: u64,
    codes: &Codes<'_>,
    patience: &Window,
) -> Vec<String> {
    let (mut keys, wanted, memory) = (Vec::new(), container.address.to_ne_bytes(), process.memory());
    // What was not reached in time gives no name.
    let _ = process.search_heap(patience, |_, words| {
        keys.extend(
            words
                .windows(2)
                .filter(|pair| pair[1] == wanted)
                .take(64)
                .map(|pair| u64::from_ne_bytes(pair[0])),
        );
    });
    let strings = keys.into_iter().filter(|key| memory.word(key.wrapping_add(TYPE)) == Some(string_type));
    strings.filter_map(|key| codes.name(key)).take(8).collect()
}
