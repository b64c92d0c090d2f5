//! A small profile in each format.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

pub(crate) const CPUPROFILE: &str = r#"{"nodes": [
 {"id":4,"callFrame":{"functionName":"año","scriptId":"7","url":"file:///srv/my%20shop/a.js","lineNumber":9,"columnNumber":4},
  "hitCount":99,"positionTicks":[{"line":11,"ticks":6},{"line":12,"ticks":2}]},
 {"id":1,"callFrame":{"functionName":"(root)","scriptId":"0","url":"","lineNumber":-1,"columnNumber":-1},"children":[2,3]},
 {"id":2,"callFrame":{"functionName":"(idle)","scriptId":"0","url":"","lineNumber":-1,"columnNumber":-1}},
 {"id":3,"callFrame":{"functionName":"","scriptId":"7","url":"node:main","lineNumber":0,"columnNumber":0},"children":[4]}
], "startTime": 1000000, "endTime": 3000000, "samples": [2,2,3,4,4,4,4]}
"#;

pub(crate) const HEAPPROFILE: &str = r#"{"head": {"callFrame": {"functionName":"(root)"}, "selfSize": 0, "children": [
 {"children": [{"callFrame": {"functionName":"keep","url":"/a.js","lineNumber":4}, "selfSize": 4096, "children": []}],
  "callFrame": {"functionName":"tick","url":"/a.js","lineNumber":1}, "selfSize": 64}
]}, "samples": [{"size":64}, {"size":2048}, {"size":2048}]}
"#;

pub(crate) const SPEEDSCOPE: &str = r#"{"shared": {"frames": [{"name":"main","file":"a.py","line":1}, {"name":"work"}]},
 "profiles": [{"type":"evented","unit":"milliseconds","startValue":0,"endValue":10,"events": [
  {"type":"O","at":0,"frame":0}, {"type":"O","at":1,"frame":1}, {"type":"C","at":8,"frame":1}, {"type":"C","at":10,"frame":0}
]}]}
"#;

pub(crate) const FOLDED: &str = "<module> (app.py:25);año (app.py:8) 421\n<module> (app.py:26) 1\n";

pub(crate) const MACOS_SAMPLE: &str = "Analysis of sampling shop (pid 7) every 1 millisecond
Call graph:
    90 Thread_1   DispatchQueue_1: com.apple.main-thread  (serial)
    + 90 main  (in shop) + 41  [0x1000a]  main.c:12
    +   60 shop::total::h0123456789abcdef  (in shop) + 0,19,...  [0x1000b,0x1000c,...]  cart.rs:7
    +   ! 5 ???  (in libz.dylib)  load address 0x10000 + 0x1f  [0x1001f]
    +   20 -[Cart add:]  (in shop) + 4  [0x1000d]
    90 Thread_2
      90 poll  (in libsystem_kernel.dylib) + 10  [0x7fff0]

Total number in stack (recursive counted multiple, when >=5):
        90       poll  (in libsystem_kernel.dylib) + 0  [0x7fff0]
";

pub(crate) const ACTUATOR: &str = r#"{"threads": [
 {"threadName":"pay","threadId":7,"threadState":"BLOCKED","lockName":"bank.Till@1f","lockOwnerId":8,
  "stackTrace":[{"className":"bank.Till","methodName":"pay","fileName":"Till.java","lineNumber":9}]},
 {"threadName":"audit","threadId":8,"threadState":"RUNNABLE","lockName":null,"lockOwnerId":-1,
  "stackTrace":[{"className":"bank.Till","methodName":"count","fileName":"Till.java","lineNumber":21}]}
]}
"#;

pub(crate) const ACTUATOR_TEXT: &str = r#"Full thread dump OpenJDK 64-Bit Server VM (21.0.2+13 mixed mode):

"pay" - Thread t@7
   java.lang.Thread.State: BLOCKED
	at app//bank.Till.pay(Till.java:9)
	- waiting to lock <1f> (a bank.Till) owned by "audit" t@8

"audit" - Thread t@8
   java.lang.Thread.State: RUNNABLE
	at app//bank.Till.count(Till.java:21)
	- locked <1f> (a bank.Till)
"#;

pub(crate) const GO_PANIC: &str = include_str!("../recorded/go-panic.txt");
pub(crate) const PERF_SRCLINE: &str = include_str!("../recorded/perf-srcline.txt");
pub(crate) const PERF_FLAT: &str = include_str!("../recorded/perf-flat.txt");
pub(crate) const GO_DEBUG1: &str = include_str!("../recorded/go-debug1.txt");
pub(crate) const GO_DEBUG2: &str = include_str!("../recorded/go-debug2.txt");
pub(crate) const GO_PPROF: &[u8] = include_bytes!("../recorded/go-goroutines.pb.gz");
pub(crate) const JDK17: &str = include_str!("../recorded/jdk17-jcmd.txt");
pub(crate) const STORED_V1: &[u8] = include_bytes!("../recorded/stored-v1.pb.gz");

pub(crate) const TEXTS: [(&str, &str); 22] = [
    ("cpuprofile", CPUPROFILE),
    ("heapprofile", HEAPPROFILE),
    ("speedscope", SPEEDSCOPE),
    ("folded", FOLDED),
    ("macos-sample", MACOS_SAMPLE),
    ("perf-script", PERF_SRCLINE),
    ("perf-script", PERF_FLAT),
    ("goroutine-dump", GO_DEBUG1),
    ("goroutine-dump", GO_DEBUG2),
    ("jvm-thread-dump", JDK17),
    ("jvm-thread-dump", include_str!("../recorded/jdk21-file.txt")),
    ("jvm-thread-dump", include_str!("../recorded/jdk25-file.txt")),
    ("jvm-thread-dump", include_str!("../recorded/jdk25-file.json")),
    ("jvm-thread-dump", ACTUATOR),
    ("jvm-thread-dump", ACTUATOR_TEXT),
    ("goroutine-dump", GO_PANIC),
    ("go-text-profile", include_str!("../recorded/go-heap.txt")),
    ("gdb-backtrace", include_str!("../recorded/gdb-crossed.txt")),
    ("py-spy-dump", include_str!("../recorded/py-spy-dump.txt")),
    ("austin", include_str!("../recorded/austin.txt")),
    ("firefox", include_str!("../../../fuzz/seeds/firefox/small")),
    ("trace-events", include_str!("../../../fuzz/seeds/trace_events/samples")),
];

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn gunzip(packed: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(packed).read_to_end(&mut bytes).unwrap();
    bytes
}
