//! Reads framed messages, with one plan for each writer's schema.

use std::collections::HashMap;
use std::fmt;

use avro_ipc_codec::Avro;
use avro_ipc_codec::binary::{DecodeLimits, Decoder, Encoder};
use avro_ipc_codec::schema::{Plan, Schema};
use avro_ipc_codec::value::Value;

use super::SchemaId;
use crate::binding::{Decoding, interchangeable};
use crate::cache::Cache;
use crate::{Error, ErrorKind};

/// Turns messages of either framing into values. Make it once, and share it.
///
/// It knows the fingerprint of its reader's schema, and the writers' schemas that are added to it.
/// It keeps the plans of the 1,024 that were used last, within 32 MiB.
pub struct Deserializer<T> {
    decoding: Decoding<T>,
    limits: DecodeLimits,
    writers: HashMap<SchemaId, Schema>,
    plans: Cache<SchemaId, Plan>,
}

impl<T: Avro> Deserializer<T> {
    /// Resolves messages to the schema of `T`.
    pub fn new() -> Self {
        Self::of(Decoding::typed())
    }
}

impl<T: Avro> Default for Deserializer<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl Deserializer<Value> {
    /// Resolves messages to the schema `reader`, or with `None` reads each as it was written.
    pub fn dynamic(reader: Option<&Schema>) -> Self {
        Self::of(Decoding::dynamic(reader))
    }
}

impl<T> Deserializer<T> {
    fn of(decoding: Decoding<T>) -> Self {
        let own = decoding.reader.iter().map(|own| (SchemaId::fingerprint_of(own), own.clone()));
        Self {
            writers: own.collect(),
            decoding,
            limits: DecodeLimits::default(),
            plans: Cache::new(),
        }
    }

    /// Sets the limits on each message.
    #[must_use]
    pub fn limits(mut self, limits: DecodeLimits) -> Self {
        self.limits = limits;
        self
    }

    /// Makes the messages that name `id` readable.
    ///
    /// It fails if `id` already stands for a schema of another meaning. Fingerprints leave out
    /// logical types, so messages in milliseconds and in microseconds could not be told apart.
    pub fn add_schema(&mut self, id: SchemaId, writer: Schema) -> Result<(), Error> {
        if !interchangeable(&writer, self.writers.entry(id).or_insert_with(|| writer.clone())) {
            let cause = format!("{id} already stands for a schema of another meaning");
            return Err(Error::new(ErrorKind::Incompatible, cause));
        }
        Ok(())
    }

    /// The value of `message`. For a schema that was not added, the error is
    /// [`ErrorKind::UnknownSchema`], and [`SchemaId::split`] tells which one to fetch.
    pub fn deserialize(&self, message: &[u8]) -> Result<T, Error> {
        let (id, payload) = SchemaId::split(message)?;
        let plan = self.known_plan(id).ok_or_else(|| {
            Error::new(ErrorKind::UnknownSchema, format_args!("no schema is known by {id}"))
        })?;
        self.read(id, payload, &plan)
    }

    #[cfg(feature = "registry")]
    pub(crate) fn forget_plans(&mut self) {
        self.plans = Cache::new();
    }

    pub(crate) fn known_plan(&self, id: SchemaId) -> Option<Plan> {
        self.plans.get(&id).or_else(|| Some(self.plan(id, self.writers.get(&id)?, 0)))
    }

    /// Plans for `writer`, which takes `writer_bytes` of memory that only the plan will hold.
    pub(crate) fn plan(&self, id: SchemaId, writer: &Schema, writer_bytes: usize) -> Plan {
        let plan = self.decoding.plan(writer);
        self.plans.insert(id, plan.clone(), plan.size() + writer_bytes);
        plan
    }

    pub(crate) fn read(&self, id: SchemaId, payload: &[u8], plan: &Plan) -> Result<T, Error> {
        let with_length = id.omits_length(plan.writer()).then(|| {
            let mut out = Encoder::new();
            out.bytes(payload);
            out.into_vec()
        });
        let payload = with_length.as_deref().unwrap_or(payload);
        let mut input = Decoder::from_slice(payload, self.limits);
        let value = self.decoding.read(&mut input, plan)?;
        match input.remaining() {
            0 => Ok(value),
            extra => Err(Error::malformed(format_args!("{extra} bytes follow the value"))),
        }
    }
}

impl<T> fmt::Debug for Deserializer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deserializer")
            .field("writers", &self.writers.keys())
            .finish_non_exhaustive()
    }
}
