//! Plain JSON and Avro's JSON encoding.

use avro_ipc::dynamic::Value;

use crate::{ORDER, json, schema, value};

const PETS: &str = "[
    {'type': 'record', 'name': 'zoo.Cat', 'fields': [{'name': 'name', 'type': 'string'}]},
    {'type': 'record', 'name': 'zoo.Dog', 'fields': [{'name': 'name', 'type': 'string'}]},
    {'type': 'record', 'name': 'zoo.Fish', 'fields': [{'name': 'fins', 'type': 'int'}]}]";
const CENTS: &str = "{'type': 'bytes', 'logicalType': 'decimal', 'precision': 30, 'scale': 2}";

#[test]
fn each_type_has_its_two_forms() {
    let colour = "['string', {'type': 'enum', 'name': 'Colour', 'symbols': ['RED']}]";
    let stamp = "['null', {'type': 'long', 'logicalType': 'timestamp-millis'}]";
    let span = "{'type': 'fixed', 'name': 'Span', 'size': 12, 'logicalType': 'duration'}";
    let span_bytes = r"'A\u0000\u0000\u0000B\u0000\u0000\u0000C\u0000\u0000\u0000'";
    for (ty, plain, avro) in [
        ("'long'", "-9223372036854775808", "-9223372036854775808"),
        ("'long'", "9007199254740993", "9007199254740993"),
        ("'float'", "0.1", "0.1"),
        ("'double'", "'-Infinity'", "'-Infinity'"),
        ("'bytes'", r"'\u0000ÿ'", r"'\u0000ÿ'"),
        ("['null', 'string']", "null", "null"),
        ("['null', 'string']", "'x'", "{'string':'x'}"),
        ("['null', 'double']", "'NaN'", "{'double':'NaN'}"),
        ("['string', 'double']", "{'double':'NaN'}", "{'double':'NaN'}"),
        ("['long', 'int']", "5", "{'int':5}"),
        ("['long', 'int']", "{'long':5}", "{'long':5}"),
        ("['long', 'int']", "5000000000", "{'long':5000000000}"),
        ("['double', 'int']", "5.0", "{'double':5.0}"),
        ("['bytes', 'string']", "{'bytes':'x'}", "{'bytes':'x'}"),
        (colour, "'RED'", "{'string':'RED'}"),
        (colour, "{'Colour':'RED'}", "{'Colour':'RED'}"),
        (PETS, "{'fins':2}", "{'zoo.Fish':{'fins':2}}"),
        (PETS, "{'zoo.Dog':{'name':'Rex'}}", "{'zoo.Dog':{'name':'Rex'}}"),
        ("['null', {'type': 'map', 'values': 'null'}]", "{'null':null}", "{'map':{'null':null}}"),
        ("['int', {'type': 'map', 'values': 'int'}]", "{'map':{'int':1}}", "{'map':{'int':1}}"),
        (stamp, "'1969-12-31T23:59:59.999Z'", "{'long':-1}"),
        ("{'type': 'int', 'logicalType': 'time-millis'}", "-1", "-1"),
        (CENTS, "'-0.01'", "'ÿ'"),
        (span, "'P65M66DT0.067S'", span_bytes),
    ] {
        let ty = schema(ty);
        let read = value(&ty, plain);
        assert_eq!(read.to_json(&ty).unwrap().to_string(), plain.replace('\'', "\""));
        assert_eq!(read.to_avro_json(&ty).unwrap().to_string(), avro.replace('\'', "\""));
        assert_eq!(Value::from_avro_json(&json(avro), &ty).unwrap().to_vec(&ty), read.to_vec(&ty));
    }
}

#[test]
fn plain_json_also_takes_what_people_write() {
    for (ty, given, meant) in [
        ("['null', 'string']", "{'string': 'x'}", "'x'"),
        (PETS, "{'Dog': {'name': 'Rex'}}", "{'zoo.Dog': {'name': 'Rex'}}"),
        ("'int'", "1e3", "1000"),
        ("['null', 'double']", "3", "3.0"),
        ("'bytes'", "[104, 105]", "'hi'"),
        ("{'type': 'int', 'logicalType': 'date'}", "1", "'1970-01-02'"),
        (CENTS, "19.9", "'19.90'"),
        (CENTS, "100000000000000000000001", "'100000000000000000000001.00'"),
    ] {
        let ty = schema(ty);
        assert_eq!(value(&ty, given), value(&ty, meant));
    }
}

