//! Seeded properties over random schemas, values and evolutions.

use avro_ipc::codec::DataErrorKind;
use avro_ipc::dynamic::{Sampler, Value};
use avro_ipc::schema::compatibility::{Mode, check_schemas};
use avro_ipc::schema::{Json, Plan, Schema};

use crate::random_schemas::evolution;
use crate::{resolve, schema};

const SEEDS: u64 = 1500;

fn samples(seed: u64, schema: &Schema, count: usize) -> impl Iterator<Item = Value> {
    let mut sampler = Sampler::new(seed).with_edge_cases();
    (0..count).map(move |_| sampler.sample(schema).unwrap())
}

fn for_each_sample(check: impl Fn(&Schema, &Value)) {
    for seed in 0..SEEDS {
        let ty = schema(&evolution(seed).new);
        samples(seed, &ty, 6)
            .chain(Sampler::new(seed).sample(&ty))
            .for_each(|value| check(&ty, &value));
    }
}

#[test]
fn values_survive_the_binary_encoding_and_fitting() {
    for_each_sample(|ty, value| {
        let bytes = value.to_vec(ty).unwrap();
        assert_eq!(Value::from_slice(&bytes, ty).as_ref(), Ok(value), "{ty}");
        assert_eq!(value.fit(ty).as_ref(), Ok(value), "{ty}");
        let twin = schema(&ty.to_string());
        assert_eq!(value.to_vec(&twin), Ok(bytes), "{ty}");
    });
}

#[test]
fn values_survive_both_kinds_of_json_text() {
    for_each_sample(|ty, value| {
        let plain = value.to_json(ty).unwrap().to_string();
        assert_eq!(
            Value::from_json(&Json::parse(&plain).unwrap(), ty).as_ref(),
            Ok(value),
            "{ty}\n{plain}"
        );
        if ty.root().as_record().is_some() {
            assert_eq!(value.to_string(), plain);
        }
        let avro = value.to_avro_json(ty).unwrap().to_string();
        assert_eq!(
            Value::from_avro_json(&Json::parse(&avro).unwrap(), ty).as_ref(),
            Ok(value),
            "{ty}\n{avro}"
        );
    });
}

#[test]
fn damaged_bytes_give_an_error_or_a_value_that_can_be_shown() {
    for_each_sample(|ty, value| {
        let mut bytes = value.to_vec(ty).unwrap();
        let mut rng = fastrand::Rng::with_seed(bytes.iter().map(|&byte| u64::from(byte)).sum());
        let Some(place) = rng.choice(0..bytes.len()) else { return };
        assert!(Value::from_slice(&bytes[..place], ty).is_err(), "{ty}");
        bytes[place] = rng.u8(..);
        if let Ok(other) = Value::from_slice(&bytes, ty) {
            assert!(other.to_json(ty).is_ok() && other.to_avro_json(ty).is_ok(), "{ty}\n{other:?}");
        }
    });
}

/// Checks one direction, and tells whether the report called it compatible.
fn report_agrees_with_reader(seed: u64, writer: &Schema, reader: &Schema) -> bool {
    let report = check_schemas(reader, std::slice::from_ref(writer), Mode::Backward);
    let plan = Plan::new(writer, reader);
    // A break can hide behind several unions, so finding one can take many values.
    let attempts = if report.is_compatible() { 20 } else { 20_000 };
    for value in samples(seed, writer, attempts) {
        match resolve(&value.to_vec(writer).unwrap(), &plan) {
            Ok(read) => assert!(read.to_json(reader).is_ok(), "{writer}\n{reader}\n{read:?}"),
            Err(error) if error.kind() == DataErrorKind::Incompatible => {
                let is_listed = report.breaks().iter().any(|found| found.cause() == error.reason());
                assert!(is_listed, "{writer}\n{reader}\nreader: {error}\nreport: {report}");
                return false;
            }
            // The types resolve, but these bytes are no text or no big-decimal.
            Err(error) => assert!(
                ["UTF-8", "big-decimal"].iter().any(|cause| error.reason().contains(cause)),
                "{writer}\n{reader}\n{error}"
            ),
        }
    }
    assert!(report.is_compatible(), "{writer}\n{reader}\nnothing failed, despite {report}");
    true
}

#[test]
fn the_compatibility_report_agrees_with_the_reader() {
    let mut verdicts = [0, 0];
    for seed in 0..SEEDS {
        let versions = evolution(seed);
        let (old, new) = (schema(&versions.old), schema(&versions.new));
        for (writer, reader) in [(&old, &new), (&new, &old)] {
            verdicts[usize::from(report_agrees_with_reader(seed, writer, reader))] += 1;
        }
    }
    assert!(verdicts.iter().all(|&count| count > SEEDS / 3), "{verdicts:?}");
}

#[test]
fn changes_of_order_alone_change_no_value() {
    let mut checked = 0;
    for seed in 0..SEEDS * 4 {
        let versions = evolution(seed);
        if !versions.changes.iter().all(|change| change.starts_with("reorder")) {
            continue;
        }
        let (old, new) = (schema(&versions.old), schema(&versions.new));
        let plan = Plan::new(&old, &new);
        for value in samples(seed, &old, 10) {
            assert_eq!(
                resolve(&value.to_vec(&old).unwrap(), &plan),
                value.fit(&new),
                "{old}\n{new}"
            );
            checked += usize::from(!plan.is_same());
        }
    }
    assert!(checked > 500, "{checked}");
}
