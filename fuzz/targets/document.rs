#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| dcs_gitops::fuzzing::document(input));
