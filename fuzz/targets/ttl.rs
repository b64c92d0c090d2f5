#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| monitor_fuzz::evidence::ttl(&String::from_utf8_lossy(bytes)));
