//! The sampler, on schemas that make finishing hard.

use avro_ipc::codec::DataErrorKind;
use avro_ipc::dynamic::Sampler;

use crate::{ORDER, schema};

#[test]
fn a_seed_fixes_the_values() {
    let sample = |seed| Sampler::new(seed).sample(&schema(ORDER)).unwrap();
    assert_eq!(sample(1), sample(1));
    assert_ne!(sample(1), sample(2));
    assert!(sample(1)["coupon"].as_str().is_some() && sample(1)["items"][0].as_record().is_some());
}

#[test]
fn a_recursive_schema_without_null_still_ends() {
    let tree = schema(
        "{'type': 'record', 'name': 'Tree', 'fields': [{'name': 'node', 'type': [
            {'type': 'record', 'name': 'Fork', 'fields': [
                {'name': 'a', 'type': 'Tree'}, {'name': 'b', 'type': 'Tree'}, {'name': 'c', 'type': 'Tree'}]},
            {'type': 'record', 'name': 'Endless', 'fields': [{'name': 'again', 'type': 'Endless'}]},
            'int']}]}",
    );
    let mut sampler = Sampler::new(0).with_edge_cases();
    for _ in 0..200 {
        assert!(sampler.sample(&tree).unwrap().to_vec(&tree).unwrap().len() < 4096);
    }
}

#[test]
fn a_schema_without_a_usable_value_is_an_error() {
    let kind = |text| Sampler::new(0).sample(&schema(text)).unwrap_err().kind();
    assert_eq!(
        kind("{'type': 'record', 'name': 'R', 'fields': [{'name': 'r', 'type': 'R'}]}"),
        DataErrorKind::Invalid
    );
    assert_eq!(kind("[]"), DataErrorKind::Invalid);
    assert_eq!(kind("{'type': 'fixed', 'name': 'F', 'size': 2000000000}"), DataErrorKind::Limit);
}
