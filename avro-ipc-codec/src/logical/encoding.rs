//! The schemas and binary encodings of the logical types.

use std::any::type_name;
use std::borrow::Cow;

use super::unscaled::Unscaled;
use super::uuid::hyphenated;
use super::{
    BigDecimal, Date, Decimal, Duration, FixedDecimal, FixedUuid, LocalTimestampMicros,
    LocalTimestampMillis, LocalTimestampNanos, TimeMicros, TimeMillis, TimestampMicros,
    TimestampMillis, TimestampNanos, Uuid,
};
use crate::binary::{DataError, DataErrorKind, DecodeLimits, Decoder, Encoder};
use crate::schema::{Builder, Logical, NamedDef, TypeId};
use crate::typed::Avro;

/// A fixed needs a name, and these types have none of the user's.
fn describe_fixed<T>(builder: &mut Builder, name: &str, size: usize, logical: Logical) -> TypeId {
    let define = |_: &mut Builder| NamedDef::fixed(size).logical(logical);
    builder.named(&format!("avro_ipc.{name}"), type_name::<T>(), define)
}

macro_rules! counts {
    ($base:ident, $method:ident: $($name:ident),+) => {$(
        impl Avro for $name {
            fn describe(builder: &mut Builder) -> TypeId {
                builder.logical(TypeId::$base, Logical::$name)
            }

            #[inline]
            fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
                out.$method(self.0);
                Ok(())
            }

            #[inline]
            fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
                input.$method().map(Self)
            }
        }
    )+};
}

counts!(INT, int: Date, TimeMillis);
counts!(LONG, long: TimeMicros, TimestampMillis, TimestampMicros, TimestampNanos);
counts!(LONG, long: LocalTimestampMillis, LocalTimestampMicros, LocalTimestampNanos);

impl Avro for Uuid {
    fn describe(builder: &mut Builder) -> TypeId {
        builder.logical(TypeId::STRING, Logical::Uuid)
    }

    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        out.bytes(&hyphenated(self.0));
        Ok(())
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        input.str()?.parse().map_err(DataError::malformed)
    }
}

impl Avro for FixedUuid {
    fn describe(builder: &mut Builder) -> TypeId {
        describe_fixed::<Self>(builder, "Uuid", 16, Logical::Uuid)
    }

    #[inline]
    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        out.raw(&self.0);
        Ok(())
    }

    #[inline]
    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        input.fixed_array().map(Self)
    }
}

impl Avro for Duration {
    fn describe(builder: &mut Builder) -> TypeId {
        describe_fixed::<Self>(builder, "Duration", 12, Logical::Duration)
    }

    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        out.raw(&self.to_bytes());
        Ok(())
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        input.fixed_array().map(Self::from_bytes)
    }
}

impl<const PRECISION: u32, const SCALE: u32> Avro for Decimal<PRECISION, SCALE> {
    fn describe(builder: &mut Builder) -> TypeId {
        const { check_decimal(PRECISION, SCALE) };
        builder.logical(TypeId::BYTES, Logical::Decimal { precision: PRECISION, scale: SCALE })
    }

    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        check_precision(&self.0, PRECISION, SCALE)?;
        out.bytes(self.0.bytes());
        Ok(())
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        let bytes = input.byte_slice()?;
        read_unscaled(counted(bytes, input)?).map(Self)
    }
}

impl<const SIZE: usize, const PRECISION: u32, const SCALE: u32> Avro
    for FixedDecimal<SIZE, PRECISION, SCALE>
{
    fn describe(builder: &mut Builder) -> TypeId {
        const {
            check_decimal(PRECISION, SCALE);
            let digits = (8.0 * SIZE as f64 - 1.0) * std::f64::consts::LOG10_2;
            assert!(PRECISION as f64 <= digits, "SIZE bytes cannot hold PRECISION digits");
        };
        let logical = Logical::Decimal { precision: PRECISION, scale: SCALE };
        describe_fixed::<Self>(
            builder,
            &format!("Decimal_{SIZE}_{PRECISION}_{SCALE}"),
            SIZE,
            logical,
        )
    }

    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        check_precision(&self.0, PRECISION, SCALE)?;
        write_padded(&self.0, out, SIZE)
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        let bytes = input.fixed(SIZE)?;
        read_unscaled(counted(bytes, input)?).map(Self)
    }
}

