//! Other crates whose types can stand for logical types.

use std::ops::RangeInclusive;

use avro_ipc_schema::Logical;
use proc_macro2::TokenStream;
use quote::quote;
use syn::Path;

use crate::Error;

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Library {
    BigDecimal,
    Chrono,
    Jiff,
    RustDecimal,
    Uuid,
}

/// Each crate's name, and what it has types for.
const LIBRARIES: [(&str, Library, &str); 5] = [
    ("bigdecimal", Library::BigDecimal, "decimals"),
    ("chrono", Library::Chrono, "dates and times"),
    ("jiff", Library::Jiff, "dates and times"),
    ("rust_decimal", Library::RustDecimal, "decimals"),
    ("uuid", Library::Uuid, "UUIDs"),
];

/// The crates that the user chose.
#[derive(Clone)]
pub(super) struct Libraries(Vec<Library>);

impl Libraries {
    pub(super) fn parse(names: &[String]) -> Result<Self, Error> {
        let is_known = |name: &&String| LIBRARIES.iter().any(|(known, ..)| known == name);
        if let Some(name) = names.iter().find(|name| !is_known(name)) {
            let known = LIBRARIES.map(|(name, ..)| name).join(", ");
            return Err(Error::new(format!("{name:?} has no logical types; use one of {known}")));
        }
        let chosen: Vec<_> =
            LIBRARIES.iter().filter(|(name, ..)| names.iter().any(|it| it == name)).collect();
        for (position, (name, _, subject)) in chosen.iter().enumerate() {
            if let Some((rival, ..)) = chosen[..position].iter().find(|other| other.2 == *subject) {
                return Err(Error::new(format!(
                    "{rival} and {name} both have types for {subject}; choose one"
                )));
            }
        }
        Ok(Self(chosen.iter().map(|(_, library, _)| *library).collect()))
    }

    /// The type that stands for `logical`, if a chosen crate has one.
    pub(super) fn rust_type(&self, logical: Logical, runtime: &Path) -> Option<TokenStream> {
        use Library::{BigDecimal, Chrono, Jiff, RustDecimal, Uuid};
        // The support module exports each crate, so the version is the one that has the conversions.
        let crates = quote!(#runtime::private);
        let path = self.0.iter().find_map(|library| {
            Some(match (library, Meaning::of(logical)?) {
                (BigDecimal, Meaning::Decimal) => quote!(bigdecimal::BigDecimal),
                (RustDecimal, Meaning::Decimal) => quote!(rust_decimal::Decimal),
                (Uuid, Meaning::Uuid) => quote!(uuid::Uuid),
                (Chrono, Meaning::Date) => quote!(chrono::NaiveDate),
                (Chrono, Meaning::Time) => quote!(chrono::NaiveTime),
                (Chrono, Meaning::Instant) => quote!(chrono::DateTime<#crates::chrono::Utc>),
                (Chrono, Meaning::Local) => quote!(chrono::NaiveDateTime),
                (Jiff, Meaning::Date) => quote!(jiff::civil::Date),
                (Jiff, Meaning::Time) => quote!(jiff::civil::Time),
                (Jiff, Meaning::Instant) => quote!(jiff::Timestamp),
                (Jiff, Meaning::Local) => quote!(jiff::civil::DateTime),
                _ => return None,
            })
        })?;
        Some(quote!(#crates::#path))
    }

    /// Whether the Rust type of a date or time holds `count`.
    pub(super) fn hold_count(&self, logical: Logical, count: i64) -> bool {
        let unit = match logical {
            Logical::Date => DAY,
            Logical::TimeMillis | Logical::TimestampMillis | Logical::LocalTimestampMillis => {
                1_000_000
            }
            Logical::TimeMicros | Logical::TimestampMicros | Logical::LocalTimestampMicros => 1_000,
            _ => 1,
        };
        let mut ranges =
            self.0.iter().filter_map(|&library| seconds(library, Meaning::of(logical)?));
        ranges.all(|range| range.contains(&(i128::from(count) * unit).div_euclid(SECOND)))
    }

    /// Whether the Rust type of a decimal holds `unscaled × 10^-scale`.
    pub(super) fn hold_decimal(&self, unscaled: i128, scale: i64) -> bool {
        let (mut magnitude, mut scale) = (unscaled.unsigned_abs(), scale);
        if magnitude == 0 || !self.0.contains(&Library::RustDecimal) {
            return true;
        }
        while magnitude % 10 == 0 && scale > 0 {
            (magnitude, scale) = (magnitude / 10, scale - 1);
        }
        let zeros = u32::try_from(-scale.min(0)).unwrap_or(u32::MAX);
        scale <= 28 && magnitude.saturating_mul(10u128.saturating_pow(zeros)) < 1 << 96
    }
}

/// What the logical types of different units and sizes have in common.
#[derive(Clone, Copy)]
enum Meaning {
    Decimal,
    Uuid,
    Date,
    Time,
    Instant,
    Local,
}

impl Meaning {
    fn of(logical: Logical) -> Option<Self> {
        Some(match logical {
            Logical::Decimal { .. } | Logical::BigDecimal => Self::Decimal,
            Logical::Uuid => Self::Uuid,
            Logical::Date => Self::Date,
            Logical::TimeMillis | Logical::TimeMicros => Self::Time,
            Logical::TimestampMillis | Logical::TimestampMicros | Logical::TimestampNanos => {
                Self::Instant
            }
            Logical::LocalTimestampMillis
            | Logical::LocalTimestampMicros
            | Logical::LocalTimestampNanos => Self::Local,
            _ => return None,
        })
    }
}

/// The range of a crate's type, in seconds since 1970 or since midnight.
fn seconds(library: Library, meaning: Meaning) -> Option<RangeInclusive<i128>> {
    Some(match (library, meaning) {
        (Library::Chrono | Library::Jiff, Meaning::Time) => 0..=86_399,
        // The years -262143 to 262142.
        (Library::Chrono, _) => -8_334_601_228_800..=8_210_266_876_799,
        // The years -9999 to 9999. An instant must be within them in every time zone.
        (Library::Jiff, Meaning::Instant) => -377_705_023_201..=253_402_207_200,
        (Library::Jiff, _) => -377_705_116_800..=253_402_300_799,
        _ => return None,
    })
}
