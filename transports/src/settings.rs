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

/// A setting that only some transports can use: its name, whether it is set, whether it can be used,
/// and what it needs.
pub(crate) type Requirement = (&'static str, bool, bool, &'static str);

/// A setting that would be ignored is a mistake, and may be a dangerous one.
pub(crate) fn check_usable(
    requirements: impl IntoIterator<Item = Requirement>,
    target: impl std::fmt::Display,
) -> Result<(), Error> {
    match requirements.into_iter().find(|&(_, is_set, is_usable, _)| is_set && !is_usable) {
        Some((name, .., needs)) => {
            Err(invalid(format!("{name} is set up, but {target} cannot use it; it needs {needs}")))
        }
        None => Ok(()),
    }
}

#[cfg(feature = "tls")]
pub(crate) const NEEDS_TLS: &str = "netty+tls://, https:// or grpc+tls://";
pub(crate) const NEEDS_STREAM: &str = "another transport than HTTP or UDP";
pub(crate) const NEEDS_TCP: &str = "TCP sockets that this library opens";
