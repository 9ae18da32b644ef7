//! Why a command ended early, and the exit status that tells a script.

use std::fmt::Display;

use avro_ipc::dynamic::Record;
use avro_ipc::schema::ParseError;
use avro_ipc::{CallError, DataError, Error, ErrorKind};

pub(crate) type CliResult<T = ()> = Result<T, Failure>;

/// The exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    /// Whoever reads the output has seen enough, which is no error.
    OutputClosed = 0,
    /// The server answered with an error, or a check found a break.
    Refused = 1,
    BadInput = 2,
    /// The peer could not be reached or understood.
    Unreachable = 3,
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: Status,
    /// Empty if there is nothing more to say.
    pub(crate) text: String,
}

impl Failure {
    pub(crate) fn new(status: Status, text: impl Display) -> Self {
        Self { status, text: text.to_string() }
    }

    pub(crate) fn input(text: impl Display) -> Self {
        Self::new(Status::BadInput, text)
    }

    /// Puts `subject`, such as a file's name, before the text.
    pub(crate) fn about(self, subject: impl Display) -> Self {
        if self.text.is_empty() {
            self
        } else {
            Self::new(self.status, format_args!("{subject}: {}", self.text))
        }
    }
}

/// Turns any error into bad input that names its subject.
pub(crate) trait About<T> {
    fn about(self, subject: impl Display) -> CliResult<T>;
}

impl<T, E: Display> About<T> for Result<T, E> {
    fn about(self, subject: impl Display) -> CliResult<T> {
        self.map_err(|error| Failure::input(error).about(subject))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Remote | ErrorKind::Undeclared => Status::Refused,
            _ if error.is_refusal() => Status::Refused,
            ErrorKind::Invalid => Status::BadInput,
            ErrorKind::TooLarge if !error.may_have_been_sent() => Status::BadInput,
            _ => Status::Unreachable,
        };
        Self::new(status, error)
    }
}

impl From<CallError<Record>> for Failure {
    fn from(error: CallError<Record>) -> Self {
        match error {
            CallError::Declared(error) => {
                Self::new(Status::Refused, format_args!("the server raised {error}"))
            }
            CallError::Failed(error) => error.into(),
        }
    }
}

impl From<ParseError> for Failure {
    fn from(error: ParseError) -> Self {
        Self::input(error)
    }
}

impl From<DataError> for Failure {
    fn from(error: DataError) -> Self {
        Self::input(error)
    }
}
