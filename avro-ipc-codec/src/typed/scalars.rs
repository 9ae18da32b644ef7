//! [`Avro`] for the Rust types that stand for Avro's primitives.

use std::sync::Arc;

use avro_ipc_schema::plan::Action;
use avro_ipc_schema::{Builder, NamedDef, Step, TypeId, heap};
use bytes::Bytes;

use super::Avro;
use crate::binary::{DataError, Decoder, Encoder, wrong_plan};

macro_rules! primitive {
    ($rust:ty, $avro:ident, |$value:pat_param, $out:pat_param| $write:expr, |$input:pat_param| $read:expr
        $(, $more:item)*) => {
        impl Avro for $rust {
            fn describe(_: &mut Builder) -> TypeId {
                TypeId::$avro
            }

            #[inline]
            fn encode(&self, $out: &mut Encoder) -> Result<(), DataError> {
                let $value = self;
                $write;
                Ok(())
            }

            #[inline]
            fn decode($input: &mut Decoder<'_>) -> Result<Self, DataError> {
                $read
            }

            $($more)*
        }
    };
}

primitive!((), NULL, |(), _| {}, |_| Ok(()), const NULL_INDEX: Option<usize> = Some(0););
primitive!(
    bool,
    BOOLEAN,
    |&value, out| out.boolean(value),
    |input| input.boolean(),
    const ENCODED_AS_ZEROS: Option<Self> = Some(false);
);
primitive!(
    i32,
    INT,
    |&value, out| out.int(value),
    |input| input.int(),
    const ENCODED_AS_ZEROS: Option<Self> = Some(0);
);
primitive!(
    i64,
    LONG,
    |&value, out| out.long(value),
    |input| input.long(),
    const ENCODED_AS_ZEROS: Option<Self> = Some(0);
);
primitive!(
    String,
    STRING,
    |value, out| out.string(value),
    |input| input.owned_str(),
    const ENCODED_AS_ZEROS: Option<Self> = Some(String::new());
);
primitive!(Box<str>, STRING, |value, out| out.string(value), |input| input.owned_str());
primitive!(Arc<str>, STRING, |value, out| out.string(value), |input| {
    let text = input.str()?;
    input.charge(heap::arc(text.len())).map(|()| text.into())
});
primitive!(Bytes, BYTES, |value, out| out.shared_bytes(value), |input| input.bytes());
primitive!(Vec<u8>, BYTES, |value, out| out.bytes(value), |input| {
    let bytes = input.byte_slice()?;
    input.count_allocation(bytes.len()).map(|()| bytes.into())
});

primitive!(i8, INT, |&value, out| out.int(value.into()), |input| narrow(input.int()?.into()));
primitive!(i16, INT, |&value, out| out.int(value.into()), |input| narrow(input.int()?.into()));
primitive!(u16, INT, |&value, out| out.int(value.into()), |input| narrow(input.int()?.into()));
primitive!(u32, LONG, |&value, out| out.long(value.into()), |input| narrow(input.long()?));
primitive!(u64, LONG, |&value, out| out.long(to_long(value)?), |input| narrow(input.long()?));
primitive!(usize, LONG, |&value, out| out.long(to_long(value as u64)?), |input| narrow(
    input.long()?
));

primitive!(
    f32,
    FLOAT,
    |&value, out| out.float(value),
    |input| input.float(),
    const ENCODED_AS_ZEROS: Option<Self> = Some(0.0);,
    #[inline]
    fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
        match input.follow(step)?.action() {
            Action::Same => input.float(),
            Action::FromInt => Ok(input.int()? as f32),
            Action::FromLong => Ok(input.long()? as f32),
            _ => Err(wrong_plan()),
        }
    }
);

primitive!(
    f64,
    DOUBLE,
    |&value, out| out.double(value),
    |input| input.double(),
    const ENCODED_AS_ZEROS: Option<Self> = Some(0.0);,
    #[inline]
    fn resolve(input: &mut Decoder<'_>, step: Step<'_>) -> Result<Self, DataError> {
        match input.follow(step)?.action() {
            Action::Same => input.double(),
            Action::FromInt => Ok(input.int()?.into()),
            Action::FromLong => Ok(input.long()? as f64),
            Action::FromFloat => Ok(input.float()?.into()),
            _ => Err(wrong_plan()),
        }
    }
);

#[inline]
fn narrow<T: TryFrom<i64>>(value: i64) -> Result<T, DataError> {
    let name = std::any::type_name::<T>();
    T::try_from(value)
        .map_err(|_| DataError::incompatible(format_args!("{value} is out of range for {name}")))
}

#[inline]
fn to_long(value: u64) -> Result<i64, DataError> {
    i64::try_from(value)
        .map_err(|_| DataError::invalid(format_args!("{value} is out of range for a long")))
}

/// A `fixed` called `Fixed16` and so on. Derive `Avro` on a newtype to give it a name of your own.
impl<const N: usize> Avro for [u8; N] {
    fn describe(builder: &mut Builder) -> TypeId {
        builder.named(&format!("Fixed{N}"), std::any::type_name::<Self>(), |_| NamedDef::fixed(N))
    }

    #[inline]
    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        out.raw(self);
        Ok(())
    }

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        input.fixed_array()
    }
}
