//! Apache Avro's own data files, found through `AVRO_CORPUS`.

use std::fs;
use std::path::PathBuf;

use avro_ipc::dynamic::Value;
use avro_ipc::schema::{Protocol, Schema};
use avro_ipc_data::container::{Codec, Reader};
use avro_ipc_data::message::{Deserializer, SchemaId, Serializer};

fn shared(name: &str) -> PathBuf {
    let corpus = std::env::var_os("AVRO_CORPUS").expect("AVRO_CORPUS must name the corpus");
    PathBuf::from(corpus).join("apache+avro/share").join(name)
}

fn values(name: &str) -> Vec<Value> {
    Reader::open(shared(name)).unwrap().values().map(Result::unwrap).collect()
}

#[test]
#[ignore = "needs AVRO_CORPUS"]
fn corpus_weather_files_hold_the_records_of_their_json() {
    let lines = |name| values(name).iter().map(Value::to_string).collect::<Vec<_>>();
    let json = fs::read_to_string(shared("data/weather.json")).unwrap();
    let mut expected: Vec<_> = json.lines().collect();
    assert_eq!(lines("data/weather.avro"), expected);
    if Codec::Snappy.is_available() {
        assert_eq!(lines("data/weather-snappy.avro"), expected);
    }
    let mut sorted = lines("data/weather-sorted.avro");
    sorted.sort();
    expected.sort();
    assert_eq!(sorted, expected);
}

#[test]
#[ignore = "needs AVRO_CORPUS"]
fn corpus_file_with_its_marker_in_its_metadata_splits_correctly() {
    let (path, whole) = (shared("data/syncInMeta.avro"), values("data/syncInMeta.avro"));
    assert_eq!(whole.len(), 6001);
    let split =
        |start: u64| Reader::open(&path).unwrap().split(start..start + 50).unwrap().values();
    let starts = (0..fs::metadata(&path).unwrap().len()).step_by(50);
    assert_eq!(starts.flat_map(split).map(Result::unwrap).collect::<Vec<_>>(), whole);
}

#[test]
#[ignore = "needs AVRO_CORPUS"]
fn corpus_sample_files_are_read_with_their_schemas() {
    for name in ["simple", "withUnion"] {
        let schema = Schema::load(shared(&format!("data/schemas/{name}/schema.json"))).unwrap();
        let file = format!("data/schemas/{name}/data.avro");
        let resolved = Reader::open(shared(&file)).unwrap().values_as(&schema);
        let resolved: Vec<_> = resolved.map(Result::unwrap).collect();
        assert!(!resolved.is_empty());
        assert_eq!(resolved, values(&file));
    }
    let before_avro_1_3 = Reader::open(shared("data/test.avro12")).unwrap_err();
    crate::assert_says(before_avro_1_3, "not an Avro container file");
}

#[test]
#[ignore = "needs AVRO_CORPUS"]
fn corpus_rpc_cases_resolve_to_their_messages() {
    let protocol = Protocol::load(shared("schemas/simple.avpr")).unwrap();
    let read = |case: &str, part: &str| {
        let message = protocol.message(case.split('/').next().unwrap()).unwrap();
        let schema = if part == "request" { message.request() } else { message.response() };
        let file = Reader::open(shared(&format!("interop/rpc/{case}/{part}.avro"))).unwrap();
        file.values_as(schema).next().unwrap().unwrap()
    };
    assert_eq!(read("add/onePlusOne", "request").to_string(), r#"{"arg1":1,"arg2":1}"#);
    assert_eq!(read("add/onePlusOne", "response"), Value::Int(2));
    assert_eq!(read("hello/world", "response").to_string(), r#""Hello World""#);
    assert_eq!(read("echo/foo", "request")["record"], read("echo/foo", "response"));
}

#[test]
#[ignore = "needs AVRO_CORPUS"]
fn corpus_single_object_message_is_read_and_written_alike() {
    let schema = Schema::load(shared("data/messageV1/test_schema.avsc")).unwrap();
    let message = fs::read(shared("data/messageV1/test_message.bin")).unwrap();
    let value = Deserializer::dynamic(Some(&schema)).deserialize(&message).unwrap();
    assert_eq!(value.to_string(), r#"{"id":42,"name":"Bill","tags":["dog_lover","cat_hater"]}"#);
    let serializer = Serializer::dynamic(SchemaId::fingerprint_of(&schema), &schema);
    assert_eq!(serializer.serialize(&value).unwrap(), message);
}
