//! Thread dumps as JSON: those of `jcmd Thread.dump_to_file -format=json`, and of Spring's actuator.
//!
//! ```text
//! {"threadDump": {"threadContainers": [{"threads": [{"tid": "21", "name": "", "stack": ["java.base/…"]}]}]}}
//! {"threads": [{"threadName": "main", "threadId": 1, "threadState": "BLOCKED", "stackTrace": [{"className": "…"}]}]}
//! ```

use foldhash::HashMap;
use monitor_model::{Profile, ProfileKind, Task};
use serde::Deserialize;

use super::thread::state_by_frames;
use super::{NAME, frame};
use crate::dumps::{self, Dumps};
use crate::input::Input;
use crate::json::{Object, fitting, lenient_number};
use crate::{DecodeError, Format};

pub(crate) const FORMAT: Format = Format { name: NAME, recognises, decode: |input| read(input.text, false) };

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct File {
    thread_dump: Option<Dump>,
    threads: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dump {
    thread_containers: Vec<Container>,
}

#[derive(Deserialize)]
struct Container {
    threads: Vec<Thread>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Thread {
    #[serde(alias = "threadId", deserialize_with = "lenient_number")]
    tid: f64,
    #[serde(alias = "threadName")]
    name: Option<String>,
    /// The JDK gives it, and what follows, from 25 on.
    #[serde(alias = "threadState")]
    state: Option<String>,
    #[serde(alias = "lockName", alias = "waitingOn")]
    blocked_on: Option<String>,
    park_blocker: Option<Blocker>,
    monitors_owned: Vec<Owned>,
    lock_owner_id: Option<i64>,
    /// Innermost first, as is `stack_trace`.
    stack: Vec<Box<str>>,
    stack_trace: Vec<Element>,
}

#[derive(Deserialize)]
struct Blocker {
    object: String,
    owner: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Owned {
    locks: Vec<Option<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Element {
    class_name: String,
    method_name: String,
    file_name: Option<String>,
    line_number: Option<i64>,
}

fn recognises(input: &Input) -> bool {
    let head = &input.text[..input.text.floor_char_boundary(2000)];
    (Object::opens(head) || input.array().is_some())
        && ["\"threadContainers\"", "\"threadName\""].iter().any(|key| head.contains(key))
        && ["\"threadDump\"", "\"threadId\""].iter().any(|key| head.contains(key))
}

/// Reads the virtual threads of a JVM's dump in JSON. Their names are not masked yet.
pub fn decode_virtual_threads(bytes: &[u8]) -> Result<Profile, DecodeError> {
    read(&String::from_utf8_lossy(bytes), true)
}

/// Several dumps may follow each other.
fn read(text: &str, only_virtual: bool) -> Result<Profile, DecodeError> {
    const MOST_THREADS: usize = 1_000_000;
    let failed = |error: serde_json::Error| {
        if error.is_eof() { DecodeError::Cut { format: NAME } } else { DecodeError::damaged(NAME, error) }
    };
    let mut all = Dumps::new(ProfileKind::Blocked);
    for raw in serde_json::Deserializer::from_str(fitting(text)?).into_iter::<&serde_json::value::RawValue>()
    {
        let raw = raw.map_err(failed)?.get();
        (raw.matches('{').count() <= 4 * MOST_THREADS && raw.matches("\",").count() <= Profile::MOST_NODES)
            .then_some(())
            .ok_or(DecodeError::TooIntricate)?;
        // Spring Boot 1 wrote the bare list.
        let file = match raw.starts_with('[') {
            true => serde_json::from_str(raw).map(|threads| File { threads, thread_dump: None }),
            false => serde_json::from_str(raw),
        };
        let File { thread_dump, mut threads } = file.map_err(failed)?;
        threads.extend(
            thread_dump.into_iter().flat_map(|dump| dump.thread_containers).flat_map(|it| it.threads),
        );
        threads.retain(|it| {
            !only_virtual || it.stack.last().is_some_and(|first| first.contains("VirtualThread.run("))
        });
        let mut holders: HashMap<&str, u64> = HashMap::default();
        for thread in &threads {
            // `Object.wait()` lets go of the monitor.
            let locks = thread.monitors_owned.iter().flat_map(|it| it.locks.iter().flatten());
            holders.extend(
                locks
                    .filter(|lock| Some(*lock) != thread.blocked_on.as_ref())
                    .map(|lock| (lock.as_str(), thread.tid as u64)),
            );
        }
        all.begin();
        let mut known = HashMap::default();
        for thread in &threads {
            let mut frames: Vec<_> = thread
                .stack
                .iter()
                .map(|text| *known.entry(text).or_insert_with(|| all.new_frame(frame::parse(text))))
                .collect();
            frames.extend(thread.stack_trace.iter().map(|it| all.new_frame(frame::parse(&it.text()))));
            all.add(thread.task(&holders, only_virtual), frames);
        }
    }
    Ok(all.finish(false))
}

impl Element {
    fn text(&self) -> String {
        let (file, line) = (self.file_name.as_deref().unwrap_or_default(), self.line_number.unwrap_or(0));
        format!("{}.{}({file}:{line})", self.class_name, self.method_name)
    }
}

impl Thread {
    fn task(&self, holders: &HashMap<&str, u64>, is_live: bool) -> Task {
        let state = self.state.as_deref().unwrap_or_else(|| state_by_frames(&self.stack));
        if is_live {
            return dumps::task(
                self.tid as u64,
                None,
                if state == Task::UNSTATED { "RUNNABLE" } else { state },
            );
        }
        let awaited = self.blocked_on.as_deref().or(self.park_blocker.as_ref().map(|it| &*it.object));
        let parked_for = self
            .park_blocker
            .as_ref()
            .and_then(|it| it.owner.as_ref()?.to_string().trim_matches('"').parse().ok());
        let of_monitor =
            awaited.filter(|_| state == Task::BLOCKED).and_then(|lock| holders.get(lock)).copied();
        let is_notified = self.stack_trace.first().is_some_and(|it| it.method_name.starts_with("wait"))
            && state != Task::BLOCKED;
        Task {
            waits_for: awaited.map(|lock| {
                lock.split_once('@').map_or(lock.into(), |(class, id)| format!("{class} <{id}>"))
            }),
            held_by: self
                .lock_owner_id
                .filter(|_| !is_notified)
                .and_then(|id| id.try_into().ok())
                .or(parked_for)
                .or(of_monitor),
            ..dumps::task(self.tid as u64, self.name.as_deref(), state)
        }
    }
}
