//! Damage to the memory of a runtime, for the tests and fuzzers of its readers.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use tempfile::TempDir;

const CHANGE_BYTES: usize = 12;
const ROUNDS: usize = 150;
/// How much of each object in a [`Frozen`] can be damaged.
const OBJECT_WORDS: u64 = 40;

/// The address and the new value of each word that `damage` changes, in objects of `words` words each. Every 12 bytes
/// choose a word, and make it any value, a small one, or a pointer to or into its own object or another.
pub fn changed_words(damage: &[u8], objects: &[u64], words: u64) -> Vec<(u64, u64)> {
    let object = |number: u64| objects[(number / words) as usize % objects.len()];
    let word = |number: u64| object(number) + number % words * 8;
    let change = |[a, b, c, how, value @ ..]: &[u8; CHANGE_BYTES]| {
        let (chosen, value) = (u32::from_le_bytes([*a, *b, *c, 0]).into(), u64::from_le_bytes(*value));
        let values = [value, value >> 48, object(chosen), word(chosen), object(value), word(value)];
        // Some runtimes tag a pointer in its lowest bit.
        (word(chosen), values[usize::from(*how) % values.len()] | u64::from(how >> 7))
    };
    damage.as_chunks().0.iter().map(change).collect()
}

/// The same damages each time, from one word to thousands.
pub fn damages() -> impl Iterator<Item = Vec<u8>> {
    let mut state = 1_u64;
    let mut byte = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    };
    (0..ROUNDS).map(move |round| {
        std::iter::repeat_with(&mut byte).take(CHANGE_BYTES * (1 + round * round / 4)).collect()
    })
}

/// A program that is stopped for good, so that its memory is an image that can be damaged.
pub struct Frozen {
    child: Child,
    memory: File,
    _folder: TempDir,
    /// The line by which it said that it was ready.
    pub line: String,
    /// The addresses of what is damaged.
    pub objects: Vec<u64>,
}

impl Frozen {
    /// Runs `script` in a copy of `fixtures/programs/frozen-mix`. It must `exec` the program, which ends with this thread.
    pub fn start(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let programs = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/programs/frozen-mix");
        let mut child = Command::new("setpriv")
            .args(["--pdeathsig", "KILL", "sh", "-ec", &format!("cp \"$0\"/* .; {script}"), programs])
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut line, pid) = (String::new(), Pid::from_child(&child));
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        kill_process(pid, Signal::STOP).unwrap();
        let (_, status) = waitpid(Some(pid), WaitOptions::UNTRACED).unwrap().unwrap();
        assert!(status.stopped() && !line.is_empty(), "`{script}` did not start");
        let memory =
            File::options().read(true).write(true).open(format!("/proc/{}/mem", child.id())).unwrap();
        Self { child, memory, _folder: folder, line, objects: Vec::new() }
    }

    /// Its id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Calls `read` while these words have these values, and puts them back.
    pub fn with_words<T>(&self, words: &[(u64, u64)], read: impl FnOnce() -> T) -> T {
        // An object may end at the end of its mapping.
        let change = |&(at, value): &(u64, u64)| {
            let mut before = [0; 8];
            self.memory.read_exact_at(&mut before, at).ok()?;
            self.memory.write_all_at(&value.to_ne_bytes(), at).ok().map(|()| (at, before))
        };
        let changed: Vec<_> = words.iter().filter_map(change).collect();
        let result = read();
        changed.iter().rev().for_each(|(at, before)| self.memory.write_all_at(before, *at).unwrap());
        result
    }

    /// Calls `read` while its objects are [damaged](changed_words).
    pub fn with_damage<T>(&self, damage: &[u8], read: impl FnOnce() -> T) -> T {
        self.with_words(&changed_words(damage, &self.objects, OBJECT_WORDS), read)
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
