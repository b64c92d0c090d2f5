//! The containers that keep growing, and the lines that add to them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use monitor_model::{
    Chunk, Code, Frame, KeptBy, Limitation, ProfileBuilder, ProfileKind, Unit, Window, count_text,
    mask_and_clip,
};

use super::callers;
use super::census::{Census, Classes, Container, heap_layout};
use super::code::Codes;
use super::interpreter::Interpreter;
use super::layout::{Layout, TYPE};
use super::sources::{Sources, is_library};
use super::writers::{Writer, names, writers};
use crate::runtimes::adding::added_to;
use crate::runtimes::{Opened, Probe, Request};

const SEARCH_TIME: Duration = Duration::from_secs(3);
/// The heap is gone through again after this long, or after this many times as long as that took.
const CENSUS_GAP: Duration = Duration::from_secs(3);
const REST: u32 = 10;
const READ_GAP: Duration = Duration::from_millis(150);
/// A container is looked into once it has been larger than ever at this many readings.
const RISES: u32 = 4;
const MOST_LOOKED_INTO: usize = 4;
/// For all containers together. Each may take half of what is left.
const WATCH_TIME: Duration = Duration::from_secs(1);
const LONGEST_NAME: usize = 100;

struct Followed {
    first: (Instant, u64),
    /// The largest that it has been, and when it last was so for the first time.
    peak: (Instant, u64),
    size: u64,
    rises: u32,
}

impl Followed {
    /// Its entries a second, if it still sets records and is near the last.
    fn growth(&self) -> Option<f64> {
        let (gain, age) = (self.size.checked_sub(self.first.1)? as f64, self.first.0.elapsed());
        let goes_on = self.peak.0.elapsed() <= age / 3 && 2.0 * gain > (self.peak.1 - self.first.1) as f64;
        (self.rises >= RISES && goes_on).then(|| gain / age.as_secs_f64())
    }
}

struct Explained {
    name: String,
    /// With the writes that were seen there.
    stacks: Vec<(Vec<Frame>, u64)>,
}

struct Containers<'a> {
    request: &'a Request<'a>,
    interpreter: Interpreter<'a>,
    layout: Layout,
    codes: Codes<'a>,
    sources: Sources,
    classes: Classes,
    /// Of `code` and of `str`.
    types: [u64; 2],
    first_counts: HashMap<u64, u64>,
    census: Census,
    next_census: Instant,
    followed: HashMap<Container, Followed>,
    explained: HashMap<Container, Explained>,
    watch_time: Duration,
    unwatched: Option<Limitation>,
}

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let (process, (layout, [root, code, string])) = (request.process, heap_layout(request)?);
    request.touched.add("searched its heap for containers that grow, without stopping it");
    Ok(Box::new(Containers {
        request,
        interpreter: Interpreter::open(request)?,
        layout,
        codes: Codes::of(process, layout, code),
        sources: Sources::of(process),
        classes: Classes::of(process, root),
        types: [code, string],
        first_counts: HashMap::new(),
        census: Census::default(),
        next_census: Instant::now(),
        followed: HashMap::new(),
        explained: HashMap::new(),
        watch_time: WATCH_TIME,
        unwatched: None,
    }))
}

impl Probe for Containers<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        loop {
            if Instant::now() >= self.next_census {
                self.take_census()?;
            }
            self.read_sizes();
            if !by.wait(READ_GAP) {
                break;
            }
        }
        let mut growing: Vec<(Container, f64)> =
            self.followed.iter().filter_map(|(it, followed)| Some((*it, followed.growth()?))).collect();
        growing.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.address.cmp(&b.0.address)));
        growing.truncate(MOST_LOOKED_INTO);
        for (container, _) in &growing {
            if !self.explained.contains_key(container)
                && self.explained.len() < 2 * MOST_LOOKED_INTO
                && by.cut_by().is_none()
            {
                let explained = self.explain(*container);
                self.explained.insert(*container, explained);
            }
        }
        Ok(self.chunk(&growing))
    }
}

