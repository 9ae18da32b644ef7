//! Decimals whose scale belongs to the value.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use super::ConversionError;
use super::unscaled::{MAX_DIGITS, Unscaled, too_large};

/// Beyond this many zeros after the point, a number is printed with an exponent.
const MAX_LEADING_ZEROS: usize = 100;

/// The `big-decimal` logical type: `unscaled × 10^-scale`, with the scale stored in each value.
///
/// It does no arithmetic. As in Java, `1.5` and `1.50` are not equal. The unscaled integer is
/// limited to 4,096 bytes.
#[derive(Clone, Default)]
pub struct BigDecimal {
    pub(super) unscaled: Unscaled,
    pub(super) scale: i32,
    /// How many needless sign bytes the number was read with. They are written again, so that data
    /// which is only passed on is unchanged, but they are no part of the number.
    pub(super) padding: u32,
}

impl PartialEq for BigDecimal {
    fn eq(&self, other: &Self) -> bool {
        (&self.unscaled, self.scale) == (&other.unscaled, other.scale)
    }
}

impl Eq for BigDecimal {}

impl Hash for BigDecimal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.unscaled, self.scale).hash(state);
    }
}

impl BigDecimal {
    pub(super) fn of(unscaled: Unscaled, scale: i32) -> Self {
        Self { unscaled, scale, padding: 0 }
    }

    /// The number `unscaled × 10^-scale`.
    pub fn new(unscaled: i128, scale: i32) -> Self {
        Self::of(unscaled.into(), scale)
    }

    /// Takes the unscaled integer as big-endian two's complement, and fails if it is over the limit.
    pub fn from_unscaled_bytes(bytes: &[u8], scale: i32) -> Result<Self, ConversionError> {
        Ok(Self::of(Unscaled::from_bytes(bytes)?, scale))
    }

    /// The unscaled integer, if it fits.
    pub fn unscaled(&self) -> Option<i128> {
        self.unscaled.to_i128()
    }

    /// The unscaled integer in its shortest big-endian two's complement form.
    pub fn unscaled_bytes(&self) -> &[u8] {
        self.unscaled.bytes()
    }

    /// The number of digits after the point.
    pub fn scale(&self) -> i32 {
        self.scale
    }

    /// The number of digits in the unscaled integer.
    pub fn precision(&self) -> u32 {
        self.unscaled.digit_count()
    }

    /// The same number with exactly `scale` digits after the point and at most `precision` in all.
    /// Fails rather than round.
    pub fn rescale(&self, precision: u32, scale: u32) -> Result<Self, ConversionError> {
        let refuse = |why: &str| format!("{self} has {why} for decimal({precision}, {scale})");
        let scale = i32::try_from(scale).map_err(|_| too_large())?;
        if self.unscaled() == Some(0) {
            return Ok(if scale == self.scale { self.clone() } else { Self::new(0, scale) });
        }
        let added = i64::from(scale) - i64::from(self.scale);
        let length = i64::from(self.precision()) + added;
        if length > i64::from(precision) {
            return Err(ConversionError::new(refuse("too many digits")));
        }
        if added == 0 {
            return Ok(self.clone());
        }
        let mut digits = self.unscaled.digits();
        digits.truncate(digits.trim_end_matches('0').len());
        let zeros = usize::try_from(length - digits.len() as i64)
            .map_err(|_| ConversionError::inexact(refuse("too many digits after the point")))?;
        if zeros > MAX_DIGITS {
            return Err(too_large());
        }
        digits.extend(std::iter::repeat_n('0', zeros));
        Ok(Self::of(Unscaled::from_digits(self.unscaled.is_negative(), &digits)?, scale))
    }
}

impl From<i64> for BigDecimal {
    fn from(integer: i64) -> Self {
        Self::new(integer.into(), 0)
    }
}

impl fmt::Display for BigDecimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = self.unscaled.digits();
        let text = match usize::try_from(self.scale) {
            Ok(0) => digits,
            Ok(scale) if scale < digits.len() => {
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                format!("{whole}.{fraction}")
            }
            Ok(scale) if scale - digits.len() <= MAX_LEADING_ZEROS => {
                format!("0.{digits:0>scale$}")
            }
            _ => format!("{digits}E{:+}", -i64::from(self.scale)),
        };
        f.pad_integral(!self.unscaled.is_negative(), "", &text)
    }
}

impl fmt::Debug for BigDecimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BigDecimal({self})")
    }
}

impl FromStr for BigDecimal {
    type Err = ConversionError;

    fn from_str(text: &str) -> Result<Self, ConversionError> {
        let malformed = || ConversionError::syntax(text, "a decimal number such as -12.50");
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = [whole, fraction].concat();
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(malformed());
        }
        let exponent: i64 = exponent.parse().map_err(|_| malformed())?;
        let scale = i32::try_from(fraction.len() as i128 - i128::from(exponent))
            .map_err(|_| ConversionError::range(exponent, "a decimal's exponent"))?;
        Ok(Self::of(Unscaled::from_digits(text.starts_with('-'), &digits)?, scale))
    }
}
