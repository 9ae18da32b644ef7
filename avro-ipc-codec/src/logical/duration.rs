//! Avro's calendar duration.

use std::fmt;
use std::str::FromStr;

use super::ConversionError;
use super::calendar::{fraction, number};

/// The `duration` logical type. Its three parts are independent, since months and days vary in
/// length. Its text form is ISO 8601's, such as `P1M2DT3.500S`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Duration {
    /// Calendar months.
    pub months: u32,
    /// Calendar days.
    pub days: u32,
    /// Milliseconds.
    pub millis: u32,
}

impl Duration {
    pub(crate) fn from_bytes(bytes: [u8; 12]) -> Self {
        let part = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        Self { months: part(0), days: part(1), millis: part(2) }
    }

    pub(crate) fn to_bytes(self) -> [u8; 12] {
        let parts = [self.months, self.days, self.millis].map(u32::to_le_bytes);
        std::array::from_fn(|index| parts.as_flattened()[index])
    }

    /// `None` if a part is negative or too large.
    pub(super) fn from_parts(months: i128, days: i128, millis: i128) -> Option<Self> {
        let part = |count: i128| u32::try_from(count).ok();
        Some(Self { months: part(months)?, days: part(days)?, millis: part(millis)? })
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "P{}M{}DT{}", self.months, self.days, self.millis / 1000)?;
        match self.millis % 1000 {
            0 => f.write_str("S"),
            millis => write!(f, ".{millis:03}S"),
        }
    }
}

impl FromStr for Duration {
    type Err = ConversionError;

    fn from_str(text: &str) -> Result<Self, ConversionError> {
        let expected = "a duration such as P1M2DT3.5S, of whole milliseconds and parts below 2^32";
        parse(text).ok_or_else(|| ConversionError::syntax(text, expected))
    }
}

fn parse(text: &str) -> Option<Duration> {
    let parts =
        text.strip_prefix('P').filter(|parts| !parts.is_empty() && !parts.ends_with('T'))?;
    let (mut date, mut time) = parts.split_once('T').unwrap_or((parts, ""));
    let months = take(&mut date, 'Y')? * 12 + take(&mut date, 'M')?;
    let days = take(&mut date, 'W')? * 7 + take(&mut date, 'D')?;
    let mut millis = take(&mut time, 'H')? * 3_600_000 + take(&mut time, 'M')? * 60_000;
    if !time.is_empty() {
        let seconds = time.strip_suffix('S')?;
        let (whole, digits) = seconds.split_once('.').unwrap_or((seconds, "0"));
        let nanos = fraction(digits).filter(|nanos| nanos % 1_000_000 == 0)?;
        millis += number(whole, 1..=10)? * 1000 + nanos / 1_000_000;
    }
    Duration::from_parts(months, days, millis).filter(|_| date.is_empty())
}

/// Takes the count before `unit` off the front of `text`; zero if that unit is absent.
fn take(text: &mut &str, unit: char) -> Option<i128> {
    let Some((count, rest)) = text.split_once(unit) else { return Some(0) };
    *text = rest;
    number(count, 1..=10)
}
