//! Writing and appending: nothing is lost, and no failure goes unreported.

use std::io::Cursor;
use std::panic::catch_unwind;

use avro_ipc::dynamic::Value;
use avro_ipc_data::ErrorKind;
use avro_ipc_data::container::{Codec, Reader, WriteOptions, Writer};

use crate::{assert_says, block_ends, codecs, file_of, read, schema, words};

/// An output that is full after the header and a few records.
fn small_disk() -> Cursor<[u8; 100]> {
    Cursor::new([0; 100])
}

#[test]
fn dropping_a_writer_writes_what_it_holds() {
    let mut file = Vec::new();
    Writer::new(&mut file).unwrap().write(&"kept".to_owned()).unwrap();
    assert_eq!(read(&file).0, ["kept"]);
}

#[test]
fn a_write_error_is_reported_by_every_later_call() {
    let mut writer = WriteOptions::new().block_bytes(1).typed(small_disk()).unwrap();
    let error = writer.write(&"x".repeat(200)).unwrap_err();
    assert_eq!(error.io().unwrap().kind(), std::io::ErrorKind::WriteZero);
    assert_says(writer.write(&String::new()).unwrap_err(), "an earlier write failed");
    assert_says(writer.flush().unwrap_err(), "an earlier write failed");
    assert_eq!(writer.finish().unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn a_failure_at_the_end_is_an_error_from_finish_and_a_panic_from_drop() {
    let full = || {
        let mut writer = Writer::new(small_disk()).unwrap();
        writer.write(&"x".repeat(200)).unwrap();
        writer
    };
    assert_eq!(full().finish().unwrap_err().kind(), ErrorKind::Io);
    let panic = catch_unwind(|| drop(full())).unwrap_err();
    assert_says(panic.downcast::<String>().unwrap(), "lost records");
}

#[test]
fn a_record_that_does_not_fit_leaves_no_trace() {
    let schema = schema("{'type':'array','items':'int'}");
    let good = Value::Array(vec![Value::Int(1)]);
    let bad = Value::Array(vec![Value::Int(2), Value::Null]);
    let mut writer = Writer::dynamic(Vec::new(), &schema).unwrap();
    for _ in 0..300 {
        writer.write(&good).unwrap();
        assert_eq!(writer.write(&bad).unwrap_err().kind(), ErrorKind::Invalid);
    }
    let file = writer.finish().unwrap();
    let values: Vec<_> = Reader::new(&file[..]).unwrap().values().map(Result::unwrap).collect();
    assert_eq!(values, vec![good; 300]);
}

#[test]
fn wrong_options_are_refused_before_anything_is_written() {
    for (options, cause) in [
        (WriteOptions::new().metadata("avro.codec", "x"), "is reserved"),
        (WriteOptions::new().codec(Codec::Deflate).level(10), "has the levels 0..=9"),
    ] {
        let mut file = Vec::new();
        assert_says(options.typed::<_, i32>(&mut file).unwrap_err(), cause);
        assert!(file.is_empty());
    }
    for codec in Codec::ALL {
        let writer = WriteOptions::new().codec(codec).typed::<_, i32>(Vec::new());
        let expected = (!codec.is_available()).then_some(ErrorKind::UnsupportedCodec);
        assert_eq!(writer.err().map(|error| error.kind()), expected);
    }
}

#[test]
fn appending_continues_with_the_files_codec() {
    for (codec, before) in codecs().flat_map(|codec| [(codec, 0), (codec, 25)]) {
        let mut writer = Writer::append(Cursor::new(file_of(&words(before), codec))).unwrap();
        words(30)[before..].iter().for_each(|word| writer.write(word).unwrap());
        let (records, error) = read(writer.finish().unwrap().get_ref());
        assert_eq!((records, error.is_none()), (words(30), true));
    }
}

#[test]
fn appending_refuses_another_schema() {
    let time = |unit| schema(&format!("{{'type':'long','logicalType':'timestamp-{unit}'}}"));
    let original = Writer::dynamic(Vec::new(), &time("millis")).unwrap().finish().unwrap();
    let mut file = Cursor::new(original.clone());
    for other in [schema("'int'"), schema("'string'"), time("micros")] {
        let error = Writer::append_dynamic(&mut file, &other).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Incompatible);
    }
    Writer::append_dynamic(&mut file, &time("millis")).unwrap().finish().unwrap();
    assert_eq!(file.into_inner(), original);
}

#[test]
fn appending_refuses_damage_and_leaves_the_file_as_it_was() {
    let whole = file_of(&words(30), Codec::Null);
    let ends = block_ends(&whole);
    let changed = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    for (damaged, offset) in [
        (whole[..whole.len() - 1].to_vec(), ends[2]),
        ([&whole[..], b"\0"].concat(), ends[3]),
        (changed(ends[2] + 3), ends[2]),
        (changed(ends[1] - 1), ends[0]),
    ] {
        let mut file = Cursor::new(damaged.clone());
        let error = Writer::<_, String>::append(&mut file).unwrap_err();
        assert_eq!((error.kind(), error.offset()), (ErrorKind::Malformed, Some(offset as u64)));
        assert_eq!(file.into_inner(), damaged);
    }
}
