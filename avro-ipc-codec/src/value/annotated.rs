//! Values of logical types: how each relates to the underlying type and to its text form.

use super::{Fixed, Value};
use crate::binary::{DataError, Encoder};
use crate::logical::{self, BigDecimal, ConversionError, Duration, Uuid};
use crate::schema::{Kind, Logical, Type, Union};

macro_rules! counts {
    ($($name:ident),+) => {
        impl Value {
            /// The logical type and the integer of a date, time or timestamp.
            pub(super) fn as_count(&self) -> Option<(Logical, i64)> {
                match self {
                    $(Self::$name(count) => Some((Logical::$name, Into::into(count.0))),)+
                    _ => None,
                }
            }

            /// `None` if `logical` is not a date, time or timestamp, or `count` does not fit it.
            pub(super) fn from_count(logical: Logical, count: i64) -> Option<Self> {
                match logical {
                    $(Logical::$name => Some(Self::$name(logical::$name(TryFrom::try_from(count).ok()?))),)+
                    _ => None,
                }
            }

            /// The text form of a logical value. A time of day that is out of range has none.
            pub(super) fn logical_text(&self) -> Option<String> {
                match self {
                    $(Self::$name(count) => {
                        logical::$name::from_nanos(count.as_nanos()).ok().map(|count| count.to_string())
                    })+
                    Self::Decimal(number) => Some(number.to_string()),
                    Self::Uuid(id) => Some(id.to_string()),
                    Self::Duration(duration) => Some(duration.to_string()),
                    _ => None,
                }
            }

            pub(super) fn from_logical_text(logical: Logical, text: &str) -> Result<Self, ConversionError> {
                Ok(match logical {
                    $(Logical::$name => Self::$name(text.parse()?),)+
                    Logical::Decimal { precision, scale } => {
                        Self::Decimal(text.parse::<BigDecimal>()?.rescale(precision, scale)?)
                    }
                    Logical::BigDecimal => Self::Decimal(text.parse()?),
                    Logical::Uuid => Self::Uuid(text.parse()?),
                    Logical::Duration => Self::Duration(text.parse()?),
                    _ => Self::String(text.to_owned()),
                })
            }
        }
    };
}

counts!(
    Date,
    TimeMillis,
    TimeMicros,
    TimestampMillis,
    TimestampMicros,
    TimestampNanos,
    LocalTimestampMillis,
    LocalTimestampMicros,
    LocalTimestampNanos
);

impl Value {
    /// The value of `text` in a `uuid` on `string`. A [`Uuid`] is written in lower case, so any other
    /// text stays a string, and passing it on does not change it.
    pub(super) fn from_uuid_string(text: &str) -> Self {
        match text.parse() {
            Ok(id) if !has_upper_case(text) => Self::Uuid(id),
            _ => text.into(),
        }
    }

    /// Whether this is a well-formed UUID that stays a string to keep its case.
    pub(super) fn is_upper_case_uuid(&self) -> bool {
        matches!(self, Self::String(text) if has_upper_case(text) && text.parse::<Uuid>().is_ok())
    }

    /// Whether this is the variant for `logical`.
    pub(super) fn is_logical(&self, logical: Logical) -> bool {
        match self {
            Self::Decimal(_) => is_decimal(logical),
            Self::Uuid(_) => logical == Logical::Uuid,
            Self::Duration(_) => logical == Logical::Duration,
            _ => self.as_count().is_some_and(|(own, _)| own == logical),
        }
    }

    /// The value that `bytes` stand for in `ty`, which is `bytes` or a fixed.
    pub(super) fn from_contents(bytes: &[u8], ty: Type<'_>) -> Result<Self, DataError> {
        if let Kind::Fixed(size) = ty.kind()
            && bytes.len() != size
        {
            let (name, found) = (ty.label(), bytes.len());
            return Err(DataError::invalid(format_args!(
                "{name} takes {size} bytes, found {found}"
            )));
        }
        Ok(match (ty.logical(), bytes.try_into(), bytes.try_into()) {
            (Some(Logical::Decimal { scale, .. }), ..) => {
                let number = BigDecimal::from_wire(bytes, scale as i32)?;
                // The length of a fixed belongs to its type, and not to the value.
                Self::Decimal(if ty.name().is_some() { number.without_padding() } else { number })
            }
            (Some(Logical::BigDecimal), ..) => Self::Decimal(BigDecimal::unpack(bytes)?),
            (Some(Logical::Uuid), Ok(id), _) => Self::Uuid(Uuid(id)),
            (Some(Logical::Duration), _, Ok(parts)) => Self::Duration(Duration::from_bytes(parts)),
            _ if ty.name().is_some() => Self::fixed(bytes, ty),
            _ => bytes.into(),
        })
    }

    /// The inverse of [`from_contents`](Self::from_contents).
    pub(super) fn to_contents(&self, ty: Type<'_>) -> Result<Vec<u8>, DataError> {
        Ok(match (self, ty.kind()) {
            (Self::Decimal(number), Kind::Fixed(size)) => {
                let mut out = Encoder::with_capacity(size);
                number.write_padded(&mut out, size)?;
                out.into_vec()
            }
            (Self::Decimal(number), _) if ty.logical() == Some(Logical::BigDecimal) => {
                number.pack()
            }
            (Self::Decimal(number), _) => number.stored_bytes().into_owned(),
            (Self::Uuid(id), _) => id.0.into(),
            (Self::Duration(duration), _) => duration.to_bytes().into(),
            _ => self.as_bytes().unwrap_or_default().into(),
        })
    }

    pub(super) fn fixed(bytes: &[u8], ty: Type<'_>) -> Self {
        Self::Fixed(Fixed { schema: ty.to_schema(), bytes: bytes.into() })
    }
}

fn has_upper_case(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_uppercase())
}

fn is_decimal(logical: Logical) -> bool {
    matches!(logical, Logical::Decimal { .. } | Logical::BigDecimal)
}

/// Whether `branch` is a fixed whose logical values could also be those of another branch. Its
/// values then stay [`Value::Fixed`], which carries the name.
#[inline]
pub(super) fn needs_its_name(branch: Type<'_>, union: Union<'_>) -> bool {
    let (Some(logical), Kind::Fixed(_)) = (branch.logical(), branch.kind()) else { return false };
    let alike = |other: Logical| other == logical || is_decimal(other) && is_decimal(logical);
    union.branches().any(|other| !other.is(branch) && other.logical().is_some_and(alike))
}
