//! What lets a layer read and change parameters and replies, and answer a call by itself.
//!
//! A call carries its values encoded, so a layer that uses none of this pays nothing for it.

use super::{Part, Payload};
use crate::codec::{Avro, DataError, Encoder};
use crate::dynamic::{Record, Value};
use crate::quote::quote;
use crate::schema::Schema;
use crate::{CallError, Error, ErrorKind, Outcome, Reply, Request};

impl Request {
    /// The parameters, as a record of this side's protocol. On a server they are charged to the
    /// memory budget, and this waits if that is spent.
    ///
    /// # Errors
    /// Fails if they are malformed or do not resolve. Returned from a layer, the error tells the client why.
    pub async fn parameters(&mut self) -> Result<Value, Error> {
        let schema = self.message().request().clone();
        self.read(|input, plan| Value::read(input, &schema, plan)).await
    }

    /// The parameter called `name`, as a generated, derived or plain Rust type.
    ///
    /// # Errors
    /// Fails as [`parameters`](Self::parameters) does, or if the message has no such parameter of that type.
    pub async fn parameter<T: Avro>(&mut self, name: &str) -> Result<T, Error> {
        let parameters = self.parameters().await?;
        let value = parameters.get(name).ok_or_else(|| self.no_parameter(name))?;
        value
            .to_typed()
            .map_err(|error| self.data_error("cannot convert a parameter", error.in_field(name)))
    }

    /// Replaces the parameters by a record or a map, which is [fitted](Value::fit) to the message.
    ///
    /// # Errors
    /// Fails, and changes nothing, if it does not fit.
    pub fn set_parameters(&mut self, parameters: &Value) -> Result<(), Error> {
        let payload =
            Payload::encode(&self.0.pairing, |out| parameters.write(out, self.message().request()))
                .map_err(|error| self.data_error("cannot write the parameters", error))?;
        self.parts_mut().payload = payload;
        Ok(())
    }

    /// Replaces the parameter called `name`, and keeps the others.
    ///
    /// # Errors
    /// Fails as [`parameter`](Self::parameter) does, and then changes nothing.
    pub async fn set_parameter<T: Avro>(&mut self, name: &str, value: &T) -> Result<(), Error> {
        let (old, new) = (self.parameters().await?, Value::from_typed(value)?);
        old.get(name).ok_or_else(|| self.no_parameter(name))?;
        let record = self.message().request().root().as_record();
        let fields = record.into_iter().flat_map(|record| record.fields()).map(|field| {
            let value = if field.name() == name { &new } else { &old[field.name()] };
            (field.name().to_owned(), value.clone())
        });
        let parameters = Value::Map(fields.collect());
        self.set_parameters(&parameters)
    }

    /// Answers with `response`, which is [fitted](Value::fit) to the message's.
    ///
    /// # Errors
    /// Fails if it does not fit.
    pub fn respond(self, response: &Value) -> Result<Reply, Error> {
        let schema = self.message().response().clone();
        self.reply(|out| response.write(out, &schema))
    }

    /// Like [`respond`](Self::respond), with a generated, derived or plain Rust type.
    ///
    /// # Errors
    /// Fails if it does not fit.
    pub fn respond_typed<T: Avro>(self, response: &T) -> Result<Reply, Error> {
        self.respond(&Value::from_typed(response)?)
    }

    /// Answers with a declared error: its record, or a map of one entry whose key is its name.
    /// [`fail`](Self::fail) answers with a system error.
    ///
    /// # Errors
    /// Fails if the message declares no such error.
    pub fn raise(self, error: &Value) -> Result<Reply, Error> {
        let schema = self.message().errors().clone();
        self.throw(|out| write_declared(error, &schema, out))
    }

    /// Like [`raise`](Self::raise), with a generated or derived error.
    ///
    /// # Errors
    /// Fails if the message declares no such error.
    pub fn raise_typed<E: Avro>(self, error: &E) -> Result<Reply, Error> {
        self.raise(&Value::from_typed(error)?)
    }

    fn no_parameter(&self, name: &str) -> Error {
        let text = format!("{:?} has no parameter {}", self.message().name(), quote(name));
        Error::new(ErrorKind::Invalid, text)
    }
}

fn write_declared(error: &Value, errors: &Schema, out: &mut Encoder) -> Result<(), DataError> {
    match error.fit(errors)? {
        declared @ Value::Record(_) => declared.write(out, errors),
        _ => Err(DataError::invalid("a declared error must be a record")),
    }
}

impl Reply {
    /// The response, as this side's protocol has it.
    ///
    /// # Errors
    /// Gives the declared error or the system error that the reply holds, or says why it cannot be read.
    pub fn response(&self) -> Result<Value, CallError<Record>> {
        let message = self.message();
        self.read(
            |input, plan| Value::read(input, message.response(), plan),
            |input, plan| match Value::read(input, message.errors(), plan)? {
                Value::Record(error) => Ok(error),
                _ => Err(DataError::malformed("a declared error is not a record")),
            },
        )
    }

    /// Like [`response`](Self::response), as a generated, derived or plain Rust type.
    ///
    /// # Errors
    /// The same, and if the response is not a `T`.
    pub fn response_typed<T: Avro>(&self) -> Result<T, CallError<Record>> {
        Ok(self.response()?.to_typed().map_err(Error::from)?)
    }

    /// Makes this a success with `response`, whatever it was. The metadata stays.
    ///
    /// # Errors
    /// Fails, and changes nothing, if `response` does not [fit](Value::fit) the message's.
    pub fn set_response(&mut self, response: &Value) -> Result<(), Error> {
        let schema = Part::Response.of(self.message());
        self.0.payload = Payload::encode(&self.0.pairing, |out| response.write(out, schema))?;
        self.0.outcome = Outcome::Success;
        Ok(())
    }

    /// Like [`set_response`](Self::set_response), with a generated, derived or plain Rust type.
    ///
    /// # Errors
    /// Fails, and changes nothing, if it does not fit.
    pub fn set_response_typed<T: Avro>(&mut self, response: &T) -> Result<(), Error> {
        self.set_response(&Value::from_typed(response)?)
    }
}