impl Avro for BigDecimal {
    fn describe(builder: &mut Builder) -> TypeId {
        builder.logical(TypeId::BYTES, Logical::BigDecimal)
    }

    fn encode(&self, out: &mut Encoder) -> Result<(), DataError> {
        out.bytes(&self.pack());
        Ok(())
    }

    fn decode(input: &mut Decoder<'_>) -> Result<Self, DataError> {
        let bytes = input.byte_slice()?;
        Self::unpack(counted(bytes, input)?)
    }
}

impl BigDecimal {
    /// The contents of a `big-decimal`: the unscaled integer as `bytes`, then the scale as an `int`.
    pub(crate) fn pack(&self) -> Vec<u8> {
        let mut contents = Encoder::with_capacity(24);
        contents.bytes(&self.stored_bytes());
        contents.int(self.scale);
        contents.into_vec()
    }

    pub(crate) fn unpack(contents: &[u8]) -> Result<Self, DataError> {
        let mut input = Decoder::from_slice(contents, DecodeLimits::default());
        match (input.byte_slice(), input.int(), input.remaining()) {
            (Ok(unscaled), Ok(scale), 0) => Self::from_wire(unscaled, scale),
            _ => Err(DataError::malformed("a big-decimal is not an unscaled integer and a scale")),
        }
    }

    pub(crate) fn from_wire(stored: &[u8], scale: i32) -> Result<Self, DataError> {
        let unscaled = read_unscaled(stored)?;
        let padding = stored.len().saturating_sub(unscaled.bytes().len());
        Ok(Self { unscaled, scale, padding: padding.try_into().unwrap_or(u32::MAX) })
    }

    /// The unscaled integer, with the sign bytes that it was read with.
    pub(crate) fn stored_bytes(&self) -> Cow<'_, [u8]> {
        if self.padding == 0 {
            return self.unscaled_bytes().into();
        }
        let mut stored = vec![self.unscaled.sign_byte(); self.padding as usize];
        stored.extend_from_slice(self.unscaled_bytes());
        stored.into()
    }

    pub(crate) fn without_padding(self) -> Self {
        Self { padding: 0, ..self }
    }

    pub(crate) fn write_padded(&self, out: &mut Encoder, size: usize) -> Result<(), DataError> {
        write_padded(&self.unscaled, out, size)
    }
}

/// Other readers would ignore an invalid decimal type and see raw bytes, so it must not compile.
const fn check_decimal(precision: u32, scale: u32) {
    assert!(
        precision > 0 && scale <= precision,
        "a decimal needs 0 < PRECISION and SCALE <= PRECISION"
    );
}

fn check_precision(unscaled: &Unscaled, precision: u32, scale: u32) -> Result<(), DataError> {
    if unscaled.digit_count() > precision {
        let number = BigDecimal::of(unscaled.clone(), scale as i32);
        number.rescale(precision, scale).map_err(DataError::invalid)?;
    }
    Ok(())
}

fn read_unscaled(bytes: &[u8]) -> Result<Unscaled, DataError> {
    Unscaled::from_bytes(bytes).map_err(|cause| DataError::new(DataErrorKind::Limit, cause))
}

fn write_padded(unscaled: &Unscaled, out: &mut Encoder, size: usize) -> Result<(), DataError> {
    let bytes = unscaled.bytes();
    let Some(padding) = size.checked_sub(bytes.len()) else {
        return Err(DataError::invalid(format_args!("the decimal does not fit {size} bytes")));
    };
    let sign = [unscaled.sign_byte()];
    for _ in 0..padding {
        out.raw(&sign);
    }
    out.raw(bytes);
    Ok(())
}

/// Tells the decoder of the digits of a decimal that is too long to be held inline.
fn counted<'a>(digits: &'a [u8], input: &mut Decoder<'_>) -> Result<&'a [u8], DataError> {
    if digits.len() > size_of::<i128>() {
        input.count_allocation(digits.len())?;
    }
    Ok(digits)
}
