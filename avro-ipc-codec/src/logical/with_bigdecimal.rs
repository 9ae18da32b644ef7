//! Conversions to and from the bigdecimal crate's type.

use bigdecimal::num_bigint::BigInt;

use super::{BigDecimal, ConversionError, Decimal, FixedDecimal};

impl From<BigDecimal> for bigdecimal::BigDecimal {
    fn from(number: BigDecimal) -> Self {
        Self::new(BigInt::from_signed_bytes_be(number.unscaled_bytes()), number.scale().into())
    }
}

impl TryFrom<bigdecimal::BigDecimal> for BigDecimal {
    type Error = ConversionError;

    fn try_from(number: bigdecimal::BigDecimal) -> Result<Self, ConversionError> {
        let (unscaled, scale) = number.into_bigint_and_exponent();
        let scale =
            scale.try_into().map_err(|_| ConversionError::range(scale, "a decimal's scale"))?;
        Self::from_unscaled_bytes(&unscaled.to_signed_bytes_be(), scale)
    }
}

macro_rules! through_big_decimal {
    ($name:ident $(, $size:ident)?) => {
        impl<$(const $size: usize,)? const PRECISION: u32, const SCALE: u32>
            From<$name<$($size,)? PRECISION, SCALE>> for bigdecimal::BigDecimal
        {
            fn from(number: $name<$($size,)? PRECISION, SCALE>) -> Self {
                BigDecimal::from(number).into()
            }
        }

        impl<$(const $size: usize,)? const PRECISION: u32, const SCALE: u32>
            TryFrom<bigdecimal::BigDecimal> for $name<$($size,)? PRECISION, SCALE>
        {
            type Error = ConversionError;

            fn try_from(number: bigdecimal::BigDecimal) -> Result<Self, ConversionError> {
                BigDecimal::try_from(number)?.try_into()
            }
        }
    };
}

through_big_decimal!(Decimal);
through_big_decimal!(FixedDecimal, SIZE);
