#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| monitor_host::fuzzing::kernel_text(bytes));
