//! The error of container files and framed messages.

use std::{fmt, io};

use avro_ipc_codec::DataError;
use avro_ipc_codec::binary::DataErrorKind;

/// Why a file or message could not be read or written. Its text holds the whole cause.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    cause: String,
    offset: Option<u64>,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The underlying reader or writer failed.
    Io,
    /// The input is truncated or corrupt, or is not of this format.
    Malformed,
    /// The data was written with a schema that does not resolve, or a file has another schema.
    Incompatible,
    /// The input, or what was to be written, exceeds a limit.
    Limit,
    /// A value does not fit its schema, or a setting is wrong.
    Invalid,
    /// The codec is unknown, or its feature is off.
    UnsupportedCodec,
    /// A message names a schema that the deserializer does not have.
    UnknownSchema,
    /// Another writer is using the file.
    Locked,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, cause: cause.to_string(), offset: None, source: None }))
    }

    pub(crate) fn caused_by(
        mut self,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        self.0.source = Some(Box::new(source));
        self
    }

    pub(crate) fn malformed(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Malformed, cause)
    }

    /// Says which part of a file, starting at `offset`, is at fault.
    pub(crate) fn within(mut self, part: impl fmt::Display, offset: u64) -> Self {
        self.0.cause = format!("{part} at byte {offset}: {}", self.0.cause);
        self.0.offset = Some(offset);
        self
    }

    /// Turns what a reader would say of `part` into a writer's refusal of it.
    pub(crate) fn unreadable(self, part: &str) -> Self {
        let kind = if self.kind() == ErrorKind::Limit { self.kind() } else { ErrorKind::Invalid };
        Self::new(kind, format_args!("a reader would refuse {part}: {self}")).caused_by(self)
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where the faulty block or header starts in its file. Cut there, the file is whole.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// The underlying error, for [`ErrorKind::Io`].
    pub fn io(&self) -> Option<&io::Error> {
        self.0.source.as_ref()?.downcast_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.cause)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io, &error).caused_by(error)
    }
}

impl From<DataError> for Error {
    fn from(error: DataError) -> Self {
        let kind = match error.kind() {
            DataErrorKind::Malformed => ErrorKind::Malformed,
            DataErrorKind::Incompatible => ErrorKind::Incompatible,
            DataErrorKind::Limit => ErrorKind::Limit,
            _ => ErrorKind::Invalid,
        };
        Self::new(kind, &error).caused_by(error)
    }
}

/// The start of untrusted text, safe to print.
pub(crate) fn excerpt(bytes: &[u8], limit: usize) -> String {
    let shown = String::from_utf8_lossy(&bytes[..bytes.len().min(limit)]);
    let escaped = shown.escape_debug().to_string().replace("\\\"", "\"").replace("\\'", "'");
    if bytes.len() > limit { escaped + "..." } else { escaped }
}
