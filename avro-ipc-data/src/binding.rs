//! Lets one reader or writer serve both typed and dynamic values.

use avro_ipc_codec::binary::{DecodeLimits, Decoder, Encoder};
use avro_ipc_codec::schema::{Plan, Schema};
use avro_ipc_codec::value::Value;
use avro_ipc_codec::{Avro, DataError};

use crate::Error;

/// How to write a `T`, and with which schema.
pub(crate) struct Encoding<T> {
    pub(crate) schema: Schema,
    write: fn(&T, &mut Encoder, &Schema) -> Result<(), DataError>,
    decode_typed: fn(&mut Decoder<'_>) -> Result<(), DataError>,
}

impl<T: Avro> Encoding<T> {
    pub(crate) fn typed() -> Self {
        Self {
            schema: T::schema(),
            write: |value, out, _| value.encode(out),
            decode_typed: |input| T::decode(input).map(drop),
        }
    }
}

impl Encoding<Value> {
    pub(crate) fn dynamic(schema: &Schema) -> Self {
        Self { schema: schema.clone(), write: Value::write, decode_typed: |_| Ok(()) }
    }
}

impl<T> Encoding<T> {
    /// Writes `value`, and fails if a reader with `limits` would refuse it. The error calls it `part`.
    #[inline]
    pub(crate) fn write(
        &self,
        value: &T,
        out: &mut Encoder,
        limits: DecodeLimits,
        part: &str,
    ) -> Result<(), Error> {
        let start = out.len();
        let written = (self.write)(value, out, &self.schema);
        let tally = out.take_tally();
        written?;
        let readable = match tally.is_partial() {
            true => self.read_back(&bytes_from(out, start), limits),
            false => tally.check(out.len() - start, limits),
        };
        readable.map_err(|error| Error::from(error).unreadable(part))
    }

    fn read_back(&self, written: &[u8], limits: DecodeLimits) -> Result<(), DataError> {
        let input = || Decoder::from_slice(written, limits);
        (self.decode_typed)(&mut input())?;
        Value::read(&mut input(), &self.schema, None).map(drop)
    }
}

/// A copy of what `out` holds from the offset `start` on.
pub(crate) fn bytes_from(out: &Encoder, mut start: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(out.len() - start);
    for chunk in out.chunks() {
        bytes.extend_from_slice(chunk.get(start..).unwrap_or_default());
        start = start.saturating_sub(chunk.len());
    }
    bytes
}

/// How to read a `T`.
pub(crate) struct Decoding<T> {
    /// `None` reads each value as it was written.
    pub(crate) reader: Option<Schema>,
    read: fn(&mut Decoder<'_>, &Schema, Option<&Plan>) -> Result<T, DataError>,
}

impl<T: Avro> Decoding<T> {
    pub(crate) fn typed() -> Self {
        Self { reader: Some(T::schema()), read: |input, _, plan| input.read(plan) }
    }
}

impl Decoding<Value> {
    pub(crate) fn dynamic(reader: Option<&Schema>) -> Self {
        Self { reader: reader.cloned(), read: Value::read }
    }
}

impl<T> Decoding<T> {
    pub(crate) fn plan(&self, writer: &Schema) -> Plan {
        Plan::new(writer, self.reader.as_ref().unwrap_or(writer))
    }

    #[inline]
    pub(crate) fn read(&self, input: &mut Decoder<'_>, plan: &Plan) -> Result<T, DataError> {
        (self.read)(input, plan.reader(), (!plan.is_same()).then_some(plan))
    }
}

/// Whether data of either schema is, byte for byte and in meaning, data of the other.
pub(crate) fn interchangeable(one: &Schema, other: &Schema) -> bool {
    one.canonical_form() == other.canonical_form() && Plan::new(one, other).is_same()
}
