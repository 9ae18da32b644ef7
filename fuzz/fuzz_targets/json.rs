//! Any text, as JSON and as the JSON of a schema or protocol.

#![no_main]

use avro_ipc::schema::{Json, Loader};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(value) = Json::parse(text) {
        let printed = value.to_string();
        assert_eq!(Json::parse(&printed).expect("printed JSON parses").to_string(), printed);
    }
    avro_ipc_fuzz::check_parsed(Loader::new().parse_json(text));
});
