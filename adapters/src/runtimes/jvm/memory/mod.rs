//! Java frames in perf samples, from HotSpot's memory. It needs no attaching, and waits for no safepoint.

mod code;
mod layout;
mod method;
mod numbers;

use std::rc::Rc;

use monitor_model::{Chunk, Frame, Limitation};
use monitor_sampler::{FrameReader, Made, RawFrame, ReadFrame};

use self::code::{Blob, Code, Sort};
use self::layout::Layout;
use self::method::Method;
use super::options;
use super::own_threads::{COLLECTOR, label};
use crate::runtimes::reading::{Cache, Image, Live, sampled, unknown_layout};
use crate::runtimes::{Opened, Request};

pub(crate) const LIBRARY: &str = "libjvm.so";
/// The register in which the interpreter keeps its place in the bytecode.
const BYTECODE_REGISTER: usize = if cfg!(target_arch = "x86_64") { 13 } else { 22 };
const APPROXIMATE: &str = "without -XX:+DebugNonSafepoints, compiled Java has lines only at calls and safepoints, so \
    the time of a method that was inlined can go to its caller or its neighbour";

pub(super) fn open<'a>(request: &'a Request<'a>, made: Option<Made>) -> Opened<'a> {
    let reader = Reader::of(Live::of(request.process, LIBRARY)?)?;
    let version = reader.vm.version();
    let is_described = options::options(request.process).iter().any(|it| it == "-XX:+DebugNonSafepoints");
    sampled::open(request, made, (reader, version), move |mut chunk: Chunk| {
        if let Some(profile) = chunk.profile.as_mut().filter(|_| made.is_none()) {
            // Its own threads also do what monitor asks of it.
            let ours = request.permit.spent(request.process.pid()).as_nanos() as f64;
            let is_collector =
                |stack| profile.frames_of(stack).any(|it| &*profile.frame(it).function == COLLECTOR);
            *profile =
                profile.reweighted(
                    |stack, weight| if is_collector(stack) { (weight - ours).max(0.0) } else { weight },
                );
            chunk.may_hide_calls = !is_described;
            chunk.notes.extend((!is_described).then(|| APPROXIMATE.into()));
        }
        chunk
    })
}

/// A JVM's memory, with its layout.
struct Vm {
    image: Rc<dyn Image>,
    layout: Layout,
    /// The JDK's version, such as 21.
    feature: u64,
}

impl Vm {
    fn pointer(&self, object: u64, field: &str) -> Option<u64> {
        self.layout.pointer(&*self.image, object, field)
    }

    fn number(&self, object: u64, field: &str) -> Option<u64> {
        self.layout.number(&*self.image, object, field)
    }

    fn version(&self) -> String {
        format!("JVM {}", self.feature)
    }
}

pub(crate) struct Reader {
    vm: Vm,
    code: Code,
    methods: Cache<u64, Rc<Method>>,
}

impl Reader {
    pub(crate) fn of(image: Rc<dyn Image>) -> Result<Self, Limitation> {
        let layout = Layout::of(&*image).ok_or_else(|| unknown_layout("JVM"))?;
        // Java 8's HotSpot calls itself 25. It alone has a single heap of code.
        let feature = layout.place("CodeCache::_heap").map(|_| 8);
        let feature = feature.or_else(|| layout.number(&*image, 0, "Abstract_VM_Version::_vm_major_version"));
        let vm = Vm { image, layout, feature: feature.ok_or_else(|| unknown_layout("JVM"))? };
        let code = Code::of(&vm).ok_or_else(|| unknown_layout(&vm.version()))?;
        Ok(Self { vm, code, methods: Cache::default() })
    }

    fn method(&mut self, address: u64) -> Option<Rc<Method>> {
        self.methods.get_or_read(address, || Method::read(&self.vm, address).map(Rc::new))
    }

    /// Below the frame pointer lie the caller's stack pointer, the method, and further down the place in its bytecode.
    fn interpreted(&mut self, frame: &RawFrame<'_>) -> Option<ReadFrame> {
        let fp = frame.at[2];
        let below = |words: u64| frame.slot(fp.checked_sub(8 * words)?);
        let method = self.method(below(3)?)?;
        let running = frame.registers.get(BYTECODE_REGISTER).copied().filter(|_| frame.is_innermost);
        let place =
            running.into_iter().chain((4..12).filter_map(below)).find(|it| method.bytecode.contains(it));
        let caller = || Some([frame.slot(fp.checked_add(8)?)?, below(1)?, frame.slot(fp)?]);
        Some(ReadFrame {
            frames: vec![method.frame_at(place.map(|it| it - method.bytecode.start))],
            caller: caller(),
        })
    }

    /// Compiled code keeps no frame pointer. One that was running may not have made its frame yet, or have left it.
    fn caller(&self, blob: Blob, frame: &RawFrame<'_>) -> Option<[u64; 3]> {
        let [_, sp, fp] = frame.at;
        let above = |bytes: u64| {
            let top = sp.checked_add(bytes).filter(|_| bytes > 0)?;
            let fp = if bytes > 8 { frame.slot(top - 16)? } else { fp };
            Some([frame.slot(top - 8).filter(|pc| self.code.holds(*pc))?, top, fp])
        };
        let has_no_frame = frame.is_innermost && !self.code.has_frame(&self.vm, blob, frame.at[0]);
        let early = has_no_frame.then(|| above(8).or_else(|| above(16))).flatten();
        early
            .or_else(|| above(blob.frame_bytes))
            .or_else(|| frame.is_innermost.then(|| above(8).or_else(|| above(16)))?)
    }
}

impl FrameReader for Reader {
    fn read(&mut self, frame: &RawFrame<'_>) -> Option<ReadFrame> {
        let blob = self.code.blob_at(&self.vm, frame.at[0])?;
        let frames: Vec<Frame> = match blob.sort {
            Sort::Interpreter => return self.interpreted(frame),
            Sort::Stub => Vec::new(),
            Sort::Method => {
                let methods = self.code.methods_at(&self.vm, blob, frame.at[0])?;
                methods
                    .into_iter()
                    .map(|(method, index)| Some(self.method(method)?.frame_at(index)))
                    .collect::<Option<_>>()?
            }
        };
        Some(ReadFrame { frames, caller: self.caller(blob, frame) })
    }

    fn label(&self, thread: &str) -> Option<&'static str> {
        label(thread)
    }
}
