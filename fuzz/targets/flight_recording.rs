#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(std::hint::black_box(monitor_formats::decode_old_objects(
    bytes
))));
