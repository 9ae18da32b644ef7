//! Checks that several test modules share.

use std::fmt::Debug;

use avro_ipc::codec::{self, DecodeLimits, Decoder, Encoder};
use avro_ipc::dynamic::Value;
use avro_ipc::schema::{Plan, Schema};
use avro_ipc::{Avro, DataError};

/// Reads `bytes`, which were written with the schema `writer`, as a `T`.
pub(crate) fn resolve<T: Avro>(writer: &str, bytes: &[u8]) -> Result<T, DataError> {
    resolve_from(&Schema::parse(writer).unwrap(), bytes)
}

/// Writes `value` with its own schema and reads it as a `T`.
pub(crate) fn evolve<T: Avro, W: Avro>(value: &W) -> Result<T, DataError> {
    resolve_from(&W::schema(), &codec::to_vec(value).unwrap())
}

fn resolve_from<T: Avro>(writer: &Schema, bytes: &[u8]) -> Result<T, DataError> {
    let mut input = Decoder::from_slice(bytes, DecodeLimits::default());
    let value = input.read(Some(&Plan::new(writer, &T::schema())))?;
    assert_eq!(input.remaining(), 0);
    Ok(value)
}

/// Encodes `value`, and checks that both codecs read the bytes back.
pub(crate) fn round_trip<T: Avro + Debug + PartialEq>(value: &T) -> Vec<u8> {
    let (bytes, schema) = (codec::to_vec(value).unwrap(), T::schema());
    assert_eq!(&codec::from_slice::<T>(&bytes).unwrap(), value);
    assert_eq!(Value::from_slice(&bytes, &schema).unwrap().to_vec(&schema).unwrap(), bytes);
    bytes
}

pub(crate) fn written(write: impl FnOnce(&mut Encoder)) -> Vec<u8> {
    let mut out = Encoder::new();
    write(&mut out);
    out.into_vec()
}

pub(crate) fn longs(values: &[i64]) -> Vec<u8> {
    written(|out| values.iter().for_each(|&value| out.long(value)))
}

/// Runs `test` on three quarters of 1 MiB, since a runtime and its layers use some too.
pub(crate) fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(768 << 10);
    let name = std::thread::current().name().unwrap_or_default().to_owned();
    thread.name(name).spawn(test).unwrap().join().unwrap();
}
