//! The error types of handlers, as generated code describes them.

use std::convert::Infallible;
use std::error::Error as StdError;

use avro_ipc_schema::{Builder, MessageDef, Step, TypeId};

use super::{DeclaredErrors, Result, Thrown};
use crate::SystemError;
use crate::codec::{Decoder, Encoder};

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

    /// Tells a declared error from a system error.
    fn into_declared(self) -> Result<Self::Declared, SystemError>;

    /// Writes the union, which holds a declared error.
    fn write(declared: &Self::Declared, out: &mut Encoder) -> Result;

    /// Reads the union, which holds a declared error.
    fn read(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<Self::Declared>;
}

#[diagnostic::do_not_recommend]
impl<E: DeclaredErrors> Throws for E {
    type Declared = E;

    fn describe(builder: &mut Builder) -> Vec<TypeId> {
        E::describe_errors(builder)
    }

    fn into_declared(self) -> Result<E, SystemError> {
        Ok(self)
    }

    fn write(declared: &E, out: &mut Encoder) -> Result {
        declared.encode_error(out)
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

    fn into_declared(self) -> Result<Infallible, Self> {
        Err(self)
    }

    fn write(declared: &Infallible, _: &mut Encoder) -> Result {
        match *declared {}
    }

    fn read(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<Infallible> {
        Infallible::read_error(input, step)
    }
}

/// An enum of errors that has a variant for the undeclared ones, so that it can hold any failure.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot hold an error that it does not declare",
    note = "make it an enum with `#[avro(error)]`, and give it a variant that holds a `SystemError`"
)]
pub trait Catches: Throws<Declared = Self> + Sized {
    /// The variant for undeclared errors.
    fn system(error: SystemError) -> Self;

    /// The declared error that `error` is or holds, if its Rust type is one that this enum knows.
    fn recognize(error: &(dyn StdError + 'static)) -> Option<Thrown>
    where
        Self: 'static;
}

/// Declares the errors of `E` on a message.
pub fn with_errors<E: Throws>(message: MessageDef, builder: &mut Builder) -> MessageDef {
    E::describe(builder).into_iter().fold(message, MessageDef::error)
}
