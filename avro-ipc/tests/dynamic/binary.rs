//! The binary encoding of values: exact bytes, resolution and limits.

use avro_ipc::Bytes;
use avro_ipc::codec::{DataErrorKind, DecodeLimits, Decoder, Encoder};
use avro_ipc::dynamic::Value;
use avro_ipc::logical::Date;
use avro_ipc::schema::Plan;

use crate::{LIST, ORDER, resolve, schema, value};

/// Writes plain JSON as `writer`, and gives what `reader` reads: the value or the error, as text.
fn evolve(writer: &str, reader: &str, text: &str) -> String {
    let (writer, reader) = (schema(writer), schema(reader));
    match resolve(&value(&writer, text).to_vec(&writer).unwrap(), &Plan::new(&writer, &reader)) {
        Ok(value) => value.to_json(&reader).unwrap().to_string().replace('"', "'"),
        Err(error) => format!("{:?} at {}", error.kind(), error.path()),
    }
}

#[test]
fn an_order_has_the_bytes_that_the_specification_gives() {
    let order = schema(ORDER);
    let text = "{'orderId': -65, 'status': 'PAID', 'items': [{'quantity': 2, 'price': '-1.29'}], 'tags': {'k': 'v'}, 'coupon': 'é'}";
    let bytes = b"\x81\x01\x02\x02\x04\x04\xff\x7f\x00\x02\x02k\x02v\x00\x02\x04\xc3\xa9";
    assert_eq!(value(&order, text).to_vec(&order).unwrap(), bytes);
    assert_eq!(Value::from_slice(bytes, &order).unwrap(), value(&order, text));
}

#[test]
fn a_malformed_value_is_reported_with_its_path() {
    let error = Value::from_slice(b"\x02\x00\x02\x02\x08\x01", &schema(ORDER)).unwrap_err();
    assert_eq!((error.kind(), &*error.path()), (DataErrorKind::Malformed, "items[0].price"));
}

#[test]
fn a_union_keeps_the_branch_that_was_written() {
    let fixed = |name| {
        format!(
            "{{'type': 'fixed', 'name': '{name}', 'size': 1, 'logicalType': 'decimal', 'precision': 2}}"
        )
    };
    let record = |name| {
        format!(
            "{{'type': 'record', 'name': '{name}', 'fields': [{{'name': 'n', 'type': 'int'}}]}}"
        )
    };
    let union = schema(&format!(
        "[{}, {}, {}, {}, 'int', 'long']",
        record("Cat"),
        record("Dog"),
        fixed("Net"),
        fixed("Gross")
    ));
    for branch in 0..6 {
        let bytes = [branch * 2, 14];
        assert_eq!(Value::from_slice(&bytes, &union).unwrap().to_vec(&union).unwrap(), bytes);
    }
}

#[test]
fn fields_resolve_by_name_alias_promotion_and_default() {
    let old = "{'type': 'record', 'name': 'R', 'fields': [
        {'name': 'gone', 'type': {'type': 'array', 'items': 'string'}},
        {'name': 'count', 'type': 'int'}, {'name': 'nick', 'type': 'string'}]}";
    let new = r"{'type': 'record', 'name': 'R', 'fields': [
        {'name': 'name', 'aliases': ['nick'], 'type': ['null', 'string'], 'default': null},
        {'name': 'flag', 'type': 'bytes', 'default': '\u00ff'}, {'name': 'count', 'type': 'double'}]}";
    let read = evolve(old, new, "{'gone': ['x'], 'count': 3, 'nick': 'Al'}");
    assert_eq!(read, "{'name':'Al','flag':'ÿ','count':3.0}");
    assert_eq!(evolve(new, old, "{'count': 3}"), "Incompatible at gone");
}

#[test]
fn resolution_fails_only_where_the_data_reaches_a_difference() {
    let list = |symbols| {
        format!(
            "{{'type': 'array', 'items': {{'type': 'enum', 'name': 'E', 'symbols': {symbols}}}}}"
        )
    };
    let (old, new) = (list("['A', 'B', 'C']"), list("['C', 'A']"));
    assert_eq!(evolve(&old, &new, "['A', 'C']"), "['A','C']");
    assert_eq!(evolve(&old, &new, "['A', 'B']"), "Incompatible at [1]");
}

#[test]
fn logical_types_resolve_with_their_underlying_type_but_not_with_another_unit() {
    let logical = |base, name| format!("{{'type': '{base}', 'logicalType': '{name}'}}");
    assert_eq!(evolve(&logical("int", "date"), "'int'", "'1970-01-03'"), "2");
    assert_eq!(evolve("'int'", &logical("int", "date"), "2"), "'1970-01-03'");
    let (millis, micros) =
        (logical("long", "timestamp-millis"), logical("long", "timestamp-micros"));
    assert_eq!(evolve(&millis, &micros, "1"), "Incompatible at ");
    assert_eq!(evolve("'long'", "'int'", "1"), "Incompatible at ");
}

