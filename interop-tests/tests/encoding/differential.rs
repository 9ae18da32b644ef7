//! Seeded random schemas, changes to them, and values: we and Java must agree on all of them.
//!
//! `AVRO_SEEDS` sets the number of schemas, for a longer run.

use std::collections::BTreeMap;
use std::ops::Range;

use avro_ipc::DataError;
use avro_ipc::codec::{DecodeLimits, Decoder};
use avro_ipc::dynamic::{Sampler, Value};
use avro_ipc::schema::{Json, Plan, Schema};
use interop_tests::{Peer, Runtime};
use serde_json::json;

use crate::random_schemas::{Evolution, evolution};
use crate::unhex;

const VALUES_PER_SCHEMA: usize = 3;

fn seeds() -> Range<u64> {
    0..std::env::var("AVRO_SEEDS").map_or(1000, |count| count.parse().unwrap())
}

fn samples(schema: &Schema, seed: u64) -> Vec<Value> {
    let mut sampler = Sampler::new(seed).with_edge_cases();
    (0..VALUES_PER_SCHEMA).map(|_| sampler.sample(schema).unwrap()).collect()
}

#[test]
fn schemas_print_and_values_encode_as_in_java() {
    let mut java = Peer::start(Runtime::Java);
    for seed in seeds() {
        let text = evolution(seed).new;
        let schema = Schema::parse(&text).unwrap();
        assert_eq!(java.ask("print_schema", json!({"schema": text})), schema.to_string());

        for value in samples(&schema, seed) {
            let json = value.to_avro_json(&schema).unwrap().to_string();
            let bytes = value.to_vec(&schema).unwrap();
            if bytes.is_empty() {
                // Java's JSON encoder writes nothing for some of these.
                continue;
            }
            let hex = hex::encode(&bytes);
            let context = format!("seed {seed}: {json} as {text}");
            let mut ask = |command, arguments| java.try_ask(command, arguments).expect(&context);

            let seen = ask("decode", json!({"schema": text, "hex": hex})).to_string();
            let seen = Value::from_avro_json(&Json::parse(&seen).unwrap(), &schema).unwrap();
            assert_eq!(seen, value, "{context}");
            let rewritten = ask("resolve", json!({"writer": text, "reader": text, "hex": hex}));
            assert_eq!(rewritten, hex, "{context}");
            assert_eq!(Value::from_slice(&bytes, &schema).unwrap(), value, "{context}");
            // Java 1.12.1 writes "Infinity" in JSON, but cannot read it.
            if !json.contains("Infinity") {
                assert_eq!(ask("encode", json!({"schema": text, "json": json})), hex, "{context}");
            }
        }
    }
}

/// How one value fared on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    SameValue,
    BothRefused,
    /// Java lets a record stand in for another in a union if its fields fit.
    OtherRecordInUnion,
    /// Java passes the raw value on when the unit, scale or format differs.
    OtherMeaning,
    /// Java lets any bytes pass for a string.
    InvalidUtf8,
    /// Java rejects the writer's own default once it has renamed a field in it by an alias.
    JavaFault,
}

struct Case<'a> {
    writer: &'a str,
    reader: &'a str,
    changes: &'a [&'a str],
}

impl Case<'_> {
    fn compare(&self, java: &mut Peer, seed: u64) -> Vec<Outcome> {
        let [writer, reader] = [self.writer, self.reader].map(|text| Schema::parse(text).unwrap());
        let plan = Plan::new(&writer, &reader);
        let compare = |value: Value| {
            let bytes = value.to_vec(&writer).unwrap();
            let mut input = Decoder::from_slice(&bytes, DecodeLimits::default());
            let ours = Value::read(&mut input, &reader, Some(&plan));
            let hex = hex::encode(&bytes);
            let arguments = json!({"writer": self.writer, "reader": self.reader, "hex": hex});
            let theirs = java.try_ask("resolve", arguments.clone());

            let outcome = match (&ours, &theirs) {
                (Ok(ours), Ok(theirs)) => {
                    let theirs = Value::from_slice(&unhex(theirs), &reader);
                    let is_same = input.remaining() == 0 && theirs.is_ok_and(|v| v == *ours);
                    is_same.then_some(Outcome::SameValue)
                }
                (Err(_), Err(_)) => Some(Outcome::BothRefused),
                (Err(ours), Ok(_)) => self.departure(ours),
                (Ok(_), Err(theirs)) => (theirs.contains("Invalid default for field")
                    && self.changes.contains(&"rename field with alias"))
                .then_some(Outcome::JavaFault),
            };
            outcome.unwrap_or_else(|| panic!("seed {seed}: {ours:?}, {theirs:?} for {arguments}"))
        };
        samples(&writer, seed).into_iter().map(compare).collect()
    }

    /// Which of our documented departures from Java an error is, if any.
    fn departure(&self, error: &DataError) -> Option<Outcome> {
        let reason = error.reason().to_string();
        if let Some(rest) = reason.strip_prefix("the writer's record `") {
            let (name, _) = rest.split_once('`')?;
            let is_unknown = !self.reader.contains(&format!("{name:?}"));
            let was_removed =
                ["drop branch", "leave union"].iter().any(|c| self.changes.contains(c));
            return (is_unknown || was_removed).then_some(Outcome::OtherRecordInUnion);
        }
        if reason.contains("change its meaning") || reason.starts_with("a big-decimal is not") {
            return Some(Outcome::OtherMeaning);
        }
        reason.contains("not valid UTF-8").then_some(Outcome::InvalidUtf8)
    }
}

#[test]
fn values_resolve_as_in_java() {
    let mut java = Peer::start(Runtime::Java);
    let mut tally = BTreeMap::new();
    for seed in seeds() {
        let Evolution { old, new, changes } = &evolution(seed);
        for (writer, reader) in [(old, new), (new, old)] {
            let mut outcomes = Case { writer, reader, changes }.compare(&mut java, seed);
            if outcomes.contains(&Outcome::OtherMeaning) {
                // Without the logical types, that reason is gone.
                let [writer, reader] = &[writer, reader].map(|s| s.replace("logicalType", "hint"));
                let plain = Case { writer, reader, changes }.compare(&mut java, seed);
                assert!(!plain.contains(&Outcome::OtherMeaning), "seed {seed}");
                outcomes.extend(plain);
            }
            outcomes.into_iter().for_each(|outcome| *tally.entry(outcome).or_insert(0) += 1);
        }
    }

    println!("{tally:?}");
    let share = |outcome| tally[&outcome] * 100 / tally.values().sum::<usize>();
    assert!(share(Outcome::SameValue) >= 60, "{tally:?}");
    assert!(share(Outcome::SameValue) + share(Outcome::BothRefused) >= 95, "{tally:?}");
}
