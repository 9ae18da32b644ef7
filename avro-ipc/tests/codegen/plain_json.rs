//! Generated types under serde, held to the plain JSON of dynamic values.

use std::fmt::Debug;

use avro_ipc::dynamic::{Sampler, Value};
use avro_ipc::schema::Json;
use avro_ipc::{Avro, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use self::documents::{Document, DocumentChoice, Overlaps, Right, Row};

#[deny(warnings)]
#[no_implicit_prelude]
mod awkward {
    ::avro_ipc::include_protocol!("tests/codegen/protocols/awkward.avpr", serde);
}

mod documents {
    avro_ipc::include_protocol!(
        "tests/codegen/protocols/documents.avdl",
        "tests/codegen/protocols/shop.avpr",
        "tests/codegen/protocols/ledger.avdl",
        "tests/codegen/protocols/path.avsc",
        "tests/codegen/protocols/point.avsc",
        serde
    );
}

pub(crate) trait Data: Avro + Serialize + DeserializeOwned + Debug {}

impl<T: Avro + Serialize + DeserializeOwned + Debug> Data for T {}

fn parse(text: &str) -> Json {
    Json::parse(text).unwrap()
}

/// Checks one value in every direction. Encodings are compared, since NaN equals nothing.
pub(crate) fn agrees<T: Data>(typed: &T) {
    let (schema, value) = (T::schema(), Value::from_typed(typed).unwrap());
    let (bytes, json) =
        (codec::to_vec(typed).unwrap(), value.to_json(&schema).unwrap().to_string());
    assert_eq!(parse(&serde_json::to_string(typed).unwrap()).to_string(), json);
    reads_alike::<T>(&json);

    let packed: T = bincode::deserialize(&bincode::serialize(typed).unwrap()).unwrap();
    assert_eq!(codec::to_vec(&packed).unwrap(), bytes, "{json}");
}

fn reads_alike<T: Data>(text: &str) {
    let schema = T::schema();
    let dynamic = Value::from_json(&parse(text), &schema).and_then(|value| value.to_vec(&schema));
    let typed = serde_json::from_str::<T>(text).map(|typed| codec::to_vec(&typed).unwrap());
    assert_eq!(typed.as_ref().ok(), dynamic.as_ref().ok(), "{text}: {typed:?}, {dynamic:?}");
}

fn check<T: Data>() {
    let schema = T::schema();
    for mut sampler in [Sampler::new(1), Sampler::new(2).with_edge_cases()] {
        for _ in 0..150 {
            agrees(&sampler.sample(&schema).unwrap().to_typed::<T>().unwrap());
        }
    }
}

#[test]
fn every_type_writes_and_reads_the_json_of_dynamic_values() {
    check::<awkward::Result>();
    check::<awkward::Unions>();
    check::<awkward::UnionsMany>();
    check::<awkward::Node>();
    check::<awkward::Tree>();
    check::<awkward::Defaults>();
    check::<awkward::Logicals>();
    check::<awkward::NotFinite>();
    check::<Document>();
    check::<Overlaps>();
    check::<documents::Order>();
    check::<documents::Entry>();
    check::<documents::Path>();
}

#[test]
fn loose_and_wrong_input_is_judged_as_dynamic_values_judge_it() {
    let inputs = r#"null true 1 1.0 1.5 -1 3000000000 18446744073709551615 1e39 "" "ab" "é" "Ā" "NaN" "-Infinity"
        "1.5" "1.25" "INT" "2024-02-29" [] [1,2] [1,256] {"n":1} {"Left":{"n":1}} {"documents.Right":{"n":1}}
        {"string":"x"} {"long":1} {"int":"x"} {"null":null} {"null":1} {"map":{"map":1}} {"Kind":"INT"}"#;
    for input in inputs.split_whitespace() {
        for field in ["id", "title", "author", "ratio", "raw", "pair", "choice", "label"] {
            let mut document = json!({"id": 1, "title": null});
            document[field] = serde_json::from_str(input).unwrap();
            reads_alike::<Document>(&document.to_string());
        }
        for field in ["key", "day", "at", "price", "fee", "exact", "closed", "days", "any"] {
            reads_alike::<documents::Entry>(&format!(r#"{{"{field}": {input}}}"#));
        }
        reads_alike::<documents::OverlapsNumbers>(input);
        reads_alike::<documents::OverlapsTexts>(input);
        reads_alike::<documents::OverlapsNoString>(input);
    }
}

fn document(json: serde_json::Value) -> Document {
    serde_json::from_value(json).unwrap()
}

#[test]
fn missing_fields_take_the_schemas_defaults() {
    let expected = json!({
        "id": 1, "title": null, "author": "nobody", "ratio": 0.5, "raw": "ÿ", "pair": "ab", "choice": null,
        "label": "no label",
    });
    assert_eq!(serde_json::to_value(document(json!({"id": 1}))).unwrap(), expected);
    let error = serde_json::from_str::<Document>("{}").unwrap_err().to_string();
    assert!(error.starts_with("missing field `id`"), "{error}");
    reads_alike::<awkward::Defaults>("{}");
    reads_alike::<awkward::NotFinite>("{}");
    reads_alike::<documents::Entry>("{}");
}

#[test]
fn an_error_names_the_field() {
    let error = serde_json::from_str::<Document>(r#"{"id": 1, "raw": "Ā"}"#).unwrap_err();
    assert!(error.to_string().starts_with("raw: in JSON each character"), "{error}");
}

#[test]
fn json_in_the_form_of_serdes_derives_is_read_too() {
    for (choice, expected) in [
        (json!("Null"), DocumentChoice::Null),
        (json!({"Long": 5}), DocumentChoice::Long(5)),
        (json!({"Right": {"n": 5}}), DocumentChoice::Right(Right { n: 5 })),
    ] {
        let read = document(json!({"id": 1, "raw": [0, 255], "pair": [1, 2], "choice": choice}));
        assert_eq!((&read.raw[..], read.pair.0, read.choice), (&[0, 255][..], [1, 2], expected));
    }
    let many = |json| serde_json::from_value::<awkward::UnionsMany>(json).unwrap();
    assert_eq!(many(json!({"Int": 5})), awkward::UnionsMany::Int(5));
    assert_eq!(many(json!({"RightV1Item": {"n": 5}})), awkward::RightV1Item { n: 5 }.into());
    let items = vec![awkward::UnionsManyArrayItem::Double(1.0)];
    assert_eq!(many(json!({"Array": [{"Double": 1.0}]})), items.into());
    let objects = |json| serde_json::from_value::<documents::OverlapsObjects>(json).unwrap();
    assert_eq!(objects(json!({"Map": {"a": {"Left": {"n": 1}}}})), objects(json!({"a": {"n": 1}})));
    // Where both readings fit, plain JSON has the say.
    assert_eq!(many(json!("Null")), String::from("Null").into());
}

#[test]
fn a_binary_format_gets_what_serdes_derives_give() {
    let value = document(json!({"id": 1, "choice": {"long": 5}}));
    let (raw, pair) = (&[255u8][..], &b"ab"[..]);
    let parts =
        (1i64, None::<&str>, Some("nobody"), 0.5, raw, pair, (2u32, 5i64), (0u32, "no label"));
    assert_eq!(bincode::serialize(&value).unwrap(), bincode::serialize(&parts).unwrap());
}

#[test]
fn formats_without_types_are_told_what_each_field_is() {
    let price = "123456789012345678.50".parse().unwrap();
    let row = Row { id: 1, ratio: 0.5, code: Some("007".into()), count: Some(2), price };
    let query = "id=1&ratio=0.5&code=007&count=2&price=123456789012345678.50";
    assert_eq!(serde_urlencoded::to_string(&row).unwrap(), query);
    assert_eq!(serde_urlencoded::from_str::<Row>(query).unwrap(), row);
    let table = "id,ratio,code,count,price\n1,0.5,007,2,123456789012345678.50\n";
    let mut rows = csv::Reader::from_reader(table.as_bytes());
    assert_eq!(rows.deserialize::<Row>().next().unwrap().unwrap(), row);
}

#[test]
fn generated_types_convert_to_dynamic_values_by_serde() {
    let typed = document(json!({"id": 1, "choice": {"long": 5}}));
    let value = Value::from_serde(&typed, &Document::schema()).unwrap();
    assert_eq!(value, Value::from_typed(&typed).unwrap());
    assert_eq!(value.to_serde::<Document>().unwrap(), typed);
}

#[test]
fn the_users_attributes_take_precedence() {
    mod custom {
        fn count<S: serde::Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
            out.serialize_u64(bytes.len() as u64)
        }

        avro_ipc::include_protocol!(
            "tests/codegen/protocols/documents.avdl",
            serde,
            attribute(
                "*" = #[serde(deny_unknown_fields)],
                "DocumentLabel" = #[serde(rename_all = "UPPERCASE")],
                "documents.Right" = #[serde(transparent)],
                "documents.Document.author" = #[serde(skip_serializing_if = "Option::is_none")],
                "documents.Document.ratio" = #[cfg_attr(all(), serde(default))],
                "documents.Document.raw" = #[serde(serialize_with = "count")],
                "documents.Document.id" = #[serde(alias = "number")],
            ),
        );
    }
    let given = json!({"number": 1, "choice": {"Right": 5}});
    let read: custom::Document = serde_json::from_value(given).unwrap();
    let expected = json!({
        "id": 1, "title": null, "ratio": 0.0, "raw": 1, "pair": "ab", "choice": {"documents.Right": 5},
        "label": {"STRING": "no label"},
    });
    assert_eq!(serde_json::to_value(read).unwrap(), expected);
    assert!(serde_json::from_value::<custom::Document>(json!({"id": 1, "other": 2})).is_err());
}

#[test]
fn deeply_nested_unions_are_written_and_read_without_repeating_the_work() {
    let text = (0..40).fold(r#"{"children":[],"edge":null}"#.to_owned(), |tree, _| {
        format!(r#"{{"children":[],"edge":{{"to":{tree}}}}}"#)
    });
    let tree: awkward::Tree = serde_json::from_str(&text).unwrap();
    assert_eq!(serde_json::to_string(&tree).unwrap(), text);
}

#[test]
fn a_default_that_does_not_fit_leaves_its_field_required() {
    avro_ipc::include_protocol!("tests/codegen/protocols/sloppy.avsc", serde);
    let text = r#"{"count":1,"id":"123e4567-e89b-12d3-a456-426614174000"}"#;
    assert_eq!(
        serde_json::to_string(&serde_json::from_str::<Sloppy>(text).unwrap()).unwrap(),
        text
    );
    let error = serde_json::from_str::<Sloppy>(r#"{"count":1}"#).unwrap_err().to_string();
    assert!(error.starts_with("missing field `id`"), "{error}");
}
