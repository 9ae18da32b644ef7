//! What lets a layer read and change parameters and replies, and answer a call by itself.
//!
//! A call carries its values encoded, so a layer that uses none of this pays nothing for it.

use std::ops::Range;

use super::{Pairing, Part, Payload};
use crate::codec::{Avro, DataError, Decoder, Encoder};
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
        let mut scratch = self.scratch();
        let payload = {
            let parameters = scratch.parameters().await?;
            let value = parameters.get(name).ok_or_else(|| self.no_parameter(name))?;
            Payload::encode(&self.0.pairing, |out| value.write(out, &T::schema())).map_err(
                |error| self.data_error("cannot convert a parameter", error.in_field(name)),
            )?
        };
        // Only the typed value outlives this call, so only it stays charged.
        let parts = scratch.parts_mut();
        (parts.payload, parts.charge) = (payload, self.0.charge.clone());
        let typed = scratch.read(|input, _| T::decode(input)).await?;
        self.parts_mut().charge = scratch.0.charge.clone();
        Ok(typed)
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

    /// Replaces the parameter called `name`, and keeps the bytes of the others.
    ///
    /// # Errors
    /// Fails as [`parameter`](Self::parameter) does, and then changes nothing.
    pub async fn set_parameter<T: Avro>(&mut self, name: &str, value: &T) -> Result<(), Error> {
        let record = self.message().request().root().as_record();
        let fields = || record.into_iter().flat_map(|record| record.fields());
        let place = fields()
            .position(|field| field.name() == name)
            .ok_or_else(|| self.no_parameter(name))?;
        let schemas: Vec<_> =
            fields().take(place + 1).map(|field| field.ty().to_schema()).collect();

        let mut scratch = self.scratch();
        if self.0.payload.plan(&self.0.pairing, self.0.index, Part::Request).is_some() {
            let resolved = scratch.parameters().await?;
            scratch.set_parameters(&resolved)?;
            scratch.parts_mut().charge = None;
        }
        let old = scratch.read(|input, _| range_of_last(input, &schemas)).await?;
        let (bytes, new) = (scratch.0.payload.bytes(), to_value(&self.0.pairing, value)?);
        let payload = Payload::encode(&self.0.pairing, |out| {
            out.raw_shared(&bytes.slice(..old.start));
            new.write(out, &schemas[place])?;
            out.raw_shared(&bytes.slice(old.end..));
            Ok(())
        });
        self.parts_mut().payload = payload.map_err(|error| {
            self.data_error("cannot write the parameters", error.in_field(name))
        })?;
        Ok(())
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
        let response = to_value(&self.0.pairing, response)?;
        self.respond(&response)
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
        let error = to_value(&self.0.pairing, error)?;
        self.raise(&error)
    }

    /// A copy to decode from, whose memory is given back when it is dropped.
    fn scratch(&self) -> Self {
        let mut scratch = self.clone();
        scratch.parts_mut().charge = None;
        scratch
    }

    fn no_parameter(&self, name: &str) -> Error {
        let text = format!("{:?} has no parameter {}", self.message().name(), quote(name));
        Error::new(ErrorKind::Invalid, text)
    }
}

/// Like `Value::from_typed`, but within this side's limits rather than the default ones.
fn to_value<T: Avro>(pairing: &Pairing, typed: &T) -> Result<Value, DataError> {
    let payload = Payload::encode(pairing, |out| typed.encode(out))?;
    Value::read(&mut pairing.decoder(&payload.bytes()), &T::schema(), None)
}

/// Reads a value of each schema in turn, and says where the last one lies.
fn range_of_last(input: &mut Decoder<'_>, schemas: &[Schema]) -> Result<Range<usize>, DataError> {
    let mut start = 0;
    for schema in schemas {
        start = input.position();
        Value::read(input, schema, None)?;
    }
    Ok(start..input.position())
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
        let (response, pairing) = (self.response()?, &self.0.pairing);
        let typed = Payload::encode(pairing, |out| response.write(out, &T::schema()))
            .and_then(|payload| T::decode(&mut pairing.decoder(&payload.bytes())));
        Ok(typed.map_err(Error::from)?)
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
        self.set_response(&to_value(&self.0.pairing, response)?)
    }
}
