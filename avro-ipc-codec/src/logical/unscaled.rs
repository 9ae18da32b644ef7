//! The signed integer of any size inside a decimal: just enough to store, print and parse it.

use std::cmp::Ordering;
use std::fmt::Write;

use super::ConversionError;

/// Printing and parsing take quadratic time, so a peer must not choose the size freely.
const MAX_BYTES: usize = 4096;
/// The most digits that a number of `MAX_BYTES` bytes has.
pub(super) const MAX_DIGITS: usize = 9864;

const GROUP_DIGITS: usize = 16;
const GROUP: u64 = 10u64.pow(GROUP_DIGITS as u32);

/// Big-endian two's complement. Each number has one representation, so derived equality is right.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Unscaled {
    /// An `i128`, kept as bytes so that its alignment does not pad whatever holds a decimal.
    Small([u8; 16]),
    Large(Box<[u8]>),
}

impl Unscaled {
    /// No bytes at all count as zero, which is what a default of `""` means.
    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self, ConversionError> {
        let bytes = without_sign_extension(bytes);
        match bytes.len() {
            length @ ..=16 => {
                let mut small = [sign_byte(bytes); 16];
                small[16 - length..].copy_from_slice(bytes);
                Ok(Self::Small(small))
            }
            17..=MAX_BYTES => Ok(Self::Large(bytes.into())),
            _ => Err(too_large()),
        }
    }

    /// Parses ASCII digits, which the caller has checked.
    pub(super) fn from_digits(negative: bool, digits: &str) -> Result<Self, ConversionError> {
        if let Ok(magnitude) = digits.parse::<i128>() {
            return Ok(Self::from(if negative { -magnitude } else { magnitude }));
        }
        let digits = digits.trim_start_matches('0');
        if digits.len() > MAX_DIGITS {
            return Err(too_large());
        }
        let mut bytes = vec![0u8; digits.len() / 2 + 2];
        for group in digits.as_bytes().chunks(GROUP_DIGITS) {
            let factor = 10u64.pow(group.len() as u32);
            let mut carry = group.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
            for byte in bytes.iter_mut().rev() {
                carry += u64::from(*byte) * factor;
                *byte = carry as u8;
                carry >>= 8;
            }
        }
        if negative {
            negate(&mut bytes);
        }
        Self::from_bytes(&bytes)
    }

    /// The shortest form, one byte at least.
    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Self::Small(bytes) => without_sign_extension(bytes),
            Self::Large(bytes) => bytes,
        }
    }

    /// The byte that extends this number to the left.
    pub(super) fn sign_byte(&self) -> u8 {
        sign_byte(self.bytes())
    }

    pub(super) fn is_negative(&self) -> bool {
        self.sign_byte() != 0
    }

    pub(super) fn to_i128(&self) -> Option<i128> {
        match self {
            Self::Small(bytes) => Some(i128::from_be_bytes(*bytes)),
            Self::Large(_) => None,
        }
    }

    /// The decimal digits of the magnitude.
    pub(super) fn digits(&self) -> String {
        if let Some(small) = self.to_i128() {
            return small.unsigned_abs().to_string();
        }
        let mut magnitude = self.bytes().to_vec();
        if self.is_negative() {
            negate(&mut magnitude);
        }
        let mut groups = Vec::new();
        let mut rest = &mut magnitude[..];
        while let Some(first) = rest.iter().position(|&byte| byte != 0) {
            rest = &mut rest[first..];
            let mut remainder = 0;
            for byte in rest.iter_mut() {
                remainder = remainder << 8 | u64::from(*byte);
                *byte = (remainder / GROUP) as u8;
                remainder %= GROUP;
            }
            groups.push(remainder);
        }
        let mut text = groups.pop().unwrap_or(0).to_string();
        for group in groups.iter().rev() {
            let _ = write!(text, "{group:0GROUP_DIGITS$}");
        }
        text
    }

    pub(super) fn digit_count(&self) -> u32 {
        match self.to_i128() {
            Some(small) => small.unsigned_abs().checked_ilog10().map_or(1, |log| log + 1),
            None => self.digits().len() as u32,
        }
    }
}

impl From<i128> for Unscaled {
    fn from(value: i128) -> Self {
        Self::Small(value.to_be_bytes())
    }
}

impl Default for Unscaled {
    fn default() -> Self {
        Self::from(0)
    }
}

impl Ord for Unscaled {
    fn cmp(&self, other: &Self) -> Ordering {
        let signed_length = |number: &Self| {
            let length = number.bytes().len() as isize;
            if number.is_negative() { -length } else { length }
        };
        signed_length(self).cmp(&signed_length(other)).then_with(|| self.bytes().cmp(other.bytes()))
    }
}

impl PartialOrd for Unscaled {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub(super) fn too_large() -> ConversionError {
    ConversionError::new(format!(
        "a decimal is limited to {MAX_BYTES} bytes, about {MAX_DIGITS} digits"
    ))
}

fn sign_byte(bytes: &[u8]) -> u8 {
    if bytes.first().is_some_and(|&first| first >= 0x80) { 0xff } else { 0 }
}

fn without_sign_extension(mut bytes: &[u8]) -> &[u8] {
    while bytes.len() > 1 && bytes[0] == sign_byte(&bytes[1..]) {
        bytes = &bytes[1..];
    }
    bytes
}

fn negate(bytes: &mut [u8]) {
    let mut carry = true;
    for byte in bytes.iter_mut().rev() {
        (*byte, carry) = (!*byte).overflowing_add(u8::from(carry));
    }
}
