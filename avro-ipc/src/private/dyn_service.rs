//! What the `dyn` form of a service does with a local implementation.

use std::pin::Pin;

use avro_ipc_schema::Protocol;

use super::Throws;
use crate::telemetry::Subject;
use crate::{CallError, Error, SystemError};

/// A call through the `dyn` form of a service.
pub type DynCall<'a, T, E> = Pin<Box<dyn Future<Output = Result<T, CallError<E>>> + Send + 'a>>;

/// Runs the handler of the message at `index`, and gives its error as a client would get it.
pub fn call_handler<'a, T, E: Throws>(
    protocol: fn() -> Protocol,
    index: usize,
    handler: impl Future<Output = Result<T, E>> + Send + 'a,
) -> DynCall<'a, T, E::Declared> {
    Box::pin(async move {
        handler.await.map_err(|error| match error.into_declared() {
            Ok(declared) => CallError::Declared(declared),
            Err(error) => CallError::Failed(report(&protocol(), index, error)),
        })
    })
}

/// Runs a handler that returns no `Result`.
pub fn call_infallible_handler<'a, T>(
    handler: impl Future<Output = T> + Send + 'a,
) -> DynCall<'a, T, std::convert::Infallible> {
    Box::pin(async move { Ok(handler.await) })
}

/// Logs the error as a server does, and keeps only what a server would send.
#[cold]
fn report(protocol: &Protocol, index: usize, error: SystemError) -> Error {
    let error = Error::from(error);
    Subject::call(protocol, index, None).failed(&error);
    let (verdict, text) = error.disclose();
    Error::remote(&text, verdict)
}
