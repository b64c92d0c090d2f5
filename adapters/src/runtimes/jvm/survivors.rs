//! Where the objects that survive were allocated, from the JVM's flight recorder.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use monitor_model::{Chunk, Code, Frame, KeptBy, Limitation, Window, mask_and_clip};

use super::attach::Jvm;
use crate::runtimes::{Opened, Probe, Request};

/// The usual settings record the environment, so these enable one event and nothing else.
const SETTINGS: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<configuration version="2.0"><event name="jdk.OldObjectSample">
<setting name="enabled">true</setting><setting name="stackTrace">true</setting><setting name="cutoff">0 ns</setting>
</event></configuration>"#;
/// Longer than any window. It ends the recording should monitor be killed.
const LIFE: &str = "310s";
const DUMP_GAP: Duration = Duration::from_secs(2);

struct Survivors<'a> {
    request: &'a Request<'a>,
    jvm: Jvm<'a>,
    name: String,
    next_dump: Window,
    holder: Option<String>,
    holding_classes: BTreeSet<String>,
}

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let jvm = Jvm::attach(request, "names the line that allocates what survives")?;
    let (settings, mut file) = jvm.scratch()?;
    let failed = |why: &str| {
        let message = format!("its flight recorder did not start: {}", mask_and_clip(why.trim(), 120));
        Limitation::new(Code::Unsupported, message, "run it on a JDK from 11 on that has the module jdk.jfr")
    };
    file.write_all(SETTINGS.as_bytes()).map_err(|error| failed(&error.to_string()))?;
    let name = settings.name.trim_start_matches('.').to_owned();
    let order = format!(
        "JFR.start name={name} settings=/tmp/{} disk=false duration={LIFE} filename=/dev/null",
        settings.name
    );
    request.touched.add(
        "ran its flight recorder for old objects alone; the recorder's threads and its folder in /tmp stay",
    );
    let reply = jvm.order(&order, None);
    drop(settings);
    // It may have started although the answer was not awaited, and dropping this stops it.
    let survivors = Survivors {
        request,
        jvm,
        name,
        next_dump: Window::of(DUMP_GAP),
        holder: None,
        holding_classes: BTreeSet::new(),
    };
    let reply = reply?;
    if reply.contains("Started recording") { Ok(Box::new(survivors)) } else { Err(failed(&reply)) }
}

impl Probe for Survivors<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        by.wait(Duration::MAX);
        if by.cut_by().is_some() || self.next_dump.is_open() || !self.request.has_rested() {
            return Ok(Chunk::default());
        }
        let paths = self.holder.is_none().then(|| self.jvm.afford_paths());
        let old = self.jvm.old_objects(&self.name, matches!(paths, Some(Ok(()))))?;
        self.next_dump = Window::of(DUMP_GAP);
        self.holder = self.holder.take().or(old.holder.map(|holder| mask_and_clip(&holder, 200)));
        self.holding_classes.extend(old.holding_classes);
        let kept_by = self.holder.clone().map(|name| KeptBy { name, growth_per_second: None });
        Ok(Chunk {
            kept_by,
            limitations: Vec::from_iter(paths.and_then(Result::err)),
            ..Chunk::of(old.profile.map_stacks(|frames| cut_at_holder(frames, &self.holding_classes)))
        })
    }
}

/// What a callback of a cache or a map allocates is kept by whoever called that, so a stack ends in the innermost method
/// of a class that holds the memory.
fn cut_at_holder(frames: &mut Vec<Frame>, holding_classes: &BTreeSet<String>) {
    let holds = |frame: &Frame| {
        let (class, method) = frame.function.rsplit_once('.').unwrap_or_default();
        !(method.starts_with('<') || method.starts_with("lambda$") || class.starts_with("java.lang."))
            && class.split('$').next().is_some_and(|outermost| holding_classes.contains(outermost))
    };
    frames.truncate(frames.iter().rposition(holds).map_or(usize::MAX, |innermost| innermost + 1));
}

impl Drop for Survivors<'_> {
    fn drop(&mut self) {
        self.jvm.order_at_the_end(&format!("JFR.stop name={}", self.name));
    }
}
