//! prost, serde_avro_fast and apache-avro, each on its fastest path: typed values, a reused
//! buffer, and no validation that can be turned off.

use std::hint::black_box;

use anyhow::{Result, bail, ensure};
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::writer::datum::GenericDatumWriter;
use benchmark_harness::{Codec, Echoed, Operation, Rounds, System, decoding, file_rounds, repeat};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_avro_fast::de::read::SliceRead;
use serde_avro_fast::de::{DeserializerConfig, DeserializerState};
use serde_avro_fast::object_container_file_encoding as container;
use serde_avro_fast::ser::SerializerConfig;

use crate::order::{NewerOrder, Order, file_orders};
use crate::protobuf;

/// Room for the deepest shape, where a union may count as a level.
const MAX_DEPTH: usize = 512;

/// What the Avro crates need of a value.
pub(crate) trait Data: DeserializeOwned + PartialEq + Serialize + 'static {}
impl<T: DeserializeOwned + PartialEq + Serialize + 'static> Data for T {}

/// The sample order in Avro's encoding, from which avro-ipc's samples are read.
pub fn encoded_order(schema: &str) -> Result<Vec<u8>> {
    to_avro(&Order::sample()?, schema)
}

/// The orders of a container file, as one Avro array.
pub fn encoded_file_orders(array_schema: &str) -> Result<Vec<u8>> {
    to_avro(&file_orders()?, array_schema)
}

/// What resolving the sample order must give, in Avro's encoding.
pub fn encoded_newer_order(newer: &str) -> Result<Vec<u8>> {
    to_avro(&NewerOrder::from(Order::sample()?), newer)
}

/// Prepares a rival's operation on the sample order, given its schema and the newer one.
pub fn order_rounds(
    system: System,
    operation: Operation,
    schema: &str,
    newer: &str,
) -> Result<Rounds> {
    let order = Order::sample()?;
    match (system, operation) {
        (System::Prost, _) => prost_rounds(protobuf::Order::sample()?, operation),
        (_, Operation::Encode | Operation::Decode) => avro_rounds(system, order, operation, schema),
        (_, Operation::WriteFile(codec) | Operation::ReadFile(codec)) => {
            let writes = operation == Operation::WriteFile(codec);
            match system {
                System::ApacheAvro => apache_file_rounds(codec, writes, schema),
                _ => fast_file_rounds(codec, writes, schema),
            }
        }
        _ => apache_value_rounds(order, operation, schema, newer),
    }
}

pub(crate) fn to_avro(value: &impl Serialize, schema: &str) -> Result<Vec<u8>> {
    Ok(serde_avro_fast::to_datum_vec(value, &mut SerializerConfig::new(&schema.parse()?))?)
}

pub(crate) fn prost_rounds<T>(value: T, operation: Operation) -> Result<Rounds>
where
    T: prost::Message + Default + PartialEq + 'static,
{
    let bytes = value.encode_to_vec();
    let decode = move || Ok(T::decode(black_box(&bytes[..]))?);
    let encode = |value: &T, buffer: &mut Vec<u8>| Ok(value.encode(buffer)?);
    rounds(value, operation, encode, decode)
}

pub(crate) fn avro_rounds<T: Data>(
    system: System,
    value: T,
    operation: Operation,
    schema: &str,
) -> Result<Rounds> {
    let bytes = to_avro(&value, schema)?;
    if system == System::ApacheAvro {
        apache_avro::util::max_decode_recursion_depth(MAX_DEPTH);
        let schema = apache_schema(schema)?;
        let writer = GenericDatumWriter::builder(schema).validate(false).build()?;
        let reader = GenericDatumReader::builder(schema).build()?;
        let encode =
            move |value: &T, buffer: &mut Vec<u8>| Ok(writer.write_ser(buffer, value).map(drop)?);
        rounds(value, operation, encode, move || Ok(reader.read_deser(&mut black_box(&bytes[..]))?))
    } else {
        let schema = fast_schema(schema)?;
        let mut writing = SerializerConfig::new(schema);
        let mut reading = DeserializerConfig::new(schema);
        reading.allowed_depth = MAX_DEPTH;
        let encode = move |value: &T, buffer: &mut Vec<u8>| {
            Ok(serde_avro_fast::to_datum(value, buffer, &mut writing).map(drop)?)
        };
        rounds(value, operation, encode, move || {
            let input = SliceRead::new(black_box(&bytes));
            Ok(T::deserialize(
                DeserializerState::with_config(input, reading.clone()).deserializer(),
            )?)
        })
    }
}

