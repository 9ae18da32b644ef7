//! ISO 8601 text for dates and times, all counted in nanoseconds from 1970 or from midnight.
//!
//! Avro's types reach 292 million years from now, far past the range of the date libraries, and
//! every value has to print and parse back.

use std::fmt;
use std::ops::RangeInclusive;

pub(super) const SECOND: i128 = 1_000_000_000;
pub(super) const DAY: i128 = 86_400 * SECOND;

fn is_leap(year: i128) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

fn month_length(year: i128, month: i128) -> i128 {
    match month {
        2 => 28 + i128::from(is_leap(year)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// Days from 1970-01-01 to the first day of `year`.
fn year_start(year: i128) -> i128 {
    let leap_years_to =
        |year: i128| year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    (year - 1970) * 365 + leap_years_to(year - 1) - leap_years_to(1969)
}

pub(super) fn write_date(f: &mut fmt::Formatter<'_>, nanos: i128) -> fmt::Result {
    let days = nanos.div_euclid(DAY);
    // 400 years have 146,097 days, which puts the estimate within a year of the truth.
    let mut year = 1971 + (days * 400).div_euclid(146_097);
    while year_start(year) > days {
        year -= 1;
    }
    let (mut month, mut day) = (1, days - year_start(year) + 1);
    while day > month_length(year, month) {
        day -= month_length(year, month);
        month += 1;
    }
    match year {
        0..=9999 => write!(f, "{year:04}-{month:02}-{day:02}"),
        _ => write!(f, "{year:+07}-{month:02}-{day:02}"),
    }
}

pub(super) fn write_time(f: &mut fmt::Formatter<'_>, nanos: i128) -> fmt::Result {
    let seconds = nanos.rem_euclid(DAY) / SECOND;
    write!(f, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    match nanos.rem_euclid(SECOND) {
        0 => Ok(()),
        fraction if fraction % 1_000_000 == 0 => write!(f, ".{:03}", fraction / 1_000_000),
        fraction if fraction % 1_000 == 0 => write!(f, ".{:06}", fraction / 1_000),
        fraction => write!(f, ".{fraction:09}"),
    }
}

pub(super) fn write_local(f: &mut fmt::Formatter<'_>, nanos: i128) -> fmt::Result {
    write_date(f, nanos)?;
    f.write_str("T")?;
    write_time(f, nanos)
}

pub(super) fn write_instant(f: &mut fmt::Formatter<'_>, nanos: i128) -> fmt::Result {
    write_local(f, nanos)?;
    f.write_str("Z")
}

pub(super) fn number(text: &str, lengths: RangeInclusive<usize>) -> Option<i128> {
    let valid = lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|_| valid)
}

fn two_digits(text: &str, range: RangeInclusive<i128>) -> Option<i128> {
    number(text, 2..=2).filter(|value| range.contains(value))
}

/// The nanoseconds that the digits after a second's point stand for.
pub(super) fn fraction(digits: &str) -> Option<i128> {
    Some(number(digits, 1..=9)? * 10i128.pow(9 - digits.len() as u32))
}

pub(super) fn parse_date(text: &str) -> Option<i128> {
    let (rest, day) = text.rsplit_once('-')?;
    let (year, month) = rest.rsplit_once('-')?;
    let year = match year.split_at_checked(1)? {
        ("-", digits) => -number(digits, 4..=9)?,
        ("+", digits) => number(digits, 4..=9)?,
        _ => number(year, 4..=4)?,
    };
    let month = two_digits(month, 1..=12)?;
    let day = two_digits(day, 1..=month_length(year, month))?;
    let earlier_months: i128 = (1..month).map(|month| month_length(year, month)).sum();
    Some((year_start(year) + earlier_months + day - 1) * DAY)
}

pub(super) fn parse_time(text: &str) -> Option<i128> {
    let (hour, rest) = text.split_once(':')?;
    let (minute, rest) = rest.split_once(':').unwrap_or((rest, "00"));
    let (second, digits) = rest.split_once('.').unwrap_or((rest, "0"));
    let minutes = two_digits(hour, 0..=23)? * 60 + two_digits(minute, 0..=59)?;
    Some((minutes * 60 + two_digits(second, 0..=59)?) * SECOND + fraction(digits)?)
}

pub(super) fn parse_local(text: &str) -> Option<i128> {
    let (date, time) = text.split_once(['T', 't', ' '])?;
    Some(parse_date(date)? + parse_time(time)?)
}

/// Needs an offset: a time without one names no instant.
pub(super) fn parse_instant(text: &str) -> Option<i128> {
    if let Some(local) = text.strip_suffix(['Z', 'z']) {
        return parse_local(local);
    }
    let (local, offset) = text.split_at(text.rfind(['+', '-'])?);
    let (hours, minutes) = offset[1..].split_at_checked(2)?;
    let minutes =
        if minutes.is_empty() { "00" } else { minutes.strip_prefix(':').unwrap_or(minutes) };
    let shift = (two_digits(hours, 0..=23)? * 60 + two_digits(minutes, 0..=59)?) * 60 * SECOND;
    Some(parse_local(local)? + if offset.starts_with('-') { shift } else { -shift })
}
