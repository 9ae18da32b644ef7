//! A handler's failure that its message does not declare.

use std::error::Error as StdError;
use std::fmt;

use tower::BoxError;

use super::error::Chain;
use crate::{Error, ErrorKind};

/// A handler's failure that its message does not declare.
///
/// Any error converts into one with `?`. The server logs that error in full, and the client gets
/// only the text `internal server error`. Use [`new`](Self::new) for text that the client may see.
///
/// Like `anyhow::Error`, it cannot implement `std::error::Error`, since every such error converts
/// into it.
pub struct SystemError(Repr);

enum Repr {
    Chosen(String),
    Private(BoxError),
}

impl SystemError {
    /// An error whose text is sent to the client.
    pub fn new(text: impl Into<String>) -> Self {
        Self(Repr::Chosen(text.into()))
    }

    /// Takes back the error that was converted, if it is an `E`.
    ///
    /// # Errors
    /// Returns `self` if it holds anything else.
    pub fn downcast<E: StdError + 'static>(self) -> Result<E, Self> {
        match self.0 {
            Repr::Private(cause) => cause.downcast().map(|cause| *cause).map_err(Self::from),
            Repr::Chosen(_) => Err(self),
        }
    }
}

impl<E: Into<BoxError>> From<E> for SystemError {
    fn from(error: E) -> Self {
        Self(Repr::Private(error.into()))
    }
}

impl From<SystemError> for Error {
    fn from(error: SystemError) -> Self {
        match error.0 {
            Repr::Chosen(text) => Self::new(ErrorKind::Other, text).for_peer(),
            Repr::Private(cause) => Self::caused_by(ErrorKind::Other, "", cause),
        }
    }
}

impl fmt::Display for SystemError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Chosen(text) => f.write_str(text),
            Repr::Private(cause) => Chain(&**cause).fmt(f),
        }
    }
}

impl fmt::Debug for SystemError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SystemError").field(&self.to_string()).finish()
    }
}
