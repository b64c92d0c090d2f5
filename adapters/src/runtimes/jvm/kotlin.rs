//! Kotlin numbers the lines of inlined code past the end of its file. They are put back on the line of the call.

use std::collections::HashMap;
use std::path::PathBuf;

use monitor_model::{Chunk, Frame, Limitation, Window};

use super::options;
use crate::runtimes::{Opened, Probe, Request};

const MOST_CLASSES: usize = 2000;

struct Mapped<'a> {
    probe: Box<dyn Probe + 'a>,
    request: &'a Request<'a>,
    /// The source map of each class. The JVM does not keep them, so they are read from its files.
    maps: HashMap<String, String>,
}

/// The same probe, with those lines put back.
pub(super) fn mapped<'a>(request: &'a Request<'a>, opened: Opened<'a>) -> Opened<'a> {
    Ok(Box::new(Mapped { probe: opened?, request, maps: HashMap::new() }))
}

impl Probe for Mapped<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        let (mut chunk, process) = (self.probe.take(by)?, self.request.process);
        let class_of = |frame: &Frame| {
            frame.file.as_ref().filter(|file| file.ends_with(".kt"))?;
            Some(format!("{}.class", frame.function.rsplit_once('.')?.0.replace('.', "/")))
        };
        for profile in chunk.profile.iter_mut().chain(&mut chunk.timeline) {
            let new =
                profile.frames().iter().filter_map(class_of).filter(|class| !self.maps.contains_key(class));
            let new: Vec<String> = new.take(MOST_CLASSES.saturating_sub(self.maps.len())).collect();
            if !new.is_empty() {
                let places: Vec<PathBuf> =
                    process.open_files().into_iter().chain(options::class_path(process)).collect();
                self.maps.extend(new.iter().map(|class| (class.clone(), String::new())));
                monitor_codebase::read_classes(&*process.files(), &places, &new, |class, bytes| {
                    let map = memchr::memmem::rfind(bytes, b"*S KotlinDebug").map(|start| &bytes[start..]);
                    self.maps.insert(class.into(), String::from_utf8_lossy(map.unwrap_or_default()).into());
                });
            }
            let call = |frame: &Frame| call_of_inlined(self.maps.get(&class_of(frame)?)?, frame.line?);
            if !self.maps.is_empty() {
                *profile =
                    profile.map_frames(|frame| Frame { line: call(frame).or(frame.line), ..frame.clone() });
            }
        }
        Ok(chunk)
    }

    fn close(self: Box<Self>) -> Option<Limitation> {
        self.probe.close()
    }
}

/// In a class's source map, `5#1:13,4` is four lines from 13 on, for line 5.
fn call_of_inlined(map: &str, line: u32) -> Option<u32> {
    let entries = map.split_once("*S KotlinDebug")?.1.split_once("*L")?.1.lines();
    entries.take_while(|entry| !entry.starts_with('*')).find_map(|entry| {
        let counted = |text: &str| {
            let (first, count) = text.split_once(',').unwrap_or((text, "1"));
            Some((first.split('#').next()?.parse::<u32>().ok()?, count.parse::<u32>().ok()?))
        };
        let ((call, repeats), (first, count)) =
            entry.split_once(':').and_then(|(a, b)| counted(a).zip(counted(b)))?;
        (line.checked_sub(first)? < repeats.saturating_mul(count)).then_some(call)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inlined_kotlin_line_is_that_of_its_call() {
        let map = "SMAP\nA.kt\nKotlin\n*S Kotlin\n*L\n1#1,12:1\n1445#2:13\n*E\n*S KotlinDebug\n*F\n+ 1 A.kt\n*L\n5#1:13,4\n7#1,2:17\n*E\n";
        assert_eq!(
            [5, 13, 16, 17, 18, 19].map(|line| call_of_inlined(map, line)),
            [None, Some(5), Some(5), Some(7), Some(7), None]
        );
    }
}
