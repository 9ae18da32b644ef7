//! Decimals whose precision and scale belong to the type.

use std::fmt;
use std::str::FromStr;

use super::unscaled::Unscaled;
use super::{BigDecimal, ConversionError};

/// The `decimal` logical type on `bytes`: at most `PRECISION` digits, `SCALE` of them after the
/// point.
///
/// It does no arithmetic: use [`unscaled`](Self::unscaled) or the `bigdecimal` feature. As in Java,
/// a peer's value with too many digits is read exactly, and refused when it is written again.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Decimal<const PRECISION: u32, const SCALE: u32>(pub(super) Unscaled);

/// The `decimal` logical type on a `fixed` of `SIZE` bytes. Otherwise the same as [`Decimal`].
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FixedDecimal<const SIZE: usize, const PRECISION: u32, const SCALE: u32>(
    pub(super) Unscaled,
);

macro_rules! decimal {
    ($name:ident $(, $size:ident)?) => {
        impl<$(const $size: usize,)? const PRECISION: u32, const SCALE: u32>
            $name<$($size,)? PRECISION, SCALE>
        {
            /// The number `unscaled × 10^-SCALE`. Fails if it has more than `PRECISION` digits.
            pub fn from_unscaled(unscaled: i128) -> Result<Self, ConversionError> {
                BigDecimal::new(unscaled, SCALE as i32).try_into()
            }

            /// The number times `10^SCALE`. Up to 38 digits always fit.
            pub fn unscaled(&self) -> Option<i128> {
                self.0.to_i128()
            }
        }

        impl<$(const $size: usize,)? const PRECISION: u32, const SCALE: u32> TryFrom<BigDecimal>
            for $name<$($size,)? PRECISION, SCALE>
        {
            type Error = ConversionError;

            fn try_from(number: BigDecimal) -> Result<Self, ConversionError> {
                Ok(Self(number.rescale(PRECISION, SCALE)?.unscaled))
            }
        }

        impl<$(const $size: usize,)? const PRECISION: u32, const SCALE: u32>
            From<$name<$($size,)? PRECISION, SCALE>> for BigDecimal
        {
            fn from(number: $name<$($size,)? PRECISION, SCALE>) -> Self {
                Self::of(number.0, SCALE as i32)
            }
        }

        impl<$(const $size: usize,)? const PRECISION: u32, const SCALE: u32> FromStr
            for $name<$($size,)? PRECISION, SCALE>
        {
            type Err = ConversionError;

            fn from_str(text: &str) -> Result<Self, ConversionError> {
                text.parse::<BigDecimal>()?.try_into()
            }
        }

        impl<$(const $size: usize,)? const PRECISION: u32, const SCALE: u32> fmt::Display
            for $name<$($size,)? PRECISION, SCALE>
        {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&BigDecimal::from(self.clone()), f)
            }
        }

        impl<$(const $size: usize,)? const PRECISION: u32, const SCALE: u32> fmt::Debug
            for $name<$($size,)? PRECISION, SCALE>
        {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({self})", stringify!($name))
            }
        }
    };
}

decimal!(Decimal);
decimal!(FixedDecimal, SIZE);

/// Implements `TryFrom` another crate's decimal, which must convert to [`BigDecimal`].
#[cfg(any(feature = "bigdecimal", feature = "rust_decimal"))]
macro_rules! through_big_decimal {
    ($theirs:ty => $name:ident $(, $size:ident)?) => {
        impl<$(const $size: usize,)? const PRECISION: u32, const SCALE: u32> TryFrom<$theirs>
            for $name<$($size,)? PRECISION, SCALE>
        {
            type Error = ConversionError;

            fn try_from(number: $theirs) -> Result<Self, ConversionError> {
                BigDecimal::try_from(number)?.try_into()
            }
        }
    };
}
#[cfg(any(feature = "bigdecimal", feature = "rust_decimal"))]
pub(super) use through_big_decimal;
