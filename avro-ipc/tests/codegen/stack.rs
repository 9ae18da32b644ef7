//! No value within the limits overflows a small stack.

use std::collections::HashMap;

use avro_ipc::codec::{self, DataErrorKind, DecodeLimits, Decoder};
use avro_ipc::dynamic::Value;
use avro_ipc::schema::{Json, Plan, Schema};
use avro_ipc::{Avro, DataError};

use crate::support::on_a_small_stack;

/// Calls `$define` with 40 field names.
macro_rules! with_40_names {
    ($define:ident!($($arguments:tt)*)) => {
        $define!($($arguments)*;
            a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 b0 b1 b2 b3 b4 b5 b6 b7 b8 b9
            c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 d0 d1 d2 d3 d4 d5 d6 d7 d8 d9);
    };
}

macro_rules! record {
    ($name:ident, $field:ty, $next:ty; $($names:ident)+) => {
        #[derive(Avro)]
        struct $name { next: $next, $($names: $field),+ }
    };
}

with_40_names!(record!(Leaf, Option<String>, ()));
with_40_names!(record!(Wide, Option<String>, Option<Box<Wide>>));
with_40_names!(record!(Boxed, Leaf, Option<Box<Boxed>>));
with_40_names!(record!(Listed, Leaf, Vec<Listed>));
with_40_names!(record!(Mapped, Leaf, HashMap<String, Mapped>));

#[derive(Avro)]
struct Padded {
    next: Option<Box<Padded>>,
    padding: [u8; 8192],
}

/// Checks a chain of `T`s that each start with `open`, and end with `close` and `rest` zeros. The last has no next.
fn assert_reads_up_to<T: Avro>(most: usize, open: &[u8], close: &[u8], rest: usize) {
    let chain = |len: usize| {
        let ends = [close, &vec![0; rest]].concat().repeat(len - 1);
        [open.repeat(len - 1), vec![0; 1 + rest], ends].concat()
    };
    let (deepest, too_deep) = (chain(most), chain(most + 1));
    // With one more branch in its unions, every record of the writer has to be resolved.
    let writer = T::schema().to_string().replace(r#""]"#, r#"","boolean"]"#);
    let plan = Plan::new(&Schema::parse(&writer).unwrap(), &T::schema());
    assert!(!plan.is_same());
    on_a_small_stack(move || {
        for plan in [None, Some(&plan)] {
            assert!(pass_on::<T>(&deepest, plan).unwrap() == deepest);
            assert_eq!(pass_on::<T>(&too_deep, plan).unwrap_err().kind(), DataErrorKind::Limit);
        }
    });
}

fn pass_on<T: Avro>(bytes: &[u8], plan: Option<&Plan>) -> Result<Vec<u8>, DataError> {
    match &Decoder::from_slice(bytes, DecodeLimits::default()).read::<T>(plan) {
        Ok(value) => codec::to_vec(value),
        Err(error) => Err(error.clone()),
    }
}

#[test]
fn wide_records_nest_up_to_the_limit() {
    assert_reads_up_to::<Wide>(256, &[2], &[], 40);
    assert_reads_up_to::<Padded>(256, &[2], &[], 8192);
}

#[test]
fn records_of_wide_records_nest_up_to_the_limit() {
    assert_reads_up_to::<Boxed>(255, &[2], &[], 1600);
    assert_reads_up_to::<Listed>(128, &[2], &[0], 1600);
    assert_reads_up_to::<Mapped>(128, &[2, 0], &[0], 1600);
}

/// Runs `check` on the deepest dynamic value of each kind of nesting, with its schema and its encoding.
fn with_deepest_values(check: fn(&Value, &Schema, &[u8])) {
    let record = |next: &str| {
        format!(
            r#"{{"type":"record","name":"R","fields":[{{"name":"next","type":["null",{next},"int"]}}]}}"#
        )
    };
    let nested = |head: &str| {
        format!(r#"["null",{head}"#).repeat(256) + r#"["null","int"]"# + &"}]".repeat(256)
    };
    for (text, bytes) in [
        (record(r#""R""#), [vec![2; 255], vec![0]].concat()),
        (nested(r#"{"type":"array","items":"#), [[2, 2].repeat(256), vec![0; 257]].concat()),
        (nested(r#"{"type":"map","values":"#), [[2, 2, 0].repeat(256), vec![0; 257]].concat()),
    ] {
        on_a_small_stack(move || {
            let schema = Schema::parse(&text).unwrap();
            check(&Value::from_slice(&bytes, &schema).unwrap(), &schema, &bytes);
        });
    }
}

#[test]
fn the_deepest_dynamic_values_are_written_copied_and_shown() {
    with_deepest_values(|value, schema, bytes| {
        assert_eq!(value.clone().to_vec(schema).unwrap(), bytes);
        assert!(format!("{value:?}").contains("Null"));
    });
}

#[test]
fn the_deepest_dynamic_values_are_resolved_and_skipped() {
    with_deepest_values(|value, schema, bytes| {
        let read = |writer: &str, reader: &Schema, max_depth| {
            let plan = Plan::new(&Schema::parse_with_depth(writer, max_depth).unwrap(), reader);
            assert!(!plan.is_same());
            let limits = DecodeLimits { max_depth, ..DecodeLimits::default() };
            let mut input = Decoder::from_slice(bytes, limits);
            let value = Value::read(&mut input, reader, Some(&plan)).unwrap();
            assert_eq!(input.remaining(), 0);
            value
        };
        let writer = schema.to_string().replace(r#""int""#, r#""float""#);
        assert!(read(&writer, schema, 256) == *value);
        let holder =
            |fields: &str| format!(r#"{{"type":"record","name":"H","fields":[{fields}]}}"#);
        let writer = holder(&format!(r#"{{"name":"old","type":{schema}}}"#));
        assert_eq!(read(&writer, &Schema::parse(&holder("")).unwrap(), 257).to_string(), "{}");
    });
}

#[test]
fn the_deepest_dynamic_values_are_fitted() {
    with_deepest_values(|value, schema, _| assert!(value.fit(schema).unwrap() == *value));
}

#[test]
fn the_deepest_dynamic_values_pass_through_plain_json() {
    with_deepest_values(|value, schema, _| {
        let text = value.to_json(schema).unwrap().to_string();
        assert!(value.to_string().contains("null"));
        let json = Json::parse_with_depth(&text, 512).unwrap();
        assert!(Value::from_json(&json, schema).unwrap() == *value);
    });
}

#[test]
fn the_deepest_dynamic_values_pass_through_avros_json() {
    with_deepest_values(|value, schema, _| {
        let text = value.to_avro_json(schema).unwrap().to_string();
        let json = Json::parse_with_depth(&text, 512).unwrap();
        assert!(Value::from_avro_json(&json, schema).unwrap() == *value);
    });
}

#[test]
fn a_panic_on_another_stack_reaches_the_caller_and_leaves_the_thread_usable() {
    on_a_small_stack(|| {
        let read = || {
            let mut input = Decoder::from_slice(&[2, 0, 0], DecodeLimits::default());
            input.array::<Boxed>(|_| std::panic::resume_unwind(Box::new(7))).map(drop)
        };
        assert_eq!(std::panic::catch_unwind(read).unwrap_err().downcast_ref(), Some(&7));
        let bytes = [vec![2; 254], vec![0; 1 + 255 * 1600]].concat();
        assert!(pass_on::<Boxed>(&bytes, None).unwrap() == bytes);
    });
}
