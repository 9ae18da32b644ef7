//! A call on its way to a handler, on either side of the wire.

use std::fmt;
use std::sync::{Arc, LazyLock};

use avro_ipc_schema::{Message, Protocol};
use tokio::time::Instant;

use crate::codec::{DataError, Encoder};
use crate::message::Payload;
use crate::message::{Pairing, Part};
use crate::proto::memory::Charge;
use crate::telemetry::Subject;
use crate::{Context, Error, Limits, Metadata, Outcome, Reply, SystemError};

/// Stands for the index of the nameless message that only asks for a handshake.
pub(crate) const PING: usize = usize::MAX;

/// A call on its way to a handler: a message, a context and the encoded parameters.
///
/// Layers see the same type on a client and on a server. Cloning is cheap.
#[derive(Clone)]
pub struct Request(pub(crate) Arc<Parts>);

/// Shared, because a call is moved through many futures, and kept for a retry.
#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) pairing: Arc<Pairing>,
    pub(crate) index: usize,
    pub(crate) idempotent: bool,
    pub(crate) context: Context,
    pub(crate) payload: Payload,
    /// For the decoded parameters, if they are large.
    pub(crate) charge: Option<Arc<Charge>>,
}

impl Parts {
    #[inline]
    pub(crate) fn new(pairing: Arc<Pairing>, index: usize, payload: Payload) -> Self {
        let context = Context::default();
        Self { pairing, index, idempotent: false, context, payload, charge: None }
    }
}

impl From<Parts> for Request {
    #[inline]
    fn from(parts: Parts) -> Self {
        Self(Arc::new(parts))
    }
}

impl Request {
    /// A request that runs no handler, by which a client of `protocol` learns whether a server
    /// answers and what it speaks.
    pub fn ping(protocol: &Protocol, deadline: Instant) -> Self {
        let pairing = Arc::new(Pairing::with_itself(protocol, &Limits::default()));
        let mut ping = Parts::new(pairing, PING, Payload::empty());
        (ping.idempotent, ping.context.deadline) = (true, Some(deadline));
        ping.into()
    }

    /// Whether this is a [`ping`](Self::ping).
    #[inline]
    pub fn is_ping(&self) -> bool {
        self.0.index == PING
    }

    #[inline]
    pub(crate) fn parts_mut(&mut self) -> &mut Parts {
        Arc::make_mut(&mut self.0)
    }

    /// Makes a request that came from a client fit to be passed on as our own.
    #[inline]
    pub(crate) fn resolve(&mut self) -> Result<(), Error> {
        let resolved = self.0.payload.resolved(&self.0.pairing, self.0.index, Part::Request);
        if let Some(payload) = resolved.map_err(|error| self.unreadable(error))? {
            self.parts_mut().payload = payload;
        }
        Ok(())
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
        &mut self.parts_mut().context
    }

    /// The call's metadata.
    pub fn metadata(&self) -> &Metadata {
        &self.0.context.metadata
    }

    /// The call's metadata, for a layer to change.
    pub fn metadata_mut(&mut self) -> &mut Metadata {
        &mut self.context_mut().metadata
    }

    /// Brings the deadline forward to `deadline`, unless it is already sooner.
    pub fn limit_deadline(&mut self, deadline: Instant) {
        let context = self.context_mut();
        context.deadline = Some(context.deadline.map_or(deadline, |own| own.min(deadline)));
    }

    /// The size of the encoded parameters in bytes.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.payload.len()
    }

    /// Answers with the value that `response` writes.
    ///
    /// # Errors
    /// Fails if `response` does.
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
    pub fn throw(
        self,
        error: impl FnOnce(&mut Encoder) -> Result<(), DataError>,
    ) -> Result<Reply, Error> {
        self.answer(Outcome::DeclaredError, error)
    }

    /// Answers with a system error, and logs it.
    ///
    /// # Errors
    /// Never: the `Result` is the one that a handler returns.
    pub fn fail(self, error: SystemError) -> Result<Reply, Error> {
        let error = Error::from(error);
        Subject::of(&self).failed(&error);
        let (verdict, text) = error.disclose();
        let mut reply = self.answer(Outcome::SystemError, |out| {
            out.long(0);
            out.string(&text);
            Ok(())
        })?;
        reply.0.verdict = verdict;
        Ok(reply)
    }

    #[inline]
    fn answer(
        self,
        outcome: Outcome,
        write: impl FnOnce(&mut Encoder) -> Result<(), DataError>,
    ) -> Result<Reply, Error> {
        let payload = Payload::encode(&self.0.pairing, write)
            .map_err(|error| self.data_error("cannot write the reply", error))?;
        let metadata = self.0.context.metadata_for_reply();
        Ok(Reply::new(self.0.pairing.clone(), self.0.index, metadata, outcome, payload))
    }

    #[cold]
    pub(super) fn data_error(&self, what: &str, error: DataError) -> Error {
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
