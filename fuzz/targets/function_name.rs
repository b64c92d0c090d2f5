#![no_main]

libfuzzer_sys::fuzz_target!(|name: &str| monitor_codebase::fuzzing::function_name(name));