#[test]
fn a_plan_for_another_reader_is_an_error() {
    let plan = Plan::new(&schema("'int'"), &schema("'double'"));
    let mut input = Decoder::from_slice(&[2], DecodeLimits::default());
    assert!(Value::read(&mut input, &schema(ORDER), Some(&plan)).is_err());
}

fn list_bytes(nodes: usize) -> Vec<u8> {
    [vec![2; nodes - 1], vec![0]].concat()
}

#[test]
fn the_deepest_value_allowed_goes_through_every_form_on_a_small_stack() {
    let check = || {
        let list = schema(LIST);
        let longer =
            schema(&LIST.replace("]}]}", "]}, {'name': 'n', 'type': 'int', 'default': 1}]}"));
        let deepest = Value::from_slice(&list_bytes(256), &list).unwrap();
        assert_eq!(deepest.to_vec(&list).unwrap(), list_bytes(256));
        assert_eq!(
            resolve(&list_bytes(256), &Plan::new(&list, &longer)).unwrap()["n"],
            Value::Int(1)
        );
        assert_eq!(Value::from_json(&deepest.to_json(&list).unwrap(), &list).unwrap(), deepest);
        assert_eq!(
            Value::from_avro_json(&deepest.to_avro_json(&list).unwrap(), &list).unwrap(),
            deepest
        );
        assert_eq!(deepest.to_string().matches("next").count(), 256);
        let too_deep = Value::object([("next", deepest)]);
        assert_eq!(too_deep.to_vec(&list).unwrap_err().kind(), DataErrorKind::Limit);
        assert_eq!(
            Value::from_slice(&list_bytes(257), &list).unwrap_err().kind(),
            DataErrorKind::Limit
        );
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn values_that_take_no_input_are_limited() {
    let mut huge_count = Encoder::new();
    huge_count.long(1 << 40);
    let error =
        Value::from_slice(&huge_count.into_vec(), &schema("{'type': 'array', 'items': 'null'}"));
    assert_eq!(error.unwrap_err().kind(), DataErrorKind::Limit);

    // Sixty records, each holding the one before twice, describe 2^60 nulls in no bytes at all.
    let (mut doubling, mut name) = ("'null'".to_owned(), "null".to_owned());
    for level in 0..60 {
        let fields =
            format!("[{{'name': 'a', 'type': {doubling}}}, {{'name': 'b', 'type': '{name}'}}]");
        name = format!("R{level}");
        doubling = format!("{{'type': 'record', 'name': '{name}', 'fields': {fields}}}");
    }
    assert_eq!(
        Value::from_slice(&[], &schema(&doubling)).unwrap_err().kind(),
        DataErrorKind::Limit
    );
}

#[test]
fn many_tiny_records_can_gain_many_fields() {
    let rows = |more: String| {
        schema(&format!(
            "{{'type': 'array', 'items': {{'type': 'record', 'name': 'Row', 'fields': [{{'name': 'id', 'type': 'int'}} {more}]}}}}"
        ))
    };
    let added = (0..30).map(|n| format!(", {{'name': 'f{n}', 'type': 'int', 'default': {n}}}"));
    let (writer, reader) = (rows(String::new()), rows(added.collect()));
    let bytes = Value::from_iter((0..10_000).map(|id| Value::object([("id", id.into())])));
    let read = resolve(&bytes.to_vec(&writer).unwrap(), &Plan::new(&writer, &reader)).unwrap();
    assert_eq!((&read[9_999]["id"], &read[9_999]["f29"]), (&9_999.into(), &29.into()));
}

#[test]
fn large_bytes_share_the_input() {
    let bytes = schema("'bytes'");
    let input = Bytes::from(Value::from(vec![7u8; 1 << 20]).to_vec(&bytes).unwrap());
    let read =
        Value::read(&mut Decoder::new(&input, DecodeLimits::default()), &bytes, None).unwrap();
    assert!(input.as_ptr_range().contains(&read.as_bytes().unwrap().as_ptr()));
}

#[test]
fn a_peers_uuid_that_is_not_one_can_be_read_and_shown_but_not_written() {
    let uuid = schema("['null', {'type': 'string', 'logicalType': 'uuid'}]");
    let read = Value::from_slice(b"\x02\x06n/a", &uuid).unwrap();
    assert_eq!(read.to_json(&uuid).unwrap().to_string(), r#""n/a""#);
    assert!(read.to_vec(&uuid).unwrap_err().reason().contains("is not a UUID"));
}

#[test]
fn typed_values_convert_both_ways() {
    let typed = vec![Some(Date(19_782)), None];
    let dynamic = Value::from_typed(&typed).unwrap();
    assert_eq!(dynamic.to_string(), r#"["2024-02-29",null]"#);
    assert_eq!(dynamic.to_typed::<Vec<Option<Date>>>().unwrap(), typed);
    assert_eq!(dynamic.to_typed::<Vec<Date>>().unwrap_err().path(), "[1]");
}
