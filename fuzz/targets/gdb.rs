#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> libfuzzer_sys::Corpus {
    monitor_fuzz::profile::check(bytes, &["gdb-backtrace"])
});
