//! Why a call failed, other than with an error that its message declares.

use std::error::Error as StdError;
use std::fmt::{self, Write};
use std::sync::Arc;

use avro_ipc_schema::Message;
use tower::BoxError;

use crate::codec::{DataError, DataErrorKind};
use crate::dynamic::Value;

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The server answered with a system error; see [`Error::remote_text`].
    Remote,
    /// The server raised an error that our protocol does not declare; see [`Error::undeclared`].
    Undeclared,
    /// The call's deadline passed.
    Timeout,
    /// The server could not be reached, or the connection was lost.
    Connection,
    /// The two protocols do not agree on this message or on a value in it.
    Incompatible,
    /// Something was over one of the [`Limits`](crate::Limits).
    TooLarge,
    /// The peer sent something that could not be understood.
    Malformed,
    /// A value, an address or a setting of ours is not valid.
    Invalid,
    /// A layer or a handler failed.
    Other,
}

/// Why a call failed, other than with an error that its message declares.
///
/// `Display` gives the whole cause, with a peer's control characters escaped.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    sent: bool,
    unreachable: bool,
    /// Whether a server may send the text to its client.
    for_peer: bool,
    detail: Arc<Detail>,
}

enum Detail {
    Text(String),
    Caused { context: String, cause: BoxError },
    Remote(String),
    Undeclared { name: String, fields: Value },
    HttpStatus { status: u16, text: String },
}

impl Error {
    /// An error with the given text. A server logs it and sends its client a fixed text.
    pub fn new(kind: ErrorKind, text: impl Into<String>) -> Self {
        Self::with_detail(kind, Detail::Text(text.into()))
    }

    /// An error that says what was being done, and keeps its cause for [`cause`](Self::cause).
    pub fn caused_by(
        kind: ErrorKind,
        context: impl Into<String>,
        cause: impl Into<BoxError>,
    ) -> Self {
        Self::with_detail(kind, Detail::Caused { context: context.into(), cause: cause.into() })
    }

    #[cold]
    fn with_detail(kind: ErrorKind, detail: Detail) -> Self {
        Self { kind, sent: true, unreachable: false, for_peer: false, detail: Arc::new(detail) }
    }

    pub(crate) fn remote(text: &str) -> Self {
        Self::with_detail(ErrorKind::Remote, Detail::Remote(text.to_owned()))
    }

    pub(crate) fn not_declared(name: &str, fields: Value) -> Self {
        let detail = Detail::Undeclared { name: name.to_owned(), fields };
        Self::with_detail(ErrorKind::Undeclared, detail)
    }

    /// The error for an HTTP reply other than 200.
    pub fn from_http_status(status: u16, text: String) -> Self {
        Self::with_detail(ErrorKind::Connection, Detail::HttpStatus { status, text })
    }

    pub(crate) fn from_data(context: impl Into<String>, error: DataError) -> Self {
        let kind = match error.kind() {
            DataErrorKind::Malformed => ErrorKind::Malformed,
            DataErrorKind::Incompatible => ErrorKind::Incompatible,
            DataErrorKind::Limit => ErrorKind::TooLarge,
            _ => ErrorKind::Invalid,
        };
        Self::caused_by(kind, context, error)
    }

    /// Unwraps an error of ours that passed through a tower layer, and wraps any other.
    pub(crate) fn from_boxed(error: BoxError) -> Self {
        match error.downcast::<Self>() {
            Ok(error) => *error,
            Err(other) => Self::caused_by(ErrorKind::Other, "", other),
        }
    }

    pub(crate) fn for_peer(self) -> Self {
        Self { for_peer: true, ..self }
    }

    /// Keeps the text of a client's own failure from travelling on to a caller of this process.
    pub(crate) fn private(self) -> Self {
        Self { for_peer: false, ..self }
    }

    /// Logs the failure of a call of `message`, and returns the text that its client may see.
    /// The text has no escapes: whoever shows it escapes it then.
    #[cold]
    pub(crate) fn text_for_peer(&self, message: &Message) -> String {
        let method = message.name();
        if !self.for_peer {
            tracing::error!(target: "avro_ipc", { rpc.method = method, error = %self }, "a call failed");
            return "internal server error".to_owned();
        }
        tracing::warn!(target: "avro_ipc", { rpc.method = method, error = %self }, "refused a call");
        match &*self.detail {
            Detail::Text(text) => text.clone(),
            _ => self.to_string(),
        }
    }

    /// Records that the server cannot have run the call.
    #[must_use]
    pub fn unsent(self) -> Self {
        Self { sent: false, ..self }
    }

    /// Records that no connection could be made, so that trying the same server again is futile.
    #[must_use]
    pub fn unreachable(self) -> Self {
        Self { sent: false, unreachable: true, ..self }
    }

    /// Whether no connection to the server could be made.
    pub fn is_unreachable(&self) -> bool {
        self.unreachable
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the server may have run the call. If not, calling again is always safe.
    pub fn may_have_been_sent(&self) -> bool {
        self.sent
    }

    /// The text of the server's system error, unescaped. Its wording is not stable.
    pub fn remote_text(&self) -> Option<&str> {
        match &*self.detail {
            Detail::Remote(text) => Some(text),
            _ => None,
        }
    }

    /// The full name and the fields of an error that only the server's protocol declares.
    pub fn undeclared(&self) -> Option<(&str, &Value)> {
        match &*self.detail {
            Detail::Undeclared { name, fields } => Some((name, fields)),
            _ => None,
        }
    }

    /// The status of an HTTP reply other than 200.
    pub fn http_status(&self) -> Option<u16> {
        match *self.detail {
            Detail::HttpStatus { status, .. } => Some(status),
            _ => None,
        }
    }

    /// The error underneath, for downcasting: an `io::Error`, a [`DataError`], a layer's own.
    /// It is also the `source`.
    pub fn cause(&self) -> Option<&(dyn StdError + Send + Sync + 'static)> {
        match &*self.detail {
            Detail::Caused { cause, .. } => Some(&**cause),
            _ => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = Escaped(f);
        match &*self.detail {
            Detail::Text(text) => out.write_str(text),
            Detail::Caused { context, cause } if context.is_empty() => {
                write!(out, "{}", Chain(&**cause))
            }
            Detail::Caused { context, cause } => write!(out, "{context}: {}", Chain(&**cause)),
            Detail::Remote(text) => write!(out, "the server reported: {text}"),
            Detail::Undeclared { name, fields } => {
                write!(
                    out,
                    "the server raised {name}, which this protocol does not declare: {fields}"
                )
            }
            Detail::HttpStatus { text, .. } => out.write_str(text),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.cause().map(|cause| cause as _)
    }
}

impl From<DataError> for Error {
    fn from(error: DataError) -> Self {
        Self::from_data("", error)
    }
}

/// Shows an error followed by its sources.
pub(crate) struct Chain<'a>(pub(crate) &'a (dyn StdError + 'static));

impl<'a> fmt::Display for Chain<'a> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)?;
        // An error of ours shows its own sources.
        let below =
            |error: &'a (dyn StdError + 'static)| error.source().filter(|_| !error.is::<Error>());
        std::iter::successors(below(self.0), |&error| below(error))
            .try_for_each(|source| write!(f, ": {source}"))
    }
}

/// Escapes control characters, so that a peer's text cannot forge log lines or drive a terminal.
struct Escaped<W>(W);

impl<W: Write> Write for Escaped<W> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|c| match c {
            c if c.is_control() => write!(self.0, "{}", c.escape_default()),
            c => self.0.write_char(c),
        })
    }
}
