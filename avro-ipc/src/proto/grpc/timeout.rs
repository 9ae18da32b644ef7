//! The `grpc-timeout` header: up to eight digits, and a unit.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};

use crate::proto::reserved::decimal;
use crate::{Error, ErrorKind};

const TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
const MAX_COUNT: u128 = 99_999_999;
/// Each unit's letter and nanoseconds.
const UNITS: [(u8, u128); 6] = [
    (b'n', 1),
    (b'u', 1_000),
    (b'm', 1_000_000),
    (b'S', 1_000_000_000),
    (b'M', 60_000_000_000),
    (b'H', 3_600_000_000_000),
];

/// Rounds up, since Java's server resets the stream when the time is over, and must not be early.
pub(super) fn write(headers: &mut HeaderMap, left: Duration) {
    let mut counts = UNITS.iter().map(|&(unit, nanos)| (left.as_nanos().div_ceil(nanos), unit));
    let (count, unit) = counts.find(|(count, _)| *count <= MAX_COUNT).unwrap_or((MAX_COUNT, b'H'));
    let value = HeaderValue::try_from(format!("{count}{}", char::from(unit)));
    headers.insert(TIMEOUT, value.expect("digits and a letter are a header value"));
}

/// The timeout in whole milliseconds, rounded up.
pub(super) fn read(headers: &HeaderMap) -> Result<Option<u64>, Error> {
    let Some(value) = headers.get(TIMEOUT) else { return Ok(None) };
    let millis = value.as_bytes().split_last().and_then(|(unit, digits)| {
        let (_, nanos) = UNITS.iter().find(|(known, _)| known == unit)?;
        let count = decimal(digits).map(u128::from).filter(|count| *count <= MAX_COUNT)?;
        u64::try_from((count * nanos).div_ceil(1_000_000)).ok()
    });
    let text = "grpc-timeout must be up to eight digits and one of the units H, M, S, m, u and n";
    millis.map(Some).ok_or_else(|| Error::new(ErrorKind::Invalid, text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_finest_unit_that_fits() {
        for (left, text, millis) in [
            (Duration::from_nanos(99_999_999), "99999999n", 100),
            (Duration::from_nanos(100_000_001), "100001u", 101),
            (Duration::from_secs(600), "600000m", 600_000),
            (Duration::MAX, "99999999H", 99_999_999 * 3_600_000),
        ] {
            let mut headers = HeaderMap::new();
            write(&mut headers, left);
            assert_eq!(headers[TIMEOUT], text);
            assert_eq!(read(&headers).unwrap(), Some(millis));
        }
        for text in ["", "S", "5", "5s", "-5S", "100000000n"] {
            let headers = HeaderMap::from_iter([(TIMEOUT, HeaderValue::from_static(text))]);
            assert_eq!(read(&headers).unwrap_err().kind(), ErrorKind::Invalid, "{text}");
        }
    }
}
