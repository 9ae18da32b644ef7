//! Any text as Avro IDL. Without an include directory, no import reaches a file.

#![no_main]

use avro_ipc::schema::Loader;

libfuzzer_sys::fuzz_target!(|text: &str| {
    avro_ipc_fuzz::check_parsed(Loader::new().parse_idl(text));
});
