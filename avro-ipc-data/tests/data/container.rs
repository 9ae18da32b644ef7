//! Reading whole files and splits of them.

use std::io::{Cursor, Read};

use avro_ipc::Bytes;
use avro_ipc::dynamic::{Sampler, Value};
use avro_ipc_data::ErrorKind;
use avro_ipc_data::container::{Codec, Reader, WriteOptions, Writer};

use crate::{assert_says, block_ends, codecs, file_of, read, schema, words};

#[test]
fn every_codec_round_trips_values_and_metadata() {
    let schema = schema(
        "{'type':'record','name':'R','fields':[{'name':'id','type':'long'},
          {'name':'tags','type':{'type':'map','values':['null','bytes','R']}}]}",
    );
    let mut sampler = Sampler::new(1).with_edge_cases();
    let values: Vec<_> = (0..300).map(|_| sampler.sample(&schema).unwrap()).collect();
    for codec in codecs() {
        let options = WriteOptions::new().codec(codec).block_bytes(2000).metadata("by", [0, 255]);
        let mut writer = options.dynamic(Vec::new(), &schema).unwrap();
        values.iter().for_each(|value| writer.write(value).unwrap());
        let file = writer.finish().unwrap();

        let reader = Reader::new(&file[..]).unwrap();
        assert_eq!((reader.schema(), reader.codec()), (&schema, codec));
        assert_eq!(
            (reader.metadata().len(), reader.metadata().get("by")),
            (1, Some(&vec![0, 255]))
        );
        assert_eq!(reader.values().map(Result::unwrap).collect::<Vec<_>>(), values);
        assert_eq!(Reader::new(&file[..]).unwrap().count_records().unwrap(), 300);
    }
}

#[test]
fn large_bytes_keep_their_place_among_small_ones() {
    let blobs = [3, 20_000, 0, 200_000, 5].map(|len| Bytes::from(vec![len as u8; len]));
    for codec in codecs() {
        let mut writer = WriteOptions::new().codec(codec).typed(Vec::new()).unwrap();
        blobs.iter().for_each(|blob| writer.write(blob).unwrap());
        let file = writer.finish().unwrap();
        let read = Reader::new(&file[..]).unwrap().records::<Bytes>();
        assert_eq!(read.map(Result::unwrap).collect::<Vec<_>>(), blobs);
    }
}

#[test]
fn records_are_resolved_to_the_readers_schema() {
    let old = schema("{'type':'record','name':'R','fields':[{'name':'a','type':['null','int']}]}");
    let new = schema(
        "{'type':'record','name':'R','fields':[{'name':'b','type':'string','default':'none'},
          {'name':'renamed','type':'double','aliases':['a']}]}",
    );
    let mut writer = Writer::dynamic(Vec::new(), &old).unwrap();
    for a in [Value::Int(1), Value::Null, Value::Int(2)] {
        writer.write(&Value::object([("a", a)])).unwrap();
    }
    let file = writer.finish().unwrap();

    let mut values = Reader::new(&file[..]).unwrap().values_as(&new);
    assert_eq!(values.next().unwrap().unwrap().to_string(), r#"{"b":"none","renamed":1.0}"#);
    let error = values.next().unwrap().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Incompatible);
    assert_says(&error, "record 2 of the block at byte");
    assert_says(&error, "renamed: the writer's null cannot be read as double");
    assert!(values.next().is_none());
}

#[test]
fn files_without_records_or_with_empty_ones_are_read() {
    let (records, error) = read(&file_of(&[], Codec::Null));
    assert!(records.is_empty() && error.is_none());

    let mut writer = Writer::new(Vec::new()).unwrap();
    (0..250_000).for_each(|_| writer.write(&()).unwrap());
    let file = writer.finish().unwrap();
    assert_eq!(
        Reader::new(&file[..]).unwrap().records::<()>().map(Result::unwrap).count(),
        250_000
    );
}

#[test]
fn a_stream_that_trickles_and_is_interrupted_gives_the_same_records() {
    struct Trickle<'a>(&'a [u8], bool);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.1 = !self.1;
            if self.1 {
                Err(std::io::ErrorKind::Interrupted.into())
            } else {
                self.0.read(&mut buffer[..1])
            }
        }
    }
    let file = file_of(&words(25), Codec::Null);
    let records = Reader::new(Trickle(&file, false)).unwrap().records::<String>();
    assert_eq!(records.map(Result::unwrap).collect::<Vec<_>>(), words(25));
}

fn read_in_splits(file: &[u8], cuts: &[u64]) -> Vec<String> {
    let split = |range: &[u64]| Reader::new(Cursor::new(file)).unwrap().split(range[0]..range[1]);
    cuts.windows(2).flat_map(|range| split(range).unwrap().records()).map(Result::unwrap).collect()
}

#[test]
fn splits_give_each_record_once_wherever_they_are_cut() {
    let file = file_of(&words(35), Codec::Null);
    let len = file.len() as u64;
    for cut in 0..=len + 1 {
        assert_eq!(read_in_splits(&file, &[0, cut, u64::MAX]), words(35), "cut at {cut}");
    }
    assert_eq!(read_in_splits(&file, &Vec::from_iter(0..=len)), words(35));
}

#[test]
fn a_split_finds_a_marker_that_is_far_from_its_start() {
    let long = ["a", "b", "c"].map(|letter| letter.repeat(40_000));
    let file = file_of(&long, Codec::Null);
    let marker = block_ends(&file)[1] as u64 - 16;
    for distance in (16 * 1024 - 20..16 * 1024 + 20).chain([39_000]) {
        assert_eq!(read_in_splits(&file, &[0, marker - distance, file.len() as u64]), long);
    }
}
