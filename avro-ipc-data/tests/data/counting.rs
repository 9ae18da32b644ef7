//! A writer's limits, for what the encoder cannot count as it goes: hand-written types and defaults.

use std::collections::VecDeque;

use avro_ipc_codec::binary::{DecodeLimits, Decoder, Encoder};
use avro_ipc_codec::private::{self, LargeFixed};
use avro_ipc_codec::schema::{Builder, Schema, TypeId};
use avro_ipc_codec::value::Value;
use avro_ipc_codec::{Avro, DataError, Map, typed};
use avro_ipc_data::container::{Reader, Writer};
use avro_ipc_data::message::{SchemaId, Serializer};

fn assert_refused<T: Avro>(value: &T) {
    let mut writer = Writer::new(Vec::new()).unwrap();
    let error = writer.write(value).unwrap_err().to_string();
    assert!(error.contains("limit"), "{error}");
    assert_eq!(Reader::new(&writer.finish().unwrap()[..]).unwrap().values().count(), 0);
}

#[derive(Avro, Clone, Default)]
struct Three<T> {
    a: T,
    b: T,
    c: T,
}

/// A collection by hand, on `Encoder::array` and `Decoder::array`.
struct Queue<T>(VecDeque<T>);

impl<T: Avro> Avro for Queue<T> {
    fn describe(builder: &mut Builder) -> TypeId {
        <Vec<T> as Avro>::describe(builder)
    }
    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        out.array(&self.0, |item, out| Avro::encode(item, out))
    }
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        input.array(|input| T::decode(input)).map(|items| Self(items.into()))
    }
}

#[test]
fn a_hand_written_array_that_no_reader_takes_is_refused() {
    assert_refused(&Queue(vec![None::<[u8; 1024]>; 70_000].into()));
}

struct Table<T>(Vec<(String, T)>);

impl<T: Avro> Avro for Table<T> {
    fn describe(builder: &mut Builder) -> TypeId {
        <Map<T> as Avro>::describe(builder)
    }
    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        out.map(self.0.iter().map(|(key, value)| (key, value)), |item, out| Avro::encode(item, out))
    }
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        input
            .map(
                Vec::reserve,
                |input| T::decode(input),
                |all, key, value| all.push((key.to_owned(), value)),
            )
            .map(Self)
    }
}

#[test]
fn a_hand_written_map_that_no_reader_takes_is_refused() {
    assert_refused(&Table((0..70_000).map(|key| (key.to_string(), None::<[u8; 1024]>)).collect()));
}

/// A record by hand, which does not tell the encoder how many fields it has.
#[derive(Clone)]
struct ByHand;

impl Avro for ByHand {
    fn describe(builder: &mut Builder) -> TypeId {
        <Three<()> as Avro>::describe(builder)
    }
    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        out.enter()?;
        out.leave();
        Ok(())
    }
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        input.enter()?;
        input.leave();
        Ok(Self)
    }
}

#[test]
fn a_hand_written_record_that_no_reader_takes_is_refused() {
    assert_refused(&vec![ByHand; 40_000]);
}

/// Passes on a value that is already encoded.
struct Encoded(Encoder);

impl Avro for Encoded {
    fn describe(builder: &mut Builder) -> TypeId {
        <Vec<()> as Avro>::describe(builder)
    }
    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        out.append(&self.0);
        Ok(())
    }
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        let mut out = Encoder::new();
        Avro::encode(&Vec::<()>::decode(input)?, &mut out)?;
        Ok(Self(out))
    }
}

#[test]
fn an_appended_encoder_that_no_reader_takes_is_refused() {
    let mut out = Encoder::new();
    Avro::encode(&vec![(); 100_001], &mut out).unwrap();
    assert_refused(&Encoded(out));
}

fn tight() -> DecodeLimits {
    DecodeLimits { max_expansion: 1, max_empty_items: 200, ..DecodeLimits::default() }
}

/// What the generator makes of a large `fixed`.
#[derive(Clone)]
struct Large(Box<[u8; 8192]>);

impl Avro for Large {
    fn describe(builder: &mut Builder) -> TypeId {
        <LargeFixed<8192> as private::Codec>::describe(builder)
    }
    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        <LargeFixed<8192> as private::Codec>::encode(&self.0, out)
    }
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        <LargeFixed<8192> as private::Codec>::read(input, None).map(Self)
    }
}

