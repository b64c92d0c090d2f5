#![no_main]

libfuzzer_sys::fuzz_target!(|name: &str| monitor_source::fuzzing::function_name(name));
