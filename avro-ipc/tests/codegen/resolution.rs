//! Typed values that were written with another schema.

use std::collections::BTreeMap;
use std::fmt::Debug;

use avro_ipc::codec::{DataErrorKind, DecodeLimits, Decoder, to_vec};
use avro_ipc::dynamic::Value;
use avro_ipc::logical::{Date, TimestampMicros, TimestampMillis};
use avro_ipc::schema::{Plan, Schema};
use avro_ipc::{Avro, Bytes, Map};

use crate::support::{evolve, longs, resolve, written};

#[derive(Avro, Debug, PartialEq)]
struct Kept {
    kept: i32,
}

/// A record with a field of the type `dropped` before the one that [`Kept`] has.
fn with_dropped(dropped: &str) -> String {
    let fields =
        format!(r#"{{"name": "dropped", "type": {dropped}}}, {{"name": "kept", "type": "int"}}"#);
    format!(r#"{{"type": "record", "name": "Kept", "fields": [{fields}]}}"#)
}

#[test]
fn fields_are_added_dropped_reordered_promoted_and_renamed() {
    #[derive(Avro)]
    struct Old {
        count: i32,
        gone: Map<Vec<Option<String>>>,
        ratio: f32,
        old_name: String,
        scores: Vec<i64>,
    }
    #[derive(Avro, Debug, PartialEq)]
    struct New {
        scores: Vec<Option<f64>>,
        #[avro(alias = "old_name", default = "the default")]
        new_name: String,
        #[avro(default = Bytes::from_static(&[255]))]
        added: Bytes,
        ratio: f64,
        count: i64,
    }
    let gone = Map::from([("k", vec![None, Some("v".into())])]);
    let old = Old { count: -3, gone, ratio: 0.5, old_name: "written".into(), scores: vec![9] };
    let new = New {
        scores: vec![Some(9.0)],
        new_name: "written".into(),
        added: vec![255].into(),
        ratio: 0.5,
        count: -3,
    };
    assert_eq!(evolve(&old), Ok(new));
}

#[test]
fn records_in_a_union_match_by_name_and_then_resolve() {
    #[derive(Avro)]
    enum Written {
        Debit { cents: i32 },
        Credit { cents: i32 },
        Refund { cents: i32 },
    }
    #[derive(Avro, Debug, PartialEq)]
    enum Read {
        Credit {
            #[avro(default = true)]
            settled: bool,
            cents: i64,
        },
        Debit {
            cents: i32,
        },
    }
    assert_eq!(evolve(&Written::Debit { cents: 1 }), Ok(Read::Debit { cents: 1 }));
    assert_eq!(evolve(&Written::Credit { cents: 2 }), Ok(Read::Credit { settled: true, cents: 2 }));
    assert_eq!(
        evolve::<Read, _>(&Written::Refund { cents: 3 }).unwrap_err().kind(),
        DataErrorKind::Incompatible
    );
}

#[test]
fn an_unchanged_record_is_read_out_of_a_union() {
    #[derive(Avro, Clone, Copy, Debug, PartialEq)]
    struct Point {
        x: i32,
        y: i32,
    }
    let point = Point { x: 1, y: 2 };
    assert_eq!(evolve(&Some(point)), Ok(point));
    assert_eq!(evolve(&point), Ok(Some(point)));
}

#[test]
fn a_date_is_read_as_an_int_but_nothing_is_cut_or_rescaled() {
    assert_eq!(evolve(&Date(7)), Ok(7));
    assert_eq!(evolve::<i32, i64>(&7).unwrap_err().kind(), DataErrorKind::Incompatible);
    assert_eq!(
        evolve::<TimestampMicros, _>(&TimestampMillis(7)).unwrap_err().kind(),
        DataErrorKind::Incompatible
    );
}

#[test]
fn an_unknown_symbol_takes_the_default_or_fails_alone() {
    #[derive(Avro, Debug, PartialEq)]
    #[avro(rename = "E")]
    enum Open {
        B,
        #[avro(default)]
        Other,
    }
    #[derive(Avro, Debug, PartialEq)]
    #[avro(rename = "E")]
    enum Closed {
        B,
    }
    let writer = r#"{"type": "enum", "name": "E", "symbols": ["A", "B"]}"#;
    assert_eq!((resolve(writer, &[0]), resolve(writer, &[2])), (Ok(Open::Other), Ok(Open::B)));
    assert_eq!(resolve(writer, &[2]), Ok(Closed::B));
    assert_eq!(resolve::<Closed>(writer, &[0]).unwrap_err().kind(), DataErrorKind::Incompatible);
}

#[test]
fn failure_is_lazy_and_names_the_path() {
    #[derive(Avro)]
    struct Outer<T> {
        rows: Vec<Map<T>>,
    }
    let outer = |value| Outer { rows: vec![Map::new(), Map::from([("k", value)])] };
    assert_eq!(evolve::<Outer<i32>, _>(&outer(Some(1))).unwrap().rows[1]["k"], 1);
    assert_eq!(evolve::<Outer<i32>, _>(&outer(None)).err().unwrap().path(), r#"rows[1]["k"]"#);
}

#[test]
fn blocks_with_a_size_are_read_and_skipped_by_it() {
    assert_eq!(
        resolve(r#"{"type": "array", "items": "long"}"#, &longs(&[-2, 2, 5, 6, 1, 7, 0])),
        Ok(vec![5i64, 6, 7])
    );
    let map = written(|out| {
        out.raw(&longs(&[-1, 3]));
        out.string("k");
        out.raw(&longs(&[5, 0]));
    });
    assert_eq!(resolve(r#"{"type": "map", "values": "int"}"#, &map), Ok(Map::from([("k", 5)])));

    // The block's bytes are no strings, so only its size can lead past it.
    let bytes = [&longs(&[-1000, 3])[..], &[0xff; 3], &longs(&[0, 4])].concat();
    assert_eq!(
        resolve(&with_dropped(r#"{"type": "array", "items": "string"}"#), &bytes),
        Ok(Kept { kept: 4 })
    );
}

#[test]
fn skipping_costs_nothing_for_items_of_zero_width() {
    let writer = with_dropped(r#"{"type": "array", "items": "null"}"#);
    assert_eq!(resolve(&writer, &longs(&[i64::MAX, 0, 4])), Ok(Kept { kept: 4 }));
}

#[test]
fn skipping_respects_the_depth_limit() {
    let list = r#"{"type": "record", "name": "L", "fields": [
        {"name": "next", "type": ["null", "L"]}, {"name": "n", "type": "int"}]}"#;
    let bytes = |nodes: usize| [vec![2; nodes - 1], vec![0; nodes + 1], vec![8]].concat();
    assert_eq!(resolve(&with_dropped(list), &bytes(100)), Ok(Kept { kept: 4 }));
    let error = resolve::<Kept>(&with_dropped(list), &bytes(100_000)).unwrap_err();
    assert!(error.to_string().contains("Limits::max_depth"), "{error}");
}

#[test]
fn a_plan_for_another_type_is_an_error() {
    let plan = Plan::new(&i32::schema(), &f64::schema());
    let error =
        Decoder::from_slice(&[0], DecodeLimits::default()).read::<Kept>(Some(&plan)).unwrap_err();
    assert_eq!(error.kind(), DataErrorKind::Invalid);
}

#[test]
fn a_plan_for_a_narrower_reader_makes_up_no_number() {
    #[derive(Avro, Debug)]
    struct Wider {
        kept: i32,
        more: i64,
    }
    let plan = Plan::new(&Wider::schema(), &Kept::schema());
    let error = Decoder::from_slice(&[2, 4], DecodeLimits::default()).read::<Wider>(Some(&plan));
    assert!(error.unwrap_err().to_string().contains("made for another type"));
}

#[test]
fn every_added_field_gets_its_default_whether_or_not_that_is_encoded_as_zeros() {
    fn check<T: Avro + PartialEq + Debug>(defaults: impl Fn() -> [T; 2]) {
        #[derive(Avro, Debug, PartialEq)]
        #[avro(rename = "Kept")]
        struct Added<T> {
            added: T,
            kept: i32,
        }
        for added in defaults() {
            let ty = T::schema();
            let default = Value::from_slice(&to_vec(&added).unwrap(), &ty).unwrap();
            let reader = with_dropped(&format!(r#"{ty}, "default": {default}"#));
            let plan = Plan::new(&Kept::schema(), &Schema::parse(&reader).unwrap());
            let mut input = Decoder::from_slice(&[14], DecodeLimits::default());
            let read: Added<T> = input.read(Some(&plan)).unwrap();
            assert_eq!(format!("{read:?}"), format!("{:?}", Added { added, kept: 7 }));
        }
    }
    #[derive(Avro, Debug, PartialEq)]
    enum Symbol {
        First,
        Second,
    }
    check(|| [false, true]);
    check(|| [0i32, -1]);
    check(|| [0i64, 64]);
    check(|| [0u16, 1]);
    check(|| [0.0f32, 0.5]);
    check(|| [0.0f64, -0.0]);
    check(|| [String::new(), "\0".into()]);
    check(|| [None, Some(0i32)]);
    check(|| [vec![], vec![0i32]]);
    check(|| [Map::new(), Map::from([("", 0i32)])]);
    check(|| [BTreeMap::new(), BTreeMap::from([(String::new(), 0i32)])]);
    check(|| [Symbol::First, Symbol::Second]);
}

#[test]
fn a_zero_default_in_a_union_with_null_last_is_not_null() {
    #[derive(Avro, Debug, PartialEq)]
    struct Added {
        kept: i32,
        #[avro(default = Some(0))]
        added: Option<i32>,
    }
    assert_eq!(evolve::<Added, _>(&Kept { kept: 7 }).unwrap(), Added { kept: 7, added: Some(0) });
}
