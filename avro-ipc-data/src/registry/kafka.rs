//! Serializers and deserializers whose schemas are in the registry. They give and take plain bytes,
//! so they suit any Kafka client.

use std::fmt;

use avro_ipc_codec::Avro;

use super::{Client, Error};
use crate::message::{self, SchemaId, Serializer};

impl Client {
    /// Registers the schema of `T` under `subject`, by convention `TOPIC-value` or `TOPIC-key`.
    /// The serializer makes no more requests.
    ///
    /// To write without the right to register, pass the id that [`look_up`](Self::look_up) finds to
    /// [`Serializer::confluent`]; for dynamic values, see [`Serializer::dynamic`].
    pub async fn serializer<T: Avro>(&self, subject: &str) -> Result<Serializer<T>, Error> {
        self.register(subject, &T::schema()).await.map(Serializer::confluent)
    }

    /// A deserializer that resolves messages to the schema of `T`. Give it their
    /// [`subject`](Deserializer::subject).
    pub fn deserializer<T: Avro>(&self) -> Deserializer<T> {
        Deserializer::new(self.clone(), message::Deserializer::new())
    }
}

/// Turns messages into values, and asks the registry for each writer's schema that is new to it.
pub struct Deserializer<T> {
    client: Client,
    subject: Option<String>,
    local: message::Deserializer<T>,
}

impl<T> Deserializer<T> {
    /// Gives `local`, which may be dynamic or have its own limits, the schemas of a registry.
    pub fn new(client: Client, local: message::Deserializer<T>) -> Self {
        Self { client, subject: None, local }
    }

    /// Names the subject of the messages, so that their ids are looked up in its context. Without
    /// one, they are looked up as by [`Client::schema`].
    #[must_use]
    pub fn subject(mut self, subject: impl Into<String>) -> Self {
        self.subject = Some(subject.into());
        self.local.forget_plans();
        self
    }

    /// The value of `message`.
    pub async fn deserialize(&self, message: &[u8]) -> Result<T, Error> {
        let (id @ SchemaId::Registry(number), payload) = SchemaId::split(message)? else {
            return Ok(self.local.deserialize(message)?);
        };
        if self.subject.is_none() {
            self.client.check_unambiguous(number)?;
        }
        let plan = match self.local.known_plan(id) {
            Some(plan) => plan,
            None => {
                let writer = self.client.parsed(self.subject.as_deref(), number).await?;
                self.local.plan(id, &writer.schema, writer.bytes)
            }
        };
        Ok(self.local.read(id, payload, &plan)?)
    }
}

impl<T> fmt::Debug for Deserializer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deserializer").field("client", &self.client).finish_non_exhaustive()
    }
}