fn rounds<T: PartialEq + 'static>(
    value: T,
    operation: Operation,
    mut encode: impl FnMut(&T, &mut Vec<u8>) -> Result<()> + 'static,
    decode: impl FnMut() -> Result<T> + 'static,
) -> Result<Rounds> {
    if operation == Operation::Decode {
        return decoding(&value, decode);
    }
    let mut buffer = Vec::new();
    Ok(repeat(1, move || {
        buffer.clear();
        encode(black_box(&value), black_box(&mut buffer))
    }))
}

/// apache-avro resolves only by way of its dynamic values.
fn apache_value_rounds(
    order: Order,
    operation: Operation,
    schema: &str,
    newer: &str,
) -> Result<Rounds> {
    let bytes = to_avro(&order, schema)?;
    let newer =
        (operation != Operation::DecodeDynamic).then(|| apache_schema(newer)).transpose()?;
    let reader =
        GenericDatumReader::builder(apache_schema(schema)?).maybe_reader_schema(newer).build()?;
    let read = move || Ok(reader.read_value(&mut black_box(&bytes[..]))?);
    let value = read()?;
    let right = match operation {
        Operation::Resolve => {
            return decoding(&NewerOrder::from(order), move || {
                Ok(apache_avro::from_value(&read()?)?)
            });
        }
        Operation::DecodeDynamic => apache_avro::from_value::<Order>(&value)? == order,
        Operation::ResolveDynamic => apache_avro::from_value::<NewerOrder>(&value)? == order.into(),
        _ => bail!("apache-avro has no {operation:?}"),
    };
    ensure!(right, "the order was read wrongly");
    decoding(&value, read)
}

fn apache_file_rounds(codec: Codec, writes: bool, schema: &str) -> Result<Rounds> {
    let schema = apache_schema(schema)?;
    let codec = match codec {
        Codec::Null => apache_avro::Codec::Null,
        Codec::Snappy => apache_avro::Codec::Snappy,
    };
    let write = move |orders: &[Order], file: &mut Vec<u8>| {
        let mut writer = apache_avro::Writer::with_codec(schema, file, codec)?;
        orders.iter().try_for_each(|order| writer.append_ser(order).map(drop))?;
        Ok(writer.flush().map(drop)?)
    };
    file_rounds(file_orders()?, writes, write, |file, each| {
        let mut orders = apache_avro::Reader::new(file)?.into_deser_iter();
        Ok(orders.try_for_each(|order| order.map(&mut *each))?)
    })
}

fn fast_file_rounds(codec: Codec, writes: bool, schema: &str) -> Result<Rounds> {
    let schema = fast_schema(schema)?;
    let compression = match codec {
        Codec::Null => container::Compression::Null,
        Codec::Snappy => container::Compression::Snappy,
    };
    let write = move |orders: &[Order], file: &mut Vec<u8>| {
        Ok(container::write_all(schema, compression, file, orders).map(drop)?)
    };
    file_rounds(file_orders()?, writes, write, |file, each| {
        let mut reader = container::Reader::from_slice(file)?;
        Ok(reader.deserialize().try_for_each(|order| order.map(&mut *each))?)
    })
}

/// Leaks the schema, which readers and writers borrow for as long as the process lives.
fn apache_schema(text: &str) -> Result<&'static apache_avro::Schema> {
    Ok(Box::leak(Box::new(apache_avro::Schema::parse_str(text)?)))
}

fn fast_schema(text: &str) -> Result<&'static serde_avro_fast::Schema> {
    Ok(Box::leak(Box::new(text.parse()?)))
}
