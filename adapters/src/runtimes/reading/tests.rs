//! Each reader on the image of a real process, whole and then damaged.

use std::cell::RefCell;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use monitor_host::Process;
use monitor_model::Window;
use monitor_sampler::{FrameReader, RawFrame, ReadFrame};
use monitor_test_support::{damages, installed};

use super::Live;
use super::recorded::{Recorded, Recording, Sample, frames};
use crate::runtimes::{jvm, node, php, python, ruby};

const SAMPLED_FRAMES: usize = 24;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Keeper(Rc<RefCell<Vec<Sample>>>);

impl FrameReader for Keeper {
    fn read(&mut self, frame: &RawFrame<'_>) -> Option<ReadFrame> {
        let RawFrame { at, is_innermost, is_generated, registers, stack: (stack, start) } = *frame;
        let stack = (stack[..stack.len().min(4096)].to_vec(), start);
        self.0.borrow_mut().push(Sample {
            at,
            is_innermost,
            is_generated,
            registers: registers.into(),
            stack,
        });
        None
    }
}

/// The image of a busy program, once it shows the function `mix` at a line.
fn record(runtime: &str, library: &'static str, command: &[&str]) -> Recording {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/programs/hot-mix");
    let mut child = Command::new(command[0])
        .args(&command[1..])
        .current_dir(folder)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let (running, patience) = (Running(child), Window::of(Duration::from_secs(60)));
    let process = Process::open(running.0.id()).unwrap();
    while patience.wait(Duration::from_millis(20)) {
        let kept = Rc::default();
        if ["node", "jvm"].contains(&runtime) {
            let mut sampler =
                monitor_sampler::open_reading(&process, None, Box::new(Keeper(Rc::clone(&kept))), &patience)
                    .unwrap();
            sampler.sample(&Window::of(Duration::from_millis(100))).unwrap();
        }
        let samples: Vec<Sample> = kept.take().into_iter().take(SAMPLED_FRAMES).collect();
        let image = Rc::new(Recorded {
            recording: RefCell::default(),
            source: Some(Live::of(&process, library).unwrap()),
        });
        if names_mix(&frames(runtime, image.clone(), &samples).unwrap_or_default()) {
            let mut recording = image.recording.take();
            recording.samples = samples;
            return recording;
        }
    }
    panic!("{runtime}'s reader never found the busy function")
}

fn names_mix(frames: &[monitor_model::Frame]) -> bool {
    frames.iter().any(|frame| frame.function.ends_with("mix") && frame.line.is_some())
}

/// `scripts/fuzz` has the image saved in the folder that `MONITOR_IMAGES` names.
fn survives_damage(runtime: &str, library: &'static str, command: &[&str]) {
    if !installed(&command[..1]) {
        return;
    }
    let recording = record(runtime, library, command);
    assert!(names_mix(&recording.frames_after(runtime, &[])));
    if let Some(folder) = std::env::var_os("MONITOR_IMAGES") {
        std::fs::write(Path::new(&folder).join(runtime), serde_json::to_vec(&recording).unwrap()).unwrap();
    }
    let spoilt = damages().filter(|damage| !names_mix(&recording.frames_after(runtime, damage)));
    assert!(spoilt.count() > 0, "no damage reached what is read");
}

#[test]
fn node_ends_on_damaged_memory() {
    survives_damage("node", node::memory::LIBRARY, &["node", "hot.js"]);
}

#[test]
fn hotspot_ends_on_damaged_memory() {
    survives_damage("jvm", jvm::memory::LIBRARY, &["java", "Hot.java"]);
}

#[test]
fn ruby_ends_on_damaged_memory() {
    survives_damage("ruby", ruby::LIBRARY, &["ruby", "hot.rb"]);
}

#[test]
fn php_ends_on_damaged_memory() {
    survives_damage("php", php::LIBRARY, &["php", "hot.php"]);
}

#[test]
fn free_threaded_python_ends_on_damaged_memory() {
    survives_damage("python", python::LIBRARY, &["python-free-threaded", "hot.py"]);
}
