//! Values to and from serde types.

use std::collections::BTreeMap;

use avro_ipc::dynamic::Value;
use avro_ipc::logical::{Date, Decimal};
use serde::{Deserialize, Serialize};

use crate::{ORDER, schema, value};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    order_id: u64,
    status: Status,
    items: Vec<Item>,
    tags: BTreeMap<String, String>,
    coupon: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Pending,
    Paid,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Item {
    quantity: u8,
    price: Decimal<6, 2>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Cell {
    Null,
    Long(i64),
    String(String),
    Bytes(Vec<u8>),
    Date(Date),
    Status(Status),
    Cat { name: String },
    Dog { name: String },
    Nothing,
}

#[test]
fn a_struct_is_a_record() {
    let ty = schema(ORDER);
    let order = Order {
        order_id: 7,
        status: Status::Paid,
        items: vec![Item { quantity: 2, price: "-1.5".parse().unwrap() }],
        tags: [("string".into(), "x".into())].into(),
        coupon: Some("c".into()),
    };
    let text = "{'orderId': 7, 'status': 'PAID', 'items': [{'quantity': 2, 'price': -1.5}], 'tags': {'string': 'x'}, 'coupon': 'c'}";
    assert_eq!(Value::from_serde(&order, &ty).unwrap(), value(&ty, text));
    assert_eq!(value(&ty, text).to_serde::<Order>().unwrap(), order);

    let too_large = Order { order_id: u64::MAX, ..order };
    assert_eq!(Value::from_serde(&too_large, &ty).unwrap_err().path(), "orderId");
    let too_many = value(&ty, &text.replace("'quantity': 2", "'quantity': 256"));
    assert_eq!(too_many.to_serde::<Order>().unwrap_err().path(), "items[0].quantity");
}

#[test]
fn an_enum_with_data_is_a_union() {
    let union = schema(
        "['null', 'long', 'string', 'bytes', {'type': 'int', 'logicalType': 'date'},
        {'type': 'enum', 'name': 'zoo.Status', 'symbols': ['PENDING', 'PAID']},
        {'type': 'record', 'name': 'zoo.Cat', 'fields': [{'name': 'name', 'type': 'string'}]},
        {'type': 'record', 'name': 'zoo.Dog', 'fields': [{'name': 'name', 'type': 'string'}]},
        {'type': 'record', 'name': 'zoo.Nothing', 'fields': []}]",
    );
    let cells = [
        Cell::Null,
        Cell::Long(1),
        Cell::String("Null".into()),
        Cell::Bytes(vec![0, 255]),
        Cell::Date(Date(1)),
        Cell::Status(Status::Paid),
        Cell::Cat { name: "x".into() },
        Cell::Dog { name: "x".into() },
        Cell::Nothing,
    ];
    for (branch, cell) in cells.into_iter().enumerate() {
        let converted = Value::from_serde(&cell, &union).unwrap();
        assert_eq!(usize::from(converted.to_vec(&union).unwrap()[0]), branch * 2, "{cell:?}");
        assert_eq!(converted.to_serde::<Cell>().unwrap(), cell);
    }
}

#[test]
fn a_date_is_its_text_or_its_integer() {
    let date = Value::from(Date(1));
    assert_eq!(date.to_serde::<String>().unwrap(), "1970-01-02");
    assert_eq!(date.to_serde::<i32>().unwrap(), 1);
    assert_eq!(Value::Int(1).to_serde::<Date>().unwrap(), Date(1));
}

#[test]
fn a_double_past_the_largest_float_is_not_made_infinite() {
    assert_eq!(Value::Double(f32::MAX.into()).to_serde::<f32>(), Ok(f32::MAX));
    assert_eq!(Value::Double(f64::INFINITY).to_serde::<f32>(), Ok(f32::INFINITY));
    let error = Value::Double(1e39).to_serde::<f32>().unwrap_err();
    assert!(error.reason().contains("out of range"), "{error}");
}

#[test]
fn a_uuid_of_either_case_picks_the_variant_of_that_name() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Key {
        Long(i64),
        Uuid(String),
    }
    let key = schema("['long', {'type': 'string', 'logicalType': 'uuid'}]");
    for text in ["a1b2c3d4-0000-4000-8000-00000000000f", "A1B2C3D4-0000-4000-8000-00000000000F"] {
        assert_eq!(value(&key, &format!("'{text}'")).to_serde(), Ok(Key::Uuid(text.into())));
    }
}
