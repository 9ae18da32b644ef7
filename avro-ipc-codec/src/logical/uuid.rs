//! UUIDs, on `string` and on `fixed`.

use std::fmt;
use std::str::FromStr;

use super::ConversionError;

const HYPHENS: [usize; 4] = [8, 13, 18, 23];

/// The `uuid` logical type on `string`. It holds the 16 bytes in the order they are printed.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid(pub [u8; 16]);

/// The `uuid` logical type on a `fixed` of 16 bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FixedUuid(pub [u8; 16]);

/// The ASCII of the usual form, in lower case.
pub(super) fn hyphenated(bytes: [u8; 16]) -> [u8; 36] {
    let mut number = u128::from_be_bytes(bytes);
    let mut text = [b'-'; 36];
    for place in (0..36).rev().filter(|place| !HYPHENS.contains(place)) {
        text[place] = b"0123456789abcdef"[number as usize & 0xf];
        number >>= 4;
    }
    text
}

fn parse(text: &str) -> Option<[u8; 16]> {
    let text: &[u8; 36] = text.as_bytes().try_into().ok()?;
    let mut number = 0;
    for (place, &byte) in text.iter().enumerate() {
        if !HYPHENS.contains(&place) {
            number = number << 4 | u128::from(char::from(byte).to_digit(16)?);
        } else if byte != b'-' {
            return None;
        }
    }
    Some(number.to_be_bytes())
}

macro_rules! uuid {
    ($name:ident, $other:ident) => {
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(str::from_utf8(&hyphenated(self.0)).map_err(|_| fmt::Error)?)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({self})", stringify!($name))
            }
        }

        impl FromStr for $name {
            type Err = ConversionError;

            fn from_str(text: &str) -> Result<Self, ConversionError> {
                let expected = "a UUID such as 123e4567-e89b-12d3-a456-426614174000";
                parse(text).map(Self).ok_or_else(|| ConversionError::syntax(text, expected))
            }
        }

        impl From<$other> for $name {
            fn from(id: $other) -> Self {
                Self(id.0)
            }
        }

        #[cfg(feature = "uuid")]
        impl From<::uuid::Uuid> for $name {
            fn from(id: ::uuid::Uuid) -> Self {
                Self(id.into_bytes())
            }
        }

        #[cfg(feature = "uuid")]
        impl From<$name> for ::uuid::Uuid {
            fn from(id: $name) -> Self {
                Self::from_bytes(id.0)
            }
        }
    };
}

uuid!(Uuid, FixedUuid);
uuid!(FixedUuid, Uuid);

#[cfg(feature = "uuid")]
super::mapped::foreign!(::uuid::Uuid => Uuid);