#[test]
fn an_error_gives_the_path_the_cause_and_a_suggestion() {
    for (ty, given, expected) in [
        (ORDER, "{'order_id': 1}", "shop.Order has no field 'order_id'; did you mean 'orderId'?"),
        (
            ORDER,
            "{'orderId': 1, 'status': 'PIAD'}",
            "status: shop.Status has no symbol 'PIAD'; did you mean 'PAID'?",
        ),
        (
            ORDER,
            "{'orderId': 1, 'status': 'LOST'}",
            "status: shop.Status has no symbol 'LOST'; it has 'PENDING', 'PAID'",
        ),
        (ORDER, "{}", "orderId: missing, and it has no default: expected long"),
        (
            ORDER,
            "{'orderId': 9223372036854775808}",
            "orderId: expected long, found the number 9223372036854775808",
        ),
        (ORDER, "{'orderId': 1, 'tags': {'a': 5}}", "tags['a']: expected string, found 5"),
        (ORDER, "{'orderId': 1, 'coupon': 5}", "coupon: 5 fits none of the union"),
        (
            ORDER,
            "{'orderId': 1, 'items': [{'quantity': 1, 'price': '0.125'}]}",
            "items[0].price: 0.125 has too many digits after the point",
        ),
        (PETS, "{'name': 'Rex'}", "an object fits several"),
        (PETS, "{'Fish': {'fin': 2}}", "zoo.Fish has no field 'fin'; did you mean 'fins'?"),
        (CENTS, "10000000000000000.01", "a floating-point number may have lost digits"),
        ("'long'", "9007199254740993.0", "expected long"),
        ("'bytes'", "'€'", "in JSON each character stands for one byte"),
    ] {
        let error = Value::from_json(&json(given), &schema(ty)).unwrap_err().to_string();
        assert!(error.replace('"', "'").starts_with(expected), "{given}: {error}");
    }
}

#[test]
fn an_error_escapes_and_shortens_what_it_quotes() {
    let given = format!(r"{{'\u001b[2J{}': 1}}", "x".repeat(10_000));
    let error = Value::from_json(&json(&given), &schema(ORDER)).unwrap_err().to_string();
    assert!(error.len() < 300 && !error.contains('\u{1b}'), "{error}");
}

#[test]
fn the_avro_encoding_needs_its_tags() {
    let error =
        Value::from_avro_json(&json("{'orderId': 1, 'coupon': 'x'}"), &schema(ORDER)).unwrap_err();
    assert_eq!(error.path(), "coupon");
}

#[test]
fn records_that_look_alike_do_not_make_reading_exponential() {
    let both = "[{'type': 'record', 'name': 'A', 'fields': [
        {'name': 'next', 'type': ['null', 'A', {'type': 'record', 'name': 'B', 'fields': [
            {'name': 'next', 'type': ['null', 'A', 'B']}, {'name': 'id', 'type': 'string'}]}]},
        {'name': 'id', 'type': 'int'}]}, 'B']";
    let text = format!("{}null{}", "{'next':".repeat(200), ",'id':'b'}".repeat(200));
    let read = value(&schema(both), &text);
    assert_eq!(read.as_record().unwrap().name(), "B");
    assert_eq!(read.to_string(), text.replace('\'', "\""));
}

#[test]
fn a_number_past_the_largest_double_is_refused_and_not_made_infinite() {
    let double = schema("'double'");
    assert_eq!(value(&double, "1.7976931348623158e308"), Value::Double(f64::MAX));
    assert_eq!(value(&double, "-Infinity"), Value::Double(f64::NEG_INFINITY));
    let zeros = "0".repeat(400);
    for text in ["1.7976931348623159e308", "1e400", "[-1E+400]", &format!("1{zeros}.0")] {
        let error = avro_ipc::schema::Json::parse(text).unwrap_err();
        assert!(error.cause().contains("is out of range for a double"), "{error}");
    }
    let integer = json(&format!("1{zeros}"));
    assert_eq!(integer.as_f64(), None);
    assert!(Value::from_json(&integer, &double).is_err());
}

#[test]
fn a_schema_with_such_a_number_still_opens_as_it_does_in_java() {
    let with_limit = schema("{'type': 'double', 'max': 1e400}");
    assert_eq!(with_limit.to_string(), r#"{"type":"double","max":"Infinity"}"#);
}
