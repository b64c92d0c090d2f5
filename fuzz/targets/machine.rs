#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| monitor_fuzz::host::machine(text));
