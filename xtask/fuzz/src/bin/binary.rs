//! libFuzzer's entry to [`varloc_fuzz::binary`].

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| varloc_fuzz::binary(data));
