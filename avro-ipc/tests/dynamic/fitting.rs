//! Building values in Rust, fitting them to a schema, and looking into them.

use avro_ipc::dynamic::Value;
use avro_ipc::logical::{BigDecimal, TimestampMillis};

use crate::{ORDER, schema, value};

#[test]
fn a_map_becomes_a_record_with_defaults_symbols_and_logical_values() {
    let order = schema(ORDER);
    let item = Value::object([("quantity", 2.into()), ("price", "9.5".into())]);
    let loose = Value::object([
        ("items", vec![item].into()),
        ("orderId", 7.into()),
        ("status", "PAID".into()),
    ]);
    let fitted = loose.fit(&order).unwrap();

    assert_eq!(loose.to_vec(&order).unwrap(), fitted.to_vec(&order).unwrap());
    assert_eq!(fitted["orderId"], Value::Long(7));
    assert_eq!(fitted["status"].as_str(), Some("PAID"));
    assert_eq!(fitted["items"][0]["price"], BigDecimal::new(950, 2).into());
    assert!(fitted["coupon"].is_null() && fitted.get("absent").is_none());
    let record = fitted.as_record().unwrap();
    assert_eq!(record.name(), "shop.Order");
    assert!(
        record.fields().map(|(name, _)| name).eq(["orderId", "status", "items", "tags", "coupon"])
    );
}

#[test]
fn a_changed_field_is_checked_when_it_is_written() {
    let order = schema(ORDER);
    let mut changed = value(&order, "{'orderId': 1}");
    *changed.get_mut("status").unwrap() = "PAID".into();
    assert_eq!(changed.to_vec(&order).unwrap(), [2, 2, 0, 0, 0]);

    *changed.get_mut("orderId").unwrap() = true.into();
    assert_eq!(
        changed.to_vec(&order).unwrap_err().to_string(),
        "orderId: expected long, found true"
    );
    assert!(changed.to_string().starts_with(r#"{"orderId":true,"#));
}

#[test]
fn a_record_of_another_schema_is_written_by_field_name() {
    let record =
        |fields| schema(&format!("{{'type': 'record', 'name': 'R', 'fields': [{fields}]}}"));
    let from = record("{'name': 'a', 'type': 'int'}, {'name': 'b', 'type': 'int'}");
    let swapped = record("{'name': 'b', 'type': 'int'}, {'name': 'a', 'type': 'long'}");
    let pair = value(&from, "{'a': 1, 'b': 2}");
    assert_eq!(pair.to_vec(&swapped).unwrap(), [4, 2]);
    let error = pair.to_vec(&record("{'name': 'a', 'type': 'int'}")).unwrap_err();
    assert_eq!(error.to_string(), r#"R has no field "b"; it has "a""#);
}

#[test]
fn a_named_value_never_enters_a_union_by_its_shape() {
    let record = |name| format!("{{'type': 'record', 'name': '{name}', 'fields': []}}");
    let cat = value(&schema(&record("zoo.Cat")), "{}");
    assert_eq!(
        cat.to_vec(&schema(&format!("[{}, {}]", record("Dog"), record("pets.Cat")))).unwrap(),
        [2]
    );
    assert!(cat.to_vec(&schema(&format!("['null', {}]", record("Dog")))).is_err());
}

#[test]
fn a_map_that_looks_like_a_tag_stays_a_map() {
    let union = schema("['string', {'type': 'map', 'values': 'string'}]");
    let map = Value::object([("string", "x".into())]);
    assert_eq!(Value::from_slice(&map.to_vec(&union).unwrap(), &union).unwrap(), map);
    assert_eq!(
        Value::object([("long", 1.into())]).to_vec(&schema("['int', 'long']")).unwrap(),
        [2, 2]
    );
}

#[test]
fn what_would_change_a_value_is_refused() {
    let refused: [(Value, &str); 7] = [
        (Value::Long(1 << 31), "'int'"),
        (Value::Double(1.5), "'long'"),
        (Value::Double(1e300), "'float'"),
        ("é".into(), "'bytes'"),
        (vec![1u8, 2].into(), "{'type': 'fixed', 'name': 'F', 'size': 3}"),
        (TimestampMillis(1).into(), "{'type': 'long', 'logicalType': 'timestamp-micros'}"),
        (
            BigDecimal::new(1, 3).into(),
            "{'type': 'bytes', 'logicalType': 'decimal', 'precision': 9, 'scale': 2}",
        ),
    ];
    for (value, ty) in refused {
        assert!(value.to_vec(&schema(ty)).is_err(), "{value:?} was written as {ty}");
    }
}