impl Containers<'_> {
    fn take_census(&mut self) -> Result<(), Limitation> {
        let (began, patience) = (Instant::now(), self.request.run.dependant(SEARCH_TIME));
        self.census = self.classes.census(self.request.process, self.types[0], &patience)?;
        self.next_census = Instant::now() + CENSUS_GAP.max(began.elapsed() * REST);
        if self.first_counts.is_empty() {
            self.first_counts.clone_from(&self.census.counts);
        }
        self.followed.retain(|_, followed| followed.rises > 0);
        let memory = self.request.process.memory();
        for (container, size) in
            self.census.containers.iter().filter_map(|it| Some((*it, memory.word(it.size_word)?)))
        {
            let now = (Instant::now(), size);
            self.followed.entry(container).or_insert(Followed { first: now, peak: now, size, rises: 0 });
        }
        Ok(())
    }

    fn read_sizes(&mut self) {
        let memory = self.request.process.memory();
        self.followed.retain(|container, followed| {
            let Some(words) = memory
                .words::<4>(container.address)
                .filter(|words| words[TYPE as usize / 8] == container.class)
            else {
                return false;
            };
            followed.size = words[(container.size_word - container.address) as usize / 8];
            if followed.size > followed.peak.1 {
                (followed.peak, followed.rises) = ((Instant::now(), followed.size), followed.rises + 1);
            }
            true
        });
    }

    fn explain(&mut self, container: Container) -> Explained {
        let Request { process, run, touched, .. } = self.request;
        let names = names(process, container, self.types[1], &self.codes, &run.dependant(SEARCH_TIME));
        let watch = run.dependant(self.watch_time / 2);
        let writers = writers(process, container, &self.census.codes, &mut self.codes, &watch);
        self.watch_time -= watch.elapsed().min(self.watch_time / 2);
        writers
            .iter()
            .for_each(|_| touched.add("watched a container's size for a moment, with a hardware watchpoint"));
        let writers = writers.map_err(|why| self.unwatched = Some(why)).ok().filter(|it| !it.is_empty());
        let writers = writers.unwrap_or_else(|| self.lines_that_add_to(&names));
        let line = writers
            .first()
            .and_then(|first| self.sources.lines_to(&first.frame).pop())
            .unwrap_or_default()
            .to_owned();
        let spelt = added_to(&line).filter(|spelt| {
            spelt.contains('.') || names.is_empty() || names.iter().any(|name| name == spelt)
        });
        let class = self.classes.get(container.class).map_or("container", |class| &class.name);
        let name = spelt
            .or(names.first().map(String::as_str))
            .map_or_else(|| format!("a {class} with no name"), String::from);
        let stacks = writers.into_iter().take(2).map(|writer| (self.stack_of(&writer), writer.writes));
        Explained { name: mask_and_clip(&name, LONGEST_NAME), stacks: stacks.collect() }
    }

    fn stack_of(&mut self, writer: &Writer) -> Vec<Frame> {
        let Request { process, run, .. } = self.request;
        let copied = self.layout.inline.zip(writer.seen.as_ref());
        let copied = copied.and_then(|(inline, (place, values))| {
            let is_sound = |callers: &[Frame]| self.sources.leads_to(callers, &writer.frame);
            callers::by_copying(*place, values, process.memory(), inline, &mut self.codes, run, is_sound)
        });
        let callers = copied.or_else(|| callers::by_sampling(&writer.frame, &mut self.interpreter, run));
        [callers.unwrap_or_default(), vec![writer.frame.clone()]].concat()
    }

    /// With no watchpoint, the source has to tell. Each line counts as one write, so none is blamed with confidence.
    fn lines_that_add_to(&mut self, names: &[String]) -> Vec<Writer> {
        let functions = self.census.codes.iter().filter_map(|code| self.codes.frame(*code, 0));
        let mut functions: Vec<Frame> = functions.filter(|frame| !is_library(frame)).collect();
        functions.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
        let mut found = Vec::new();
        for in_file in functions.chunk_by(|a, b| a.file == b.file) {
            let lines = (1..).zip(self.sources.lines(&in_file[0]));
            let adding = lines.filter(|(_, line)| {
                added_to(line).is_some_and(|it| names.iter().any(|name| it.rsplit('.').next() == Some(name)))
            });
            let around = |(number, _)| {
                Some(Frame {
                    line: Some(number),
                    ..in_file.iter().rfind(|it| it.line <= Some(number))?.clone()
                })
            };
            found.extend(adding.filter_map(around).map(|frame| Writer { frame, writes: 1, seen: None }));
        }
        found
    }

    fn chunk(&mut self, growing: &[(Container, f64)]) -> Chunk {
        let (mut builder, mut notes, mut kept_by) =
            (ProfileBuilder::new(ProfileKind::Heap, Unit::Count), Vec::new(), None);
        for (container, rate) in growing {
            let Some((Explained { name, stacks }, followed)) =
                self.explained.get(container).zip(self.followed.get(container))
            else {
                continue;
            };
            let all: u64 = stacks.iter().map(|(_, writes)| writes).sum();
            for (stack, writes) in stacks {
                let stack = builder.stack_of(stack.iter().cloned());
                builder.add(
                    stack,
                    (followed.size - followed.first.1) as f64 * *writes as f64 / all as f64,
                    *writes,
                );
            }
            notes.push(format!(
                "{name} gains {rate:.1} entries a second, and has {}",
                count_text(followed.size)
            ));
            kept_by.get_or_insert(KeptBy {
                name: name.clone(),
                growth_per_second: Some((10.0 * rate).round() / 10.0),
            });
        }
        notes.extend(self.types_that_grew());
        let diffuse = || {
            let message =
                "no one container grows with it, so it is kept in many small ones or by a C extension";
            Limitation::new(Code::Unsupported, message, "look for what keeps objects of the types that grow")
        };
        let why = if growing.is_empty() { Some(diffuse()) } else { self.unwatched.clone() };
        Chunk {
            notes,
            kept_by,
            shows_keeping: true,
            limitations: Vec::from_iter(why),
            ..Chunk::of(builder.finish())
        }
    }

    fn types_that_grew(&mut self) -> Option<String> {
        let gain = |(class, count): (&u64, &u64)| {
            Some((count.checked_sub(self.first_counts.get(class).copied().unwrap_or(0))?, *class))
        };
        let mut gains: Vec<(u64, u64)> =
            self.census.counts.iter().filter_map(gain).filter(|(gain, _)| *gain >= 50).collect();
        gains.sort_unstable_by(|a, b| b.cmp(a));
        let named = |(gain, class): &(u64, u64)| {
            Some(format!(
                "{} by {}",
                mask_and_clip(&self.classes.get(*class)?.name, LONGEST_NAME),
                count_text(*gain)
            ))
        };
        let named: Vec<String> = gains.iter().take(4).filter_map(named).collect();
        (!named.is_empty()).then(|| format!("the objects that grew in number: {}", named.join(", ")))
    }
}
