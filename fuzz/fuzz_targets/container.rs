//! Any bytes as a container file: read whole, read in two splits, and appended to.

#![no_main]

use std::io::Cursor;

use avro_ipc::codec::DecodeLimits;
use avro_ipc_data::container::{Limits, Reader, Writer};

fn limits() -> Limits {
    let record = DecodeLimits { max_empty_items: 100, ..Default::default() };
    Limits { max_block_bytes: 1 << 16, max_header_bytes: 1 << 16, record }
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let open = || Reader::with_limits(Cursor::new(file), limits());
    let Ok(reader) = open() else { return };
    let schema = reader.schema().clone();

    let middle = file.len() as u64 * 3 / 4;
    for range in [0..middle, middle..u64::MAX] {
        open().unwrap().split(range).expect("memory can seek").values().for_each(drop);
    }

    match reader.values().try_fold(0, |count, record| record.map(|_| count + 1)) {
        Ok(count) => {
            assert_eq!(open().unwrap().count_records().expect("the file was just read"), count);
            let writer = Writer::append_dynamic(Cursor::new(file.to_vec()), &schema);
            let appended = writer.expect("a whole file can be continued").finish().unwrap();
            assert_eq!(appended.get_ref(), file);
        }
        Err(error) => assert!(error.offset().is_some_and(|offset| offset <= file.len() as u64)),
    }
});
