//! Single-object encoding and Confluent's framing.

use avro_ipc::codec::DecodeLimits;
use avro_ipc::dynamic::Value;
use avro_ipc::{Avro, Bytes};
use avro_ipc_data::ErrorKind;
use avro_ipc_data::message::{Deserializer, SchemaId, Serializer};

use crate::{assert_says, schema};

#[test]
fn each_framing_has_its_header() {
    let single = Serializer::single_object().serialize(&1i32).unwrap();
    assert_eq!(single, b"\xc3\x01\x8f\x5c\x39\x3f\x1a\xd5\x75\x72\x02");
    assert_eq!(Deserializer::<i32>::new().deserialize(&single).unwrap(), 1);

    let confluent = Serializer::confluent(258).serialize(&1i32).unwrap();
    assert_eq!(confluent, [0, 0, 0, 1, 2, 2]);
    assert_eq!(SchemaId::split(&confluent).unwrap(), (SchemaId::Registry(258), &[2][..]));
}

#[test]
fn confluents_framing_has_no_length_before_plain_bytes() {
    let blob = Bytes::from(vec![7; 200]);
    let message = Serializer::confluent(1).serialize(&blob).unwrap();
    assert_eq!(message[5..], blob);
    let mut deserializer = Deserializer::<Bytes>::new();
    deserializer.add_schema(SchemaId::Registry(1), Bytes::schema()).unwrap();
    assert_eq!(deserializer.deserialize(&message).unwrap(), blob);
}

#[test]
fn each_writers_schema_is_resolved_even_if_its_plan_was_evicted() {
    let (mut resolved, mut as_written) = (Deserializer::<f64>::new(), Deserializer::dynamic(None));
    let writers = [(schema("'int'"), Value::Int(3)), (schema("'float'"), Value::Float(3.0))];
    let mut messages = Vec::new();
    for (id, (schema, value)) in (0..1500).map(SchemaId::Registry).zip(writers.iter().cycle()) {
        resolved.add_schema(id, schema.clone()).unwrap();
        as_written.add_schema(id, schema.clone()).unwrap();
        messages.push((Serializer::dynamic(id, schema).serialize(value).unwrap(), value));
    }
    for (message, value) in messages.iter().chain(&messages) {
        assert_eq!(resolved.deserialize(message).unwrap(), 3.0);
        assert_eq!(&as_written.deserialize(message).unwrap(), *value);
    }
}

#[test]
fn two_meanings_of_one_fingerprint_are_refused() {
    let time = |unit| schema(&format!("{{'type':'long','logicalType':'timestamp-{unit}'}}"));
    let mut deserializer = Deserializer::dynamic(Some(&time("millis")));
    let id = SchemaId::fingerprint_of(&time("micros"));
    assert_says(deserializer.add_schema(id, time("micros")).unwrap_err(), "another meaning");
    deserializer.add_schema(id, time("millis")).unwrap();
}

#[test]
fn bad_messages_are_refused_with_their_cause() {
    let mut deserializer = Deserializer::<i32>::new();
    deserializer.add_schema(SchemaId::Registry(1), i32::schema()).unwrap();
    deserializer.add_schema(SchemaId::Registry(2), String::schema()).unwrap();
    for (message, kind, cause) in [
        (&b""[..], ErrorKind::Malformed, "a message of 0 bytes"),
        (b"\0\0\0", ErrorKind::Malformed, "neither the single-object header"),
        (b"{\"a\":1}", ErrorKind::Malformed, "starts [7b, 22, 61, 22]"),
        (b"\0\0\0\0\x01", ErrorKind::Malformed, "ends"),
        (b"\0\0\0\0\x01\x02\x02", ErrorKind::Malformed, "1 bytes follow the value"),
        (b"\0\0\0\0\x02\x00", ErrorKind::Incompatible, "string cannot be read as int"),
        (b"\0\0\0\0\x09\x00", ErrorKind::UnknownSchema, "the registry id 9"),
    ] {
        let error = deserializer.deserialize(message).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_says(error, cause);
    }
}

#[test]
fn a_serializer_writes_only_what_a_deserializer_with_its_limits_reads() {
    for max_empty_items in [None, Some(10), Some(200_000)] {
        let (mut serializer, mut deserializer) = (Serializer::single_object(), Deserializer::new());
        if let Some(max_empty_items) = max_empty_items {
            let limits = DecodeLimits { max_empty_items, ..DecodeLimits::default() };
            (serializer, deserializer) = (serializer.limits(limits), deserializer.limits(limits));
        }
        let most = max_empty_items.unwrap_or(100_000);
        let message = serializer.serialize(&vec![(); most]).unwrap();
        let read: Vec<()> = deserializer.deserialize(&message).unwrap();
        assert_eq!(read.len(), most);
        let error = serializer.serialize(&vec![(); most + 1]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert_says(error, "a reader would refuse the message: ");
    }
}

#[test]
fn a_serializer_keeps_to_the_limits_on_depth_and_memory() {
    let shallow = DecodeLimits { max_depth: 1, ..DecodeLimits::default() };
    let error = Serializer::confluent(1).limits(shallow).serialize(&vec![vec![1]]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    let sparse = vec![None::<[u8; 1024]>; 70_000];
    assert_says(Serializer::confluent(1).serialize(&sparse).unwrap_err(), "max_expansion");
}
