//! The class of a failure that a program can act on without reading its text.

use std::fmt;
use std::time::Duration;

macro_rules! statuses {
    ($($(#[$doc:meta])* $variant:ident = $code:literal, $name:literal;)*) => {
        /// Why a call failed, as one of gRPC's status codes.
        ///
        /// A server sends it in the reply's metadata, so a peer of another library sees a plain
        /// system error, and that peer's own system errors are [`Unknown`](Self::Unknown).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Status {
            $($(#[$doc])* $variant = $code,)*
        }

        impl Status {
            /// The status with this gRPC code. Zero means success, and has none.
            pub fn from_code(code: u32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// gRPC's name for it, such as `DEADLINE_EXCEEDED`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

statuses! {
    /// The caller gave the call up.
    Cancelled = 1, "CANCELLED";
    /// A system error that came without a status, or an error that our protocol does not declare.
    Unknown = 2, "UNKNOWN";
    /// The parameters, or a setting of ours, are not valid.
    InvalidArgument = 3, "INVALID_ARGUMENT";
    /// The deadline passed, or the server saw that it would.
    DeadlineExceeded = 4, "DEADLINE_EXCEEDED";
    /// What the call names does not exist.
    NotFound = 5, "NOT_FOUND";
    /// What the call would create exists.
    AlreadyExists = 6, "ALREADY_EXISTS";
    /// The caller is known, and may not make this call.
    PermissionDenied = 7, "PERMISSION_DENIED";
    /// The server is overloaded, or a quota is spent.
    ResourceExhausted = 8, "RESOURCE_EXHAUSTED";
    /// Something has to change first: the system's state, or one of two protocols that disagree.
    FailedPrecondition = 9, "FAILED_PRECONDITION";
    /// The call lost a conflict with another.
    Aborted = 10, "ABORTED";
    /// A value is out of range, or a message is over one of the [`Limits`](crate::Limits).
    OutOfRange = 11, "OUT_OF_RANGE";
    /// The server has no such message.
    Unimplemented = 12, "UNIMPLEMENTED";
    /// A bug: a panic, an error that was passed on with `?`, or a peer that makes no sense.
    Internal = 13, "INTERNAL";
    /// The server cannot be reached, or is going away.
    Unavailable = 14, "UNAVAILABLE";
    /// Data has been lost or damaged for good.
    DataLoss = 15, "DATA_LOSS";
    /// The caller has not shown who it is.
    Unauthenticated = 16, "UNAUTHENTICATED";
}

impl Status {
    /// The gRPC code.
    pub fn code(self) -> u32 {
        self as u32
    }

    /// The status of an HTTP reply other than 200.
    pub(crate) fn from_http(status: u16) -> Self {
        match status {
            400 => Self::Internal,
            401 => Self::Unauthenticated,
            403 => Self::PermissionDenied,
            404 | 405 | 501 => Self::Unimplemented,
            408 => Self::DeadlineExceeded,
            413 => Self::OutOfRange,
            429 => Self::ResourceExhausted,
            502..=504 => Self::Unavailable,
            _ => Self::Unknown,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a server says of a system error besides its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub(crate) status: Status,
    /// Whether the server promises that the call has had no effect.
    pub(crate) is_refusal: bool,
    /// Whether a handler or a layer chose it. Only then is it sent to other libraries' clients.
    pub(crate) is_chosen: bool,
    /// In milliseconds, as on the wire.
    pub(crate) retry_after: Option<u32>,
}

impl Verdict {
    /// What is known of a system error from a server that says nothing.
    pub(crate) const NONE: Self = Self::of(Status::Unknown);

    pub(crate) const fn of(status: Status) -> Self {
        Self { status, is_refusal: false, is_chosen: false, retry_after: None }
    }
}

/// Rounds up, so that a caller who obeys is never early.
pub(crate) fn whole_millis(pause: Duration) -> u32 {
    u32::try_from(pause.as_nanos().div_ceil(1_000_000)).unwrap_or(u32::MAX)
}
