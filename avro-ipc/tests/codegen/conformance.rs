//! Holds a generated type to the dynamic codec on random values. The corpus check compiles this file too.

use avro_ipc::Avro;
use avro_ipc::codec::{self, DecodeLimits, Decoder};
use avro_ipc::dynamic::{Sampler, Value};
use avro_ipc::schema::{Json, Plan, Schema};

/// Checks `decode` and `encode`, and then `resolve` from a writer that has everything in the opposite order.
pub(crate) fn check<T: Avro>() {
    let own = T::schema();
    let mut text = Json::parse(&own.to_string()).unwrap();
    reverse(&mut text);
    let reversed = Schema::parse(&text.to_string()).unwrap();
    let (plan, name) = (Plan::new(&reversed, &own), std::any::type_name::<T>());
    let mut sampler = Sampler::new(7).with_edge_cases();
    for _ in 0..20 {
        let bytes = sampler.sample(&own).unwrap().to_vec(&own).unwrap();
        let typed: T = codec::from_slice(&bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(codec::to_vec(&typed).unwrap(), bytes, "{name}");

        let bytes = sampler.sample(&reversed).unwrap().to_vec(&reversed).unwrap();
        let input = || Decoder::from_slice(&bytes, DecodeLimits::default());
        let dynamic = Value::read(&mut input(), &own, Some(&plan)).unwrap();
        let typed: T = input().read(Some(&plan)).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(codec::to_vec(&typed).unwrap(), dynamic.to_vec(&own).unwrap(), "{name}");
    }
}

/// Reverses fields, symbols and branches.
fn reverse(json: &mut Json) {
    match json {
        Json::Array(items) => {
            items.reverse();
            items.iter_mut().for_each(reverse);
        }
        Json::Object(object) => {
            let parts = ["type", "fields", "symbols", "items", "values"];
            object
                .iter_mut()
                .filter(|(key, _)| parts.contains(&key.as_str()))
                .for_each(|(_, part)| reverse(part));
        }
        _ => {}
    }
}