#[test]
fn a_large_fixed_that_readers_take_is_written() {
    let value = vec![Large(Box::new([0; 8192])); 100];
    let bytes = typed::to_vec(&value).unwrap();
    Vec::<Large>::decode(&mut Decoder::from_slice(&bytes, tight())).unwrap();
    Value::read(&mut Decoder::from_slice(&bytes, tight()), &Vec::<Large>::schema(), None).unwrap();
    Serializer::<Vec<Large>>::single_object().limits(tight()).serialize(&value).unwrap();
}

fn with_default(ty: &str, default: &str) -> Result<Schema, String> {
    let text = format!(
        "{{'type':'record','name':'R','fields':[{{'name':'a','type':{ty},'default':{default}}}]}}"
    );
    Schema::parse(&text.replace('\'', "\"")).map_err(|error| error.to_string())
}

#[test]
fn a_default_is_written_alike_bare_and_in_a_union() {
    let mut faults = Vec::new();
    for (ty, default) in [
        ("{'type':'string','logicalType':'uuid'}", "''"),
        ("{'type':'string','logicalType':'uuid'}", "'550E8400-e29b-41d4-a716-446655440000'"),
        ("{'type':'string','logicalType':'uuid'}", "'550e8400e29b41d4a716446655440000'"),
        ("{'type':'bytes','logicalType':'decimal','precision':4,'scale':2}", "''"),
        ("{'type':'bytes','logicalType':'decimal','precision':4,'scale':2}", "'0.00'"),
        ("{'type':'bytes','logicalType':'decimal','precision':4,'scale':2}", "'\\u0000\\u0000'"),
        ("{'type':'int','logicalType':'time-millis'}", "-1"),
        ("{'type':'long','logicalType':'timestamp-millis'}", "-1"),
        ("'float'", "1"),
    ] {
        let write = |ty: &str| {
            let schema = with_default(ty, default).ok()?;
            Some(Value::Map(Map::new()).to_vec(&schema).map_err(|error| error.to_string()))
        };
        let (bare, in_union) = (write(ty), write(&format!("[{ty},'null']")));
        if let (Some(Ok(bare)), Some(in_union)) = (bare, in_union) {
            let expected = [&[0u8][..], &bare[..]].concat();
            let schema = with_default(&format!("[{ty},'null']"), default).unwrap();
            let readable = Value::from_slice(&expected, &schema).is_ok();
            if in_union != Ok(expected.clone()) {
                faults.push(format!(
                    "{ty} = {default}: {in_union:?}, not {expected:?} (readable: {readable})"
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_bare_default_that_no_reader_takes_is_refused() {
    let schema = with_default("{'type':'bytes','logicalType':'big-decimal'}", "''").unwrap();
    let mut writer = Writer::dynamic(Vec::new(), &schema).unwrap();
    let error = writer.write(&Value::Map(Map::new())).unwrap_err().to_string();
    assert!(error.contains("not an unscaled integer"), "{error}");
}

#[test]
fn a_default_is_held_to_the_writers_own_limits() {
    let nulls = format!("[{}]", vec!["null"; 100_001].join(","));
    let schema = with_default("{'type':'array','items':'null'}", &nulls).unwrap();
    let limits = DecodeLimits { max_empty_items: 200_000, ..DecodeLimits::default() };
    let (serializer, empty) =
        (Serializer::dynamic(SchemaId::Registry(1), &schema), Value::Map(Map::new()));
    serializer.serialize(&empty).unwrap_err();
    serializer.limits(limits).serialize(&empty).unwrap();
}

#[test]
fn hand_written_records_are_stored_whole() {
    let mut writer = Writer::new(Vec::new()).unwrap();
    (0..3).for_each(|len| writer.write(&Queue(vec![7_i64; len].into())).unwrap());
    let file = writer.finish().unwrap();
    let read: Vec<_> =
        Reader::new(&file[..]).unwrap().records::<Vec<i64>>().map(Result::unwrap).collect();
    assert_eq!(read, [vec![], vec![7], vec![7, 7]]);
}
