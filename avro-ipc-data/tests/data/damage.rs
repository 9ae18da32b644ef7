//! Files that are truncated, corrupt, or built to exhaust the reader.

use avro_ipc::codec::Encoder;
use avro_ipc_data::ErrorKind;
use avro_ipc_data::container::{Codec, Limits, Reader, WriteOptions, Writer};

use crate::{assert_says, block_ends, codecs, file_of, read, words};

#[test]
fn a_truncated_file_gives_its_whole_blocks_and_then_the_offset() {
    for codec in codecs() {
        let file = file_of(&words(30), codec);
        let ends = block_ends(&file);
        for len in 0..=file.len() {
            let whole = ends.iter().filter(|&&end| end <= len).count();
            let (records, error) = read(&file[..len]);
            assert_eq!(records, words(whole.saturating_sub(1) * 10));
            let damage = whole.checked_sub(1).map_or(0, |last| ends[last] as u64);
            let expected = (!ends.contains(&len)).then_some((ErrorKind::Malformed, Some(damage)));
            assert_eq!(error.map(|error| (error.kind(), error.offset())), expected);
        }
    }
}

#[test]
fn a_changed_byte_never_touches_the_records_before_its_block() {
    for codec in codecs() {
        let has_checksum = !matches!(codec, Codec::Null | Codec::Deflate);
        let file = file_of(&words(30), codec);
        let ends = block_ends(&file);
        for at in ends[1]..ends[2] {
            let mut damaged = file.clone();
            damaged[at] ^= 0x42;
            match read(&damaged) {
                (records, Some(error)) => {
                    assert_eq!(records[..10], words(10));
                    assert_eq!(error.offset(), Some(ends[1] as u64), "{error}");
                }
                (records, None) if has_checksum => assert_eq!(records, words(30)),
                (records, None) => assert!(records.len() == 30 && at < ends[2] - 16),
            }
        }
    }
}

#[test]
fn other_files_are_named_as_such() {
    for (file, cause) in [
        (&b""[..], "not an Avro container file: it is empty"),
        (b"{\"type\"", "it starts with `{\"ty`"),
        (b"Obj\x01\x00", "it has no schema"),
        (b"Obj\x01\x02\x16avro.schema\x02?\x00", "its schema is invalid"),
        (b"Obj\x01\x02\x14avro.codec\x06lzo", "the codec `lzo` is none of null, deflate"),
        (b"Obj\x01\x02\xfe\xff\xff\xff\x0f", "Limits::max_header_bytes"),
    ] {
        assert_says(Reader::new(file).unwrap_err(), cause);
    }
}

#[test]
fn huge_counts_and_sizes_are_refused_at_once() {
    let with_block = |header: Vec<u8>, count: i64, size: i64, data: &[u8]| {
        let mut out = Encoder::new();
        out.raw(&header);
        out.long(count);
        out.long(size);
        out.raw(data);
        out.raw(&header[header.len() - 16..]);
        let file = out.into_vec();
        Reader::new(&file[..]).unwrap().values().find_map(Result::err).unwrap()
    };
    let strings = || file_of(&[], Codec::Null);
    assert_says(with_block(strings(), 1, 1 << 40, b""), "Limits::max_block_bytes");
    assert_says(with_block(strings(), 1 << 40, 1, b"\0"), "1 bytes cannot be");
    assert_says(with_block(strings(), -1, 1, b"\0"), "a count or size is -1");
    assert_says(with_block(strings(), 1, 2, b"\0\0"), "1 bytes follow its last record");
    let nulls = Writer::<_, ()>::new(Vec::new()).unwrap().finish().unwrap();
    assert_says(with_block(nulls, i64::MAX, 0, b""), "max_empty_items");
}

#[test]
fn a_block_may_expand_to_the_limit_and_no_further() {
    for codec in codecs() {
        let mut writer = WriteOptions::new().codec(codec).typed(Vec::new()).unwrap();
        writer.write(&" ".repeat(99_997)).unwrap();
        let file = writer.finish().unwrap();
        let count = |max_block_bytes| {
            let limits = Limits { max_block_bytes, ..Limits::default() };
            Reader::with_limits(&file[..], limits).unwrap().count_records()
        };
        assert_eq!(count(100_000).unwrap(), 1);
        assert_eq!(count(99_999).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn an_error_has_its_cause_as_its_source() {
    use std::error::Error;

    let missing = avro_ipc_data::container::Reader::open("no/such/file.avro").unwrap_err();
    let cause: &std::io::Error = missing.source().unwrap().downcast_ref().unwrap();
    assert_eq!(cause.kind(), std::io::ErrorKind::NotFound);

    let misfit = avro_ipc_data::message::Serializer::confluent(1).serialize(&u64::MAX).unwrap_err();
    let cause: &avro_ipc::DataError = misfit.source().unwrap().downcast_ref().unwrap();
    assert!(cause.reason().contains("out of range"), "{cause}");
}
