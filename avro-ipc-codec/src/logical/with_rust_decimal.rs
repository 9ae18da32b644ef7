//! Conversions to and from the rust_decimal crate's type.

use super::decimal::through_big_decimal;
use super::mapped::foreign;
use super::{BigDecimal, ConversionError, Decimal, FixedDecimal};
use crate::quote::quote;

/// The most digits that a `rust_decimal::Decimal` has.
const MAX_DIGITS: u32 = 29;

impl From<rust_decimal::Decimal> for BigDecimal {
    fn from(number: rust_decimal::Decimal) -> Self {
        Self::new(number.mantissa(), number.scale() as i32)
    }
}

/// Keeps the scale if it can. If not, it drops the zeros at the end, which leaves the number as it is.
impl TryFrom<BigDecimal> for rust_decimal::Decimal {
    type Error = ConversionError;

    fn try_from(number: BigDecimal) -> Result<Self, ConversionError> {
        let shortened = || number.rescale(MAX_DIGITS, least_scale(&number)).ok();
        with_same_scale(&number).or_else(|| with_same_scale(&shortened()?)).ok_or_else(|| {
            ConversionError::new(format!(
                "{} does not fit a rust_decimal::Decimal, which has 96 bits and 28 digits after the point",
                quote(&number.to_string())
            ))
        })
    }
}

fn with_same_scale(number: &BigDecimal) -> Option<rust_decimal::Decimal> {
    let (unscaled, scale) = (number.unscaled()?, number.scale().try_into().ok()?);
    rust_decimal::Decimal::try_from_i128_with_scale(unscaled, scale).ok()
}

/// The fewest digits after the point with which the number can be written.
fn least_scale(number: &BigDecimal) -> u32 {
    let digits = number.unscaled.digits();
    match digits.trim_end_matches('0').len() {
        0 => 0,
        kept => u32::try_from(number.scale())
            .map_or(0, |scale| scale.saturating_sub((digits.len() - kept) as u32)),
    }
}

macro_rules! from_decimal {
    ($name:ident $(, $size:ident)?) => {
        impl<$(const $size: usize,)? const PRECISION: u32, const SCALE: u32>
            TryFrom<$name<$($size,)? PRECISION, SCALE>> for rust_decimal::Decimal
        {
            type Error = ConversionError;

            fn try_from(number: $name<$($size,)? PRECISION, SCALE>) -> Result<Self, ConversionError> {
                BigDecimal::from(number).try_into()
            }
        }

        through_big_decimal!(rust_decimal::Decimal => $name $(, $size)?);
    };
}

from_decimal!(Decimal);
from_decimal!(FixedDecimal, SIZE);

foreign!(rust_decimal::Decimal => BigDecimal, "round it first, as with `round_dp`");
