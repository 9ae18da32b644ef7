//! Conversions to and from the bigdecimal crate's type.

use bigdecimal::num_bigint::BigInt;

use super::decimal::through_big_decimal;
use super::mapped::foreign;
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

macro_rules! from_decimal {
    ($name:ident $(, $size:ident)?) => {
        impl<$(const $size: usize,)? const PRECISION: u32, const SCALE: u32>
            From<$name<$($size,)? PRECISION, SCALE>> for bigdecimal::BigDecimal
        {
            fn from(number: $name<$($size,)? PRECISION, SCALE>) -> Self {
                BigDecimal::from(number).into()
            }
        }

        through_big_decimal!(bigdecimal::BigDecimal => $name $(, $size)?);
    };
}

from_decimal!(Decimal);
from_decimal!(FixedDecimal, SIZE);

foreign!(bigdecimal::BigDecimal => BigDecimal, "round it first, as with `round`");
