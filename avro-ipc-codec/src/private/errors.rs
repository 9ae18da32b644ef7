//! The types that a message can declare as its errors.

use std::convert::Infallible;
use std::fmt;

use avro_ipc_schema::{Builder, Step, TypeId};

use super::Result;
use crate::binary::{Decoder, Encoder, wrong_plan};
use crate::typed::Avro;

/// A record that is an Avro `error`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an Avro error",
    note = "give the struct `#[derive(Avro)]` and `#[avro(error)]`"
)]
pub trait ErrorRecord: Avro {
    /// Naming it checks that a type has this trait.
    const CHECK: () = ();
}

/// One declared error or none, as branches of a message's error union. Branch 0 is the text of a system error.
pub trait DeclaredErrors: Sized {
    /// Adds the declared errors to `builder`.
    fn describe_errors(builder: &mut Builder) -> Vec<TypeId>;

    /// Writes the union.
    fn encode_error(&self, out: &mut Encoder) -> Result;

    /// Reads the union, which must hold a declared error.
    fn read_error(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<Self>;
}

impl<E: ErrorRecord> DeclaredErrors for E {
    fn describe_errors(builder: &mut Builder) -> Vec<TypeId> {
        vec![E::describe(builder)]
    }

    fn encode_error(&self, out: &mut Encoder) -> Result {
        self.encode_branch(out, 1)
    }

    fn read_error(input: &mut Decoder<'_>, step: Option<Step<'_>>) -> Result<Self> {
        match input.branch_by(step, 2)? {
            (1, step) => input.read_by(step),
            _ => Err(wrong_plan()),
        }
    }
}

impl DeclaredErrors for Infallible {
    fn describe_errors(_: &mut Builder) -> Vec<TypeId> {
        Vec::new()
    }

    fn encode_error(&self, _: &mut Encoder) -> Result {
        match *self {}
    }

    fn read_error(_: &mut Decoder<'_>, _: Option<Step<'_>>) -> Result<Self> {
        Err(wrong_plan())
    }
}

/// Shows an error by its field `message`, or by all its fields if that says nothing.
pub fn show_error(
    error: &dyn fmt::Debug,
    message: Option<&str>,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    match message.filter(|message| !message.is_empty()) {
        Some(message) => fmt::Write::write_str(&mut crate::quote::Escaped(f), message),
        None => error.fmt(f),
    }
}
