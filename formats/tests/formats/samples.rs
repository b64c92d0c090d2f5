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

pub(crate) const PERF_SRCLINE: &str = include_str!("../recorded/perf-srcline.txt");
pub(crate) const PERF_FLAT: &str = include_str!("../recorded/perf-flat.txt");
pub(crate) const GO_DEBUG1: &str = include_str!("../recorded/go-debug1.txt");
pub(crate) const GO_DEBUG2: &str = include_str!("../recorded/go-debug2.txt");
pub(crate) const GO_PPROF: &[u8] = include_bytes!("../recorded/go-goroutines.pb.gz");
pub(crate) const JDK17: &str = include_str!("../recorded/jdk17-jcmd.txt");
pub(crate) const STORED_V1: &[u8] = include_bytes!("../recorded/stored-v1.pb.gz");

pub(crate) const TEXTS: [(&str, &str); 10] = [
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
