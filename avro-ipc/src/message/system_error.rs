//! A handler's failure that its message does not declare.

use std::error::Error as StdError;
use std::fmt;
use std::time::Duration;

use tower::BoxError;

use super::error::Chain;
use crate::{Error, ErrorKind, Status};

/// A handler's failure that its message does not declare.
///
/// Any error converts into one with `?`. The server logs that error in full, and the client gets
/// only the text `internal server error` and [`Status::Internal`]. Use [`new`](Self::new) for text
/// that the client may see.
///
/// ```
/// use avro_ipc::{Status, SystemError};
///
/// let stranger = SystemError::new("a token is required").with_status(Status::Unauthenticated);
/// let busy = SystemError::refusal(Status::ResourceExhausted, "the queue is full")
///     .with_retry_after(std::time::Duration::from_secs(1));
/// ```
///
/// Like `anyhow::Error`, it cannot implement `std::error::Error`, since every such error converts
/// into it.
pub struct SystemError(Box<Parts>);

struct Parts {
    reason: Reason,
    status: Option<Status>,
    retry_after: Option<Duration>,
    is_refusal: bool,
}

enum Reason {
    Chosen(String),
    Private(BoxError),
}

impl SystemError {
    /// An error whose text is sent to the client. Its status is [`Status::Unknown`].
    pub fn new(text: impl Into<String>) -> Self {
        Self::because(Reason::Chosen(text.into())).with_status(Status::Unknown)
    }

    /// An error that promises that the call has had no effect. If the status says that another
    /// server may do better, a balancer takes the call there, idempotent or not.
    pub fn refusal(status: Status, text: impl Into<String>) -> Self {
        let mut error = Self::new(text).with_status(status);
        error.0.is_refusal = true;
        error
    }

    fn because(reason: Reason) -> Self {
        Self(Box::new(Parts { reason, status: None, retry_after: None, is_refusal: false }))
    }

    /// Sets the status that the client gets. The text of a converted error stays private.
    #[must_use]
    pub fn with_status(mut self, status: Status) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Asks the client to wait for `pause` before it calls this server again.
    #[must_use]
    pub fn with_retry_after(mut self, pause: Duration) -> Self {
        self.0.retry_after = Some(pause);
        self
    }

    /// The status that the client gets.
    pub fn status(&self) -> Status {
        self.0.status.unwrap_or(Status::Internal)
    }

    /// The error that was converted, unless the handler has since chosen what the client gets.
    pub(crate) fn merely_converted(&self) -> Option<&(dyn StdError + 'static)> {
        match &*self.0 {
            Parts { reason: Reason::Private(cause), status: None, retry_after: None, .. } => {
                Some(&**cause)
            }
            _ => None,
        }
    }

    /// Takes back the error that was converted, if it is an `E`.
    ///
    /// # Errors
    /// Returns `self` if it holds anything else.
    pub fn downcast<E: StdError + 'static>(mut self) -> Result<E, Self> {
        self.0.reason = match self.0.reason {
            Reason::Private(cause) => match cause.downcast() {
                Ok(cause) => return Ok(*cause),
                Err(other) => Reason::Private(other),
            },
            chosen => chosen,
        };
        Err(self)
    }
}

impl<E: Into<BoxError>> From<E> for SystemError {
    fn from(error: E) -> Self {
        Self::because(Reason::Private(error.into()))
    }
}

impl From<SystemError> for Error {
    fn from(error: SystemError) -> Self {
        let Parts { reason, status, retry_after, is_refusal } = *error.0;
        let error = match reason {
            Reason::Chosen(text) => Self::new(ErrorKind::Other, text).for_peer(),
            Reason::Private(cause) => Self::caused_by(ErrorKind::Other, "", cause),
        };
        let error = status.into_iter().fold(error, Self::with_status);
        let error = retry_after.into_iter().fold(error, Self::with_retry_after);
        if is_refusal { error.unsent() } else { error }
    }
}

impl fmt::Display for SystemError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.reason {
            Reason::Chosen(text) => f.write_str(text),
            Reason::Private(cause) => Chain(&**cause).fmt(f),
        }
    }
}

impl fmt::Debug for SystemError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SystemError").field(&self.to_string()).finish()
    }
}
