#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| monitor_source::fuzzing::source_file(bytes));
