//! The error of the registry client.

use std::fmt;
use std::sync::Arc;

use avro_ipc_codec::schema::Json;

use super::http::MAX_ANSWER_BYTES;
use crate::error::excerpt;

/// Why a request to the registry failed. Its text holds the whole cause, and no credentials.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    cause: String,
    status: Option<u16>,
    code: Option<i64>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The class of an [`Error`], with the registry's error codes that it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// 40401.
    SubjectNotFound,
    /// 40402.
    VersionNotFound,
    /// 40403.
    SchemaNotFound,
    /// 40408: the subject has no compatibility setting of its own.
    CompatibilityNotSet,
    /// 409 and 40901: the schema breaks the subject's compatibility setting.
    IncompatibleSchema,
    /// 42201.
    InvalidSchema,
    /// 42202.
    InvalidVersion,
    /// 42203.
    InvalidCompatibility,
    /// 401: the credentials are missing or wrong.
    Unauthorized,
    /// 403.
    Forbidden,
    /// 429 and 5xx: the registry could not serve the request now.
    Unavailable,
    /// Any other refusal; see [`Error::status`] and [`Error::code`].
    Refused,
    /// No complete answer came in time.
    Timeout,
    /// Connecting, TLS or the transfer failed.
    Connection,
    /// The answer is not what the API describes, is too large, or holds no valid Avro schema.
    BadAnswer,
    /// The schema has a rule that changes its messages, such as one that encrypts a field.
    UnsupportedRule,
    /// A setting or argument of the client is wrong.
    Invalid,
    /// A message could not be read.
    Message(crate::ErrorKind),
}

impl Error {
    pub(super) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self { kind, cause: cause.to_string(), status: None, code: None, source: None }
    }

    pub(super) fn caused_by(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    pub(super) fn bad_answer(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::BadAnswer, format_args!("the registry's answer {cause}"))
    }

    pub(super) fn too_large() -> Self {
        Self::bad_answer(format_args!("passes {MAX_ANSWER_BYTES} bytes"))
    }

    pub(super) fn refusal(status: u16, body: &[u8]) -> Self {
        let json =
            str::from_utf8(body).ok().and_then(|text| Json::parse(text).ok()).unwrap_or_default();
        let code = json.get("error_code").and_then(Json::as_i64);
        let message = json.get("message").and_then(Json::as_str).map_or(body, str::as_bytes);
        let kind = match (code, status) {
            (Some(40401), _) => ErrorKind::SubjectNotFound,
            (Some(40402), _) => ErrorKind::VersionNotFound,
            (Some(40403), _) => ErrorKind::SchemaNotFound,
            (Some(40408), _) => ErrorKind::CompatibilityNotSet,
            (Some(42201), _) => ErrorKind::InvalidSchema,
            (Some(42202), _) => ErrorKind::InvalidVersion,
            (Some(42203), _) => ErrorKind::InvalidCompatibility,
            // The registry also answers 409 for conflicts that are not about compatibility.
            (Some(40902..=40999), _) => ErrorKind::Refused,
            (_, 409) => ErrorKind::IncompatibleSchema,
            (_, 401) => ErrorKind::Unauthorized,
            (_, 403) => ErrorKind::Forbidden,
            (_, 429 | 500..) => ErrorKind::Unavailable,
            _ => ErrorKind::Refused,
        };
        let number = code.unwrap_or(status.into());
        let cause = format!("the registry answered {number}: {}", excerpt(message, 1000));
        Self { kind, cause, status: Some(status), code, source: None }
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The HTTP status of a refusal.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// The `error_code` of a refusal.
    pub fn code(&self) -> Option<i64> {
        self.code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::new(ErrorKind::Message(error.kind()), &error).caused_by(error)
    }
}
