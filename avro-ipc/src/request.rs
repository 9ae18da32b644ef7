//! A call on its way to a handler, on either side of the wire.

use std::fmt;
use std::sync::{Arc, LazyLock, PoisonError};
use std::time::Duration;

use avro_ipc_schema::{Message, Plan, Protocol};
use tokio::time::Instant;

use crate::codec::{DataError, DecodeLimits, Decoder, Encoder};
use crate::pairing::{Pairing, Part};
use crate::payload::Payload;
use crate::{Context, Error, Metadata, Outcome, Reply, SystemError};

/// Stands for the index of the nameless message that only asks for a handshake.
pub(crate) const PING: usize = usize::MAX;

/// A call on its way to a handler: a message, a context and the encoded parameters.
///
/// Layers see the same type on a client and on a server.
#[derive(Clone)]
pub struct Request(pub(crate) Box<Parts>);

/// Boxed, because a call is moved through many futures and copying it each time showed in profiles.
#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) pairing: Arc<Pairing>,
    pub(crate) index: usize,
    pub(crate) idempotent: bool,
    /// A client's timeout whose clock has not been started. Layers see only the deadline.
    pub(crate) timeout: Option<Duration>,
    pub(crate) context: Context,
    pub(crate) payload: Payload,
}

impl Request {
    #[inline]
    pub(crate) fn new(pairing: Arc<Pairing>, index: usize, payload: Payload) -> Self {
        Self(Box::new(Parts {
            pairing,
            index,
            idempotent: false,
            timeout: None,
            context: Context::default(),
            payload,
        }))
    }

    pub(crate) fn ping(protocol: &Protocol, timeout: Duration) -> Self {
        let pairing = Arc::new(Pairing::with_itself(protocol, DecodeLimits::default()));
        let mut ping = Self::new(pairing, PING, Payload::empty());
        ping.0.idempotent = true;
        ping.0.timeout = Some(timeout);
        ping
    }

    /// This side's protocol.
    pub fn protocol(&self) -> &Protocol {
        &self.0.pairing.own
    }

    /// The message, as this side's protocol has it.
    #[inline]
    pub fn message(&self) -> &Message {
        message_at(&self.0.pairing.own, self.0.index)
    }

    /// The place of the message in this side's protocol.
    #[doc(hidden)]
    #[inline]
    pub fn message_index(&self) -> usize {
        self.0.index
    }

    /// Whether the call may be sent again although it may have run.
    pub fn is_idempotent(&self) -> bool {
        self.0.idempotent || self.message().is_idempotent()
    }

    /// The call's metadata, deadline, peer and extensions.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The context, for a layer to change.
    pub fn context_mut(&mut self) -> &mut Context {
        &mut self.0.context
    }

    /// The call's metadata.
    pub fn metadata(&self) -> &Metadata {
        &self.0.context.metadata
    }

    /// The call's metadata, for a layer to change.
    pub fn metadata_mut(&mut self) -> &mut Metadata {
        &mut self.0.context.metadata
    }

    /// Brings the deadline forward to `deadline`, unless it is already sooner.
    pub fn limit_deadline(&mut self, deadline: Instant) {
        self.0.context.deadline =
            Some(self.0.context.deadline.map_or(deadline, |d| d.min(deadline)));
    }

    /// The size of the encoded parameters in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.payload.len()
    }

    /// Decodes the parameters, by a plan if the client's protocol differs from ours.
    ///
    /// # Errors
    /// Fails if they are malformed or do not resolve. The client is told why.
    #[doc(hidden)]
    #[inline]
    pub fn read<P>(
        &mut self,
        parameters: impl FnOnce(&mut Decoder<'_>, Option<&Plan>) -> Result<P, DataError>,
    ) -> Result<P, Error> {
        let plan = self.0.payload.plan(&self.0.pairing, self.0.index, Part::Request);
        parameters(&mut Decoder::new(&self.0.payload.bytes(), self.0.pairing.limits), plan)
            .map_err(|error| self.data_error("cannot read the parameters", error).for_peer())
    }

    /// Answers with the value that `response` writes.
    ///
    /// # Errors
    /// Fails if `response` does.
    #[doc(hidden)]
    #[inline]
    pub fn reply(
        self,
        response: impl FnOnce(&mut Encoder) -> Result<(), DataError>,
    ) -> Result<Reply, Error> {
        self.answer(Outcome::Success, response)
    }

    /// Answers with a declared error. `error` writes its place in `errors`, counted from 1, and
    /// then its fields.
    ///
    /// # Errors
    /// Fails if `error` does.
    #[doc(hidden)]
    pub fn throw(
        self,
        error: impl FnOnce(&mut Encoder) -> Result<(), DataError>,
    ) -> Result<Reply, Error> {
        self.answer(Outcome::DeclaredError, error)
    }

    /// Answers with a system error, which is logged unless its text was chosen for the client.
    ///
    /// # Errors
    /// Never: the `Result` is the one that a handler returns.
    #[doc(hidden)]
    pub fn fail(self, error: SystemError) -> Result<Reply, Error> {
        let text = crate::wire::text_for_peer(&error.into(), self.message());
        self.answer(Outcome::SystemError, |out| {
            out.long(0);
            out.string(&text);
            Ok(())
        })
    }

    #[inline]
    fn answer(
        self,
        outcome: Outcome,
        write: impl FnOnce(&mut Encoder) -> Result<(), DataError>,
    ) -> Result<Reply, Error> {
        let payload = Payload::encode(&self.0.pairing, write)
            .map_err(|error| self.data_error("cannot write the reply", error))?;
        let metadata =
            self.0.context.reply_metadata.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Reply::new(self.0.pairing, self.0.index, metadata, outcome, payload))
    }

    #[cold]
    fn data_error(&self, what: &str, error: DataError) -> Error {
        Error::from_data(format!("{what} of {:?}", self.message().name()), error)
    }
}

#[inline]
pub(crate) fn message_at(protocol: &Protocol, index: usize) -> &Message {
    static PING_PROTOCOL: LazyLock<Protocol> = LazyLock::new(|| {
        Protocol::parse(
            r#"{"protocol":"Ping","messages":{"ping":{"request":[],"response":"null"}}}"#,
        )
        .expect("the ping protocol is valid")
    });
    protocol.messages().get(index).unwrap_or_else(|| &PING_PROTOCOL.messages()[0])
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("message", &self.message().name())
            .field("size", &self.size())
            .field("context", &self.0.context)
            .finish()
    }
}
