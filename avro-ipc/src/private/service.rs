//! What generated clients and servers do with responses and errors.

use std::convert::Infallible;

use avro_ipc_schema::{Builder, MessageDef, Protocol, Step, TypeId};

use super::{Codec, DeclaredErrors, Result};
use crate::codec::{Decoder, first_step};
use crate::{CallError, Error, ErrorKind, Reply, Request, Requestor, Status, SystemError};

/// The error type of a handler: it stands for the message's union of `string` and the declared errors.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the error of an Avro message",
    note = "give the type `#[derive(Avro)]` and `#[avro(error)]`, or return `avro_ipc::SystemError`"
)]
pub trait Throws {
    /// What a client gets for a declared error.
    type Declared;

    /// Adds the declared errors to `builder`.
    fn describe(builder: &mut Builder) -> Vec<TypeId>;

    /// Answers `request` with the error.
    fn throw(self, request: Request) -> Result<Reply, Error>;

    /// Reads the union, which holds a declared error.
    fn read(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<Self::Declared>;
}

#[diagnostic::do_not_recommend]
impl<E: DeclaredErrors> Throws for E {
    type Declared = E;

    fn describe(builder: &mut Builder) -> Vec<TypeId> {
        E::describe_errors(builder)
    }

    fn throw(self, request: Request) -> Result<Reply, Error> {
        request.throw(|out| self.encode_error(out))
    }

    fn read(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<E> {
        E::read_error(input, step)
    }
}

#[diagnostic::do_not_recommend]
impl Throws for SystemError {
    type Declared = Infallible;

    fn describe(_: &mut Builder) -> Vec<TypeId> {
        Vec::new()
    }

    fn throw(self, request: Request) -> Result<Reply, Error> {
        request.fail(self)
    }

    fn read(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<Infallible> {
        Infallible::read_error(input, step)
    }
}

/// Answers `request` with what its handler returned.
#[inline]
pub fn respond<C: Codec, E: Throws>(
    request: Request,
    result: Result<C::Value, E>,
) -> Result<Reply, Error> {
    match result {
        Ok(response) => request.reply(|out| C::encode(&response, out)),
        Err(error) => error.throw(request),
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

/// Declares the errors of `E` on a message.
pub fn with_errors<E: Throws>(message: MessageDef, builder: &mut Builder) -> MessageDef {
    E::describe(builder).into_iter().fold(message, MessageDef::error)
}
