#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(snapshot) = monitor_formats::v8::Snapshot::read(bytes) {
        std::hint::black_box(snapshot.holder_since(snapshot.newest_id() / 2));
    }
});
