//! Container files and the single-object encoding: Java reads what we write, and the reverse.

use std::fs::{File, OpenOptions};
use std::path::Path;

use avro_ipc::Avro;
use avro_ipc_data::container::{Codec, Reader, WriteOptions, Writer};
use avro_ipc_data::message::{Deserializer, Serializer};
use interop_tests::{Peer, Runtime};
use serde_json::{Value, json};

use crate::probe::{self, Sample};

const CODECS: [&str; 6] = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"];
/// Enough for several blocks on either side.
const RECORDS: i32 = 300;
const BLOCK_BYTES: usize = 4096;

/// Distinct records, beside their JSON encoding.
fn records() -> (Vec<Sample>, Vec<Value>) {
    let numbered = |(small, (sample, mut json)): (i32, (Sample, Value))| {
        json["small"] = json!(small);
        (Sample { small, ..sample }, json)
    };
    (0..RECORDS).zip(probe::samples().into_iter().cycle()).map(numbered).unzip()
}

fn read_records(file: &Path) -> Vec<Sample> {
    Reader::open(file).unwrap().records().map(Result::unwrap).collect()
}

#[test]
fn java_reads_and_appends_to_our_files() {
    let mut java = Peer::start(Runtime::Java);
    let directory = tempfile::tempdir().unwrap();
    let (samples, json) = records();
    for codec in CODECS {
        let file = directory.path().join(codec);
        let options = WriteOptions::new().codec(codec.parse().unwrap()).block_bytes(BLOCK_BYTES);
        let options = options.metadata("origin", "rust");
        let mut writer = options.typed(File::create(&file).unwrap()).unwrap();
        samples.iter().for_each(|sample| writer.write(sample).unwrap());
        writer.finish().unwrap();

        let read = java.ask("read_file", json!({"file": file}));
        assert_eq!(read["metadata"]["avro.codec"], codec);
        assert_eq!(read["metadata"]["origin"], "rust");
        assert!(read["values"] == json!(json), "Java read other records with {codec}");

        let schema = Sample::schema().to_string();
        java.ask("write_file", json!({"file": file, "schema": schema, "values": json}));
        assert!(read_records(&file) == [&samples[..], &samples].concat(), "{codec}");
    }
}

#[test]
fn we_read_and_append_to_javas_files() {
    let mut java = Peer::start(Runtime::Java);
    let directory = tempfile::tempdir().unwrap();
    let (samples, json) = records();
    for codec in CODECS {
        let file = directory.path().join(codec);
        let arguments = json!({
            "file": file, "schema": Sample::schema().to_string(), "codec": codec,
            "metadata": {"origin": "java"}, "values": json,
        });
        java.ask("write_file", arguments);

        let reader = Reader::open(&file).unwrap();
        assert_eq!(reader.codec(), codec.parse::<Codec>().unwrap());
        assert_eq!(reader.metadata().get("origin").unwrap(), b"java");
        assert!(read_records(&file) == samples, "we read other records with {codec}");

        let opened = OpenOptions::new().read(true).write(true).open(&file).unwrap();
        let mut writer = Writer::append(opened).unwrap();
        samples.iter().for_each(|sample| writer.write(sample).unwrap());
        writer.finish().unwrap();
        let read = java.ask("read_file", json!({"file": file}));
        assert!(read["values"] == json!([&json[..], &json].concat()), "{codec}");
    }
}

#[test]
fn single_objects_are_the_same_bytes_as_javas() {
    let mut java = Peer::start(Runtime::Java);
    let schema = Sample::schema().to_string();
    for (sample, json) in probe::samples() {
        let ours = hex::encode(Serializer::single_object().serialize(&sample).unwrap());
        assert_eq!(java.ask("decode_single_object", json!({"schema": schema, "hex": ours})), json);

        let theirs = java.ask("encode_single_object", json!({"schema": schema, "value": json}));
        assert_eq!(theirs, ours);
        let theirs = hex::decode(theirs.as_str().unwrap()).unwrap();
        assert_eq!(Deserializer::<Sample>::new().deserialize(&theirs).unwrap(), sample);
    }
}
