//! Parsers for the values of flags that several commands have.

use std::time::Duration;

/// A time above zero. A bare number is in seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    parsed
        .filter(|time| !time.is_zero())
        .ok_or_else(|| "expected a time above zero, such as 500ms, 10s or 2m".into())
}

pub(crate) fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected a key, `=` and a value")?;
    Ok((key.into(), value.into()))
}
