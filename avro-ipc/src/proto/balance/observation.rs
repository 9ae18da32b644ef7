//! What the end of an attempt says about its server.

use std::time::Duration;

use crate::{Error, ErrorKind, Reply, Status};

/// Whether an HTTP status comes from a proxy whose server is away. Other statuses would only recur.
pub fn is_server_away(status: u16) -> bool {
    (502..=504).contains(&status)
}

/// What the end of an attempt says about its server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observation {
    pub(super) event: Event,
    pub(super) is_system_error: bool,
    /// `None` unless the server has said.
    pub(super) is_ready: Option<bool>,
    pub(super) retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    /// The server did its job, which includes declared errors and telling a caller of its mistake.
    Served,
    /// The server answered with a failure of its own.
    Failed {
        status: Status,
        is_refusal: bool,
    },
    TimedOut,
    /// The caller gave the call up.
    Dropped,
    /// The connection was lost with the call on it.
    Lost,
    /// No connection could be made.
    Unreachable,
    /// The call was never written, since its connection was closing or slow to open.
    Displaced,
    /// Our side found fault with the call or with its reply.
    Rejected,
}

impl Observation {
    /// For an attempt whose future was dropped.
    pub const DROPPED: Self =
        Self { event: Event::Dropped, is_system_error: false, is_ready: None, retry_after: None };

    /// For an attempt that has ended with `result`.
    pub fn of(result: &Result<Reply, Error>) -> Self {
        match result {
            Ok(reply) => {
                let error = reply.system_error();
                Self {
                    event: error.as_ref().map_or(Event::Served, Event::of_answer),
                    is_system_error: error.is_some(),
                    is_ready: (!reply.message().is_one_way()).then(|| reply.is_server_ready()),
                    retry_after: error.and_then(|error| error.retry_after()),
                }
            }
            Err(error) => Self {
                event: Event::of_error(error),
                is_system_error: error.http_status().is_some(),
                is_ready: None,
                retry_after: error.retry_after(),
            },
        }
    }
}

impl Event {
    fn of_error(error: &Error) -> Self {
        let is_answer = error.http_status().is_some_and(|status| !is_server_away(status));
        match (error.kind(), error.may_have_been_sent()) {
            _ if error.is_unreachable() => Self::Unreachable,
            _ if is_answer || error.is_refusal() => Self::of_answer(error),
            (ErrorKind::Timeout, _) => Self::TimedOut,
            (ErrorKind::Connection, true) => Self::Lost,
            (ErrorKind::Connection, false) => Self::Displaced,
            (ErrorKind::Remote | ErrorKind::Malformed | ErrorKind::Other, true) => {
                Self::of_answer(error)
            }
            _ => Self::Rejected,
        }
    }

    fn of_answer(error: &Error) -> Self {
        let (status, is_refusal) = (error.status(), error.is_refusal());
        match status {
            Status::Unknown
            | Status::Internal
            | Status::Unavailable
            | Status::DataLoss
            | Status::ResourceExhausted
            | Status::DeadlineExceeded => Self::Failed { status, is_refusal },
            // It lacks a message or, with HTTP 404, the whole service, which the others may have.
            Status::Unimplemented if is_refusal || error.http_status().is_some() => {
                Self::Failed { status, is_refusal }
            }
            _ => Self::Served,
        }
    }
}
