//! Checks on what a user configures, made before anything connects or listens.

use avro_ipc::{Error, ErrorKind, Limits};

/// Lengths on the wire are signed 32-bit integers.
const MAX_MESSAGE_SIZE: usize = i32::MAX as usize;
/// Half of the 16-bit serials, which leaves room for those of abandoned calls.
const MAX_IN_FLIGHT: usize = 32_768;

pub(crate) fn check_limits(limits: &Limits) -> Result<(), Error> {
    let ranges = [
        ("max_message_size", limits.max_message_size, MAX_MESSAGE_SIZE),
        ("max_in_flight", limits.max_in_flight, MAX_IN_FLIGHT),
        ("max_connections", limits.max_connections, usize::MAX),
        ("max_memory", limits.max_memory, usize::MAX),
    ];
    match ranges.into_iter().find(|(_, value, max)| !(1..=*max).contains(value)) {
        Some((name, value, max)) => {
            Err(invalid(format!("Limits::{name} is {value}, but must be from 1 to {max}")))
        }
        None => Ok(()),
    }
}

pub(crate) fn invalid(text: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, text).unsent()
}
