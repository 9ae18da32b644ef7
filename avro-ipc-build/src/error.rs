//! Why code could not be generated.

use std::fmt;

use avro_ipc_schema::ParseError;

/// A file that cannot be read or parsed, or an option that does not suit the files.
///
/// `Debug` prints the same as `Display`, so that a build script's `main` can return it.
pub struct Error(String);

impl Error {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }
}

impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
