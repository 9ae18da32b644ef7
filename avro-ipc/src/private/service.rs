//! What generated clients and servers do with responses and errors.

use avro_ipc_schema::Protocol;

use super::{Codec, Result, Throws};
use crate::codec::first_step;
use crate::{CallError, Error, ErrorKind, Reply, Request, Requestor, Responder, Status};

/// What a generated server can be made from.
///
/// `Form` keeps the implementations for `T`, `Arc<T>` and `Box<T>` apart, and is always inferred. Implementing the
/// service's trait for `Arc<T>` instead would hide the inherent methods of `T` that share a name with a message.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot serve `{S}`",
    label = "this does not implement the service's trait",
    note = "pass an implementation of the trait, one in an `Arc` or a `Box`, or the service's `dyn` form in either"
)]
pub trait FromService<S, Form> {
    /// A server that answers with `service`.
    fn from_service(service: S) -> Self;
}

/// The form of a service that is passed as it is.
pub enum Owned {}

/// The form of a service that is passed behind a pointer.
pub enum Pointer {}

/// The form of a service that is passed as a `dyn` value.
pub enum Erased {}

/// Answers `request` with what its handler returned.
#[inline]
pub fn respond<C: Codec, E: Throws>(
    request: Request,
    result: Result<C::Value, E>,
) -> Result<Reply, Error> {
    match result {
        Ok(response) => request.reply(|out| C::encode(&response, out)),
        Err(error) => match error.into_declared() {
            Ok(declared) => request.throw(|out| E::write(&declared, out)),
            Err(error) => request.fail(error),
        },
    }
}

/// Reads the response or error of a call.
pub fn read_reply<C: Codec, E: Throws>(reply: &Reply) -> Result<C::Value, CallError<E::Declared>> {
    reply.read(
        |input, plan| C::read(input, first_step(plan)),
        |input, plan| E::read(input, first_step(plan)),
    )
}

/// The answer to a request that was made for another protocol than the server's.
#[cold]
pub fn no_such_message(request: &Request) -> crate::ReplyFuture {
    let cause = format!("the server has no message {:?}", request.message().name());
    let error = Error::new(ErrorKind::Incompatible, cause).with_status(Status::Unimplemented);
    Box::pin(std::future::ready(Err(error)))
}

/// Checks that a typed client can use `requestor`: it names messages by their position in `protocol`.
#[track_caller]
pub fn same_protocol(requestor: Requestor, protocol: &Protocol) -> Requestor {
    let name = protocol.full_name();
    assert!(
        requestor.protocol() == protocol,
        "a client of {name} needs a requestor made with its own protocol"
    );
    requestor
}

/// A server that passes its calls on to the server of `requestor`.
pub fn proxy(requestor: &Requestor) -> Responder {
    Responder::from_service(requestor.protocol().clone(), requestor.channel().clone())
}
