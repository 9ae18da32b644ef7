//! Why a call failed, other than with an error that its message declares.

use std::error::Error as StdError;
use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use tower::BoxError;
use tower::load_shed::error::Overloaded;
use tower::timeout::error::Elapsed;

use super::status::{Status, Verdict, whole_millis};
use crate::codec::{DataError, DataErrorKind};
use crate::dynamic::Value;
use crate::quote::Escaped;

const PRIVATE_TEXT: &str = "internal server error";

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

impl ErrorKind {
    /// The status of such an error, unless it has been given another.
    fn status(self) -> Status {
        match self {
            Self::Remote | Self::Undeclared => Status::Unknown,
            Self::Timeout => Status::DeadlineExceeded,
            Self::Connection => Status::Unavailable,
            Self::Incompatible => Status::FailedPrecondition,
            Self::TooLarge => Status::OutOfRange,
            Self::Invalid => Status::InvalidArgument,
            Self::Malformed | Self::Other => Status::Internal,
        }
    }
}

/// Why a call failed, other than with an error that its message declares.
///
/// `Display` gives the whole cause, with a peer's control characters escaped.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    status: Status,
    retry_after: Option<u32>,
    sent: bool,
    unreachable: bool,
    /// Whether it was the server that said it has not run the call.
    refused: bool,
    /// Whether the status or the pause was set through the public methods.
    chosen: bool,
    disclosure: Disclosure,
    detail: Arc<Detail>,
}

/// How much of an error a server may tell its client.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Disclosure {
    Nothing,
    Status,
    StatusAndText,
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
        Self {
            kind,
            status: kind.status(),
            retry_after: None,
            sent: true,
            unreachable: false,
            refused: false,
            chosen: false,
            disclosure: Disclosure::Nothing,
            detail: Arc::new(detail),
        }
    }

    /// A server's system error.
    pub(crate) fn remote(text: &str, verdict: Verdict) -> Self {
        let Verdict { status, is_refusal, retry_after, .. } = verdict;
        // Whether the server or the client is first to see a deadline pass is a race.
        let is_late = is_refusal && status == Status::DeadlineExceeded;
        let kind = if is_late { ErrorKind::Timeout } else { ErrorKind::Remote };
        let error = Self::with_detail(kind, Detail::Remote(text.to_owned()));
        Self { status, retry_after, sent: !is_refusal, refused: is_refusal, ..error }
    }

    pub(crate) fn not_declared(name: &str, fields: Value) -> Self {
        let detail = Detail::Undeclared { name: name.to_owned(), fields };
        Self::with_detail(ErrorKind::Undeclared, detail)
    }

    /// The error for an HTTP reply other than 200.
    pub fn from_http_status(status: u16, text: String) -> Self {
        let error = Self::with_detail(ErrorKind::Connection, Detail::HttpStatus { status, text });
        Self { status: Status::from_http(status), ..error }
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
            Err(other) if other.is::<Overloaded>() => Self::caused_by(ErrorKind::Other, "", other)
                .with_status(Status::ResourceExhausted)
                .for_peer()
                .unsent(),
            Err(other) if other.is::<Elapsed>() => Self::caused_by(ErrorKind::Other, "", other)
                .with_status(Status::DeadlineExceeded)
                .for_peer(),
            Err(other) => Self::caused_by(ErrorKind::Other, "", other),
        }
    }

    pub(crate) fn for_peer(self) -> Self {
        Self { disclosure: Disclosure::StatusAndText, ..self }
    }

    /// Keeps a client's own failure from travelling on to a caller of this process.
    pub(crate) fn private(self) -> Self {
        Self { disclosure: Disclosure::Nothing, ..self }
    }

    /// Whether a server may tell its client no more than that something went wrong.
    pub(crate) fn is_private(&self) -> bool {
        self.disclosure == Disclosure::Nothing
    }

    /// What a server may tell its client. The text has no escapes: whoever shows it escapes it then.
    #[cold]
    pub(crate) fn disclose(&self) -> (Verdict, String) {
        let verdict = Verdict {
            status: self.status,
            is_refusal: false,
            is_chosen: self.chosen,
            retry_after: self.retry_after,
        };
        match (self.disclosure, &*self.detail) {
            (Disclosure::Nothing, _) => (Verdict::of(Status::Internal), PRIVATE_TEXT.to_owned()),
            (Disclosure::Status, _) => (verdict, PRIVATE_TEXT.to_owned()),
            (Disclosure::StatusAndText, detail) => {
                let text = match detail {
                    Detail::Text(text) => text.clone(),
                    _ => self.to_string(),
                };
                (Verdict { is_refusal: !self.sent, ..verdict }, text)
            }
        }
    }

    /// Records that the server cannot have run the call.
    #[must_use]
    pub fn unsent(self) -> Self {
        Self { sent: false, ..self }
    }

    /// Records that the server answered that it has not run the call.
    #[must_use]
    pub fn refused(self) -> Self {
        Self { sent: false, refused: true, ..self }
    }

    /// Gives the error a status. A server tells it to its client, even if it keeps the text to itself.
    #[must_use]
    pub fn with_status(self, status: Status) -> Self {
        Self { status, ..self.disclosing_status() }
    }

    /// Asks the caller to wait for `pause` before it calls this server again.
    #[must_use]
    pub fn with_retry_after(self, pause: Duration) -> Self {
        Self { retry_after: Some(whole_millis(pause)), ..self.disclosing_status() }
    }

    fn disclosing_status(self) -> Self {
        Self { chosen: true, disclosure: self.disclosure.max(Disclosure::Status), ..self }
    }

    /// Gives an error of the library's own another status than that of its kind.
    pub(crate) fn classed(self, status: Status) -> Self {
        Self { status, ..self }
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

    /// The failure's status. For a system error it is the one that the server gave.
    pub fn status(&self) -> Status {
        self.status
    }

    /// How long the server has asked its caller to wait before calling again.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after.map(|millis| Duration::from_millis(millis.into()))
    }

    /// Whether the call reached a server, which answered that it has not run it.
    pub fn is_refusal(&self) -> bool {
        self.refused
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
