//! One thread of a dump: its frames, what it waits for and what it holds.

#[derive(Clone, Copy)]
struct Lock<'a> {
    address: &'a str,
    class: &'a str,
}

impl<'a> Lock<'a> {
    /// `<0x000000069ec19720> (a java.lang.Object)`
    fn parse(text: &'a str) -> Option<Self> {
        let (address, rest) = text.trim_start().strip_prefix('<')?.split_once('>')?;
        let class = rest.split_once("(a ").and_then(|(_, rest)| rest.split(')').next());
        // `Thread.dump_to_file` writes `<java.lang.Object@2df922d9>`.
        let (class, address) = address.split_once('@').unwrap_or((class.unwrap_or("object"), address));
        crate::names::is_hex(address.trim_start_matches("0x")).then_some(Self { address, class })
    }
}

#[derive(Clone, Copy)]
enum Wait<'a> {
    /// To take a monitor, or parked on a synchronizer.
    ToTake(Lock<'a>),
    /// In `Object.wait()`, which lets go of the monitor. Compiled code may not show which.
    ToBeNotified(Option<Lock<'a>>),
    ForInitialization(&'a str),
}

#[derive(Default)]
pub(super) struct Thread<'a> {
    /// The operating system's id.
    pub(super) id: u64,
    pub(super) name: &'a str,
    state: Option<&'a str>,
    /// Innermost first.
    frames: Vec<&'a str>,
    /// The frames under a mounted virtual thread's, innermost first.
    carrier_frames: Vec<&'a str>,
    wait: Option<Wait<'a>>,
    locked: Vec<Lock<'a>>,
    /// The holder of the lock that it wants, where its own lines name that.
    pub(super) owner: Option<u64>,
    /// Whether its frames come with no `at`, and it with no state, as in the files of JDK 21.
    is_bare: bool,
}

impl<'a> Thread<'a> {
    /// A name can hold anything, so the line is read from its end. `nid` is decimal since JDK 19.
    pub(super) fn from_header(line: &'a str) -> Option<Self> {
        if let Some((id, rest)) = line.strip_prefix('#').and_then(|rest| rest.split_once(" \"")) {
            // #24 "" virtual WAITING 2026-01-05T10:47:34Z
            let (name, attributes) = rest.rsplit_once('"')?;
            let mut words = attributes.split_whitespace().filter(|word| *word != "virtual");
            let state = words.next();
            let is_header =
                state.is_none_or(|state| state.chars().all(|it| it.is_ascii_uppercase() || it == '_'));
            return is_header.then_some(Self {
                id: id.parse().ok()?,
                name,
                state,
                is_bare: state.is_none(),
                ..Self::default()
            });
        }
        let (name, attributes) = line.rsplit_once("\" ")?;
        if let Some(id) = attributes.strip_prefix("- Thread t@") {
            return Some(Self { id: id.parse().ok()?, name: name.strip_prefix('"')?, ..Self::default() });
        }
        let (_, after_tid) = attributes.split_once("tid=0x")?;
        let id = match after_tid.split_once(" nid=") {
            Some((_, rest)) => rest.split(' ').next()?,
            // The carrier of a virtual thread has only `#31 [9412]`.
            None => attributes.split_once(" [")?.1.split_once(']')?.0,
        };
        let id = id.strip_prefix("0x").map_or_else(|| id.parse(), |hex| u64::from_str_radix(hex, 16)).ok()?;
        Some(Self { id, name: name.strip_prefix('"').unwrap_or(name), ..Self::default() })
    }

    /// Takes in one line below the header.
    pub(super) fn read(&mut self, line: &'a str) {
        if let Some(frame) = line.strip_prefix("at ") {
            self.frames.push(frame);
        } else if let Some(state) = line.strip_prefix("java.lang.Thread.State: ") {
            self.state = state.split(' ').next();
        } else if line.starts_with("Mounted virtual thread") {
            self.carrier_frames = std::mem::take(&mut self.frames);
        } else if let Some(note) = line.strip_prefix("- ") {
            self.read_lock(note);
            let owner = note.rsplit_once(" t@").or_else(|| note.rsplit_once("owner #"));
            self.owner = self.owner.or(owner.and_then(|(_, id)| id.parse().ok()));
        } else if self.is_bare && line.ends_with(')') {
            self.frames.push(line);
        }
    }

    fn read_lock(&mut self, note: &'a str) {
        if let Some(class) = note.strip_prefix("waiting on the Class initialization monitor for ") {
            self.wait = Some(Wait::ForInitialization(class));
            return;
        }
        let (verb, lock) = note.split_at(note.find('<').unwrap_or(0));
        match (verb.trim_end(), Lock::parse(lock)) {
            ("waiting on", lock) => self.wait = Some(Wait::ToBeNotified(lock)),
            ("waiting to lock" | "waiting to re-lock in wait()" | "parking to wait for", Some(lock)) => {
                self.wait = Some(Wait::ToTake(lock));
            }
            ("locked", Some(lock)) if matches!(self.wait, Some(Wait::ToBeNotified(None))) => {
                self.wait = Some(Wait::ToBeNotified(Some(lock)));
            }
            // The entries under "Locked ownable synchronizers:" have no verb.
            ("locked" | "", Some(lock)) => self.locked.push(lock),
            _ => {}
        }
    }

    /// False for the collector's and the VM's own threads.
    pub(super) fn runs_java(&self) -> bool {
        self.state.is_some() || self.frames().next().is_some()
    }

    /// The carrier of a virtual thread prints no state, and is running it.
    pub(super) fn state(&self) -> &'a str {
        self.state.unwrap_or_else(|| if self.is_bare { state_by_frames(&self.frames) } else { "RUNNABLE" })
    }

    /// Innermost first.
    pub(super) fn frames(&self) -> impl Iterator<Item = &'a str> {
        self.frames.iter().chain(&self.carrier_frames).copied()
    }

    pub(super) fn waits_for(&self) -> Option<String> {
        match self.wait? {
            Wait::ForInitialization(class) => Some(format!("the initialization of {class}")),
            _ => self.awaited().map(|lock| format!("{} <{}>", lock.class, lock.address)),
        }
    }

    fn awaited(&self) -> Option<Lock<'a>> {
        match self.wait? {
            Wait::ToTake(lock) => Some(lock),
            Wait::ToBeNotified(lock) => lock,
            Wait::ForInitialization(_) => None,
        }
    }

    /// The address of the lock whose holder keeps this thread waiting. JDK 8 still prints `waiting on`
    /// for a thread that was notified and needs its monitor back, but its state is `BLOCKED`.
    pub(super) fn wanted_lock(&self) -> Option<&'a str> {
        let wants = matches!(self.wait?, Wait::ToTake(_)) || self.state() == "BLOCKED";
        self.awaited().filter(|_| wants).map(|lock| lock.address)
    }

    /// The frame that entered a monitor says `locked` even while `Object.wait()` has let go of it.
    pub(super) fn held_locks(&self) -> impl Iterator<Item = &'a str> {
        let released = self.awaited().map(|lock| lock.address);
        self.locked.iter().map(|lock| lock.address).filter(move |address| Some(*address) != released)
    }
}

/// For a dump that has no states. `frames` are innermost first.
pub(super) fn state_by_frames(frames: &[impl AsRef<str>]) -> &'static str {
    let waits = |frame: &str| {
        [".park", "Object.wait", "Thread.sleep", "Continuation.yield"].iter().any(|it| frame.contains(it))
    };
    if frames.iter().take(4).any(|frame| waits(frame.as_ref())) {
        "WAITING"
    } else {
        monitor_model::Task::UNSTATED
    }
}
