//! Passing on a declared error as that of another message.

use std::error::Error as StdError;

use tower::BoxError;

use crate::private::{Catches, Thrown, Throws};
use crate::{CallError, SystemError};

/// Makes a message's error from that of another, and keeps it declared if both declare it.
///
/// Every generated enum of errors has this trait, and so does an enum with `#[avro(error)]` that has
/// a variant for a [`SystemError`]. Errors are matched by their Avro names, and their fields are
/// resolved, so the two sides need not share a Rust type. Any other error becomes the system error
/// that `?` would make of it: it is logged, and the client gets a fixed text.
///
/// ```
/// use avro_ipc::{Avro, CallError, Rethrow, SystemError};
///
/// #[derive(Avro, Debug)]
/// #[avro(error)]
/// enum ReserveError {
///     OutOfStock { left: i32 },
///     Closed,
/// }
///
/// #[derive(Avro, Debug)]
/// #[avro(error)]
/// enum OrderError {
///     OutOfStock { left: i32 },
///     System(SystemError),
/// }
///
/// let downstream = CallError::Declared(ReserveError::OutOfStock { left: 2 });
/// assert!(matches!(OrderError::rethrow(downstream), OrderError::OutOfStock { left: 2 }));
/// assert!(matches!(OrderError::rethrow(ReserveError::Closed), OrderError::System(_)));
/// ```
pub trait Rethrow: Catches + 'static {
    /// Converts the [`CallError`] of a typed client, or the error type of another message.
    fn rethrow(error: impl MessageError) -> Self {
        error.into_thrown().and_then(|thrown| thrown.resolve::<Self>()).unwrap_or_else(Self::system)
    }

    /// Converts an `anyhow::Error` or a boxed error, by the first declared error among it and its sources.
    ///
    /// It finds this enum's own error records. In a [`CallError`] it finds the errors of any message that
    /// was generated together with this one; for a derived enum, the enum itself and its records.
    fn rethrow_cause(error: impl AsRef<dyn StdError + Send + Sync> + Into<BoxError>) -> Self {
        let outermost: &(dyn StdError + 'static) = error.as_ref();
        let declared = std::iter::successors(Some(outermost), |&error| error.source())
            .find_map(|cause| Self::recognize(cause)?.resolve::<Self>().ok());
        declared.unwrap_or_else(|| Self::system(SystemError::from(error)))
    }
}

impl<E: Catches + 'static> Rethrow for E {}

/// The error of a handler or of a call.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the error of an Avro message or of a call",
    note = "for an `anyhow::Error` or a boxed error, use `rethrow_cause`"
)]
pub trait MessageError {
    fn into_thrown(self) -> Result<Thrown, SystemError>;
}

#[diagnostic::do_not_recommend]
impl<E: Throws + 'static> MessageError for E {
    fn into_thrown(self) -> Result<Thrown, SystemError> {
        Ok(Thrown::of::<E>(&self.into_declared()?)?)
    }
}

impl<E: Throws + 'static> MessageError for CallError<E> {
    fn into_thrown(self) -> Result<Thrown, SystemError> {
        match self {
            Self::Declared(error) => error.into_thrown(),
            Self::Failed(error) => Err(error.into()),
        }
    }
}
