//! A server's answer on its way to the caller, on either side of the wire.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use avro_ipc_schema::{Message, Plan};

use crate::codec::{DataError, Decoder};
use crate::dynamic::Value;
use crate::message::Payload;
use crate::message::message_at;
use crate::message::{Pairing, Part, Verdict};
use crate::{CallError, Error, Metadata};

/// The future of every Avro RPC service.
pub type ReplyFuture = Pin<Box<dyn Future<Output = Result<Reply, Error>> + Send>>;

/// What kind of answer a [`Reply`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// The message's response.
    Success,
    /// An error that the server's protocol declares.
    DeclaredError,
    /// A system error: text alone.
    SystemError,
}

/// A server's answer: an outcome, metadata and the encoded response or error.
///
/// It carries the plans for the server that sent it, since the next call may reach another
/// version. A one-way call gets an empty, successful one.
#[derive(Clone)]
pub struct Reply(pub(crate) Box<Parts>);

#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) pairing: Arc<Pairing>,
    pub(crate) index: usize,
    pub(crate) metadata: Metadata,
    pub(crate) outcome: Outcome,
    /// It means something only for a system error.
    pub(crate) verdict: Verdict,
    pub(crate) is_server_ready: bool,
    pub(crate) payload: Payload,
}

impl Reply {
    #[inline]
    pub(crate) fn new(
        pairing: Arc<Pairing>,
        index: usize,
        metadata: Metadata,
        outcome: Outcome,
        payload: Payload,
    ) -> Self {
        let (verdict, is_server_ready) = (Verdict::NONE, true);
        Self(Box::new(Parts {
            pairing,
            index,
            metadata,
            outcome,
            verdict,
            is_server_ready,
            payload,
        }))
    }

    pub(crate) fn empty(pairing: Arc<Pairing>, index: usize, metadata: Metadata) -> Self {
        Self::new(pairing, index, metadata, Outcome::Success, Payload::empty())
    }

    /// The message that was called, as this side's protocol has it.
    pub fn message(&self) -> &Message {
        message_at(&self.0.pairing.own, self.0.index)
    }

    /// What kind of answer this is.
    pub fn outcome(&self) -> Outcome {
        self.0.outcome
    }

    /// The system error that this reply holds, with its status.
    #[inline]
    pub fn system_error(&self) -> Option<Error> {
        (self.0.outcome == Outcome::SystemError)
            .then(|| self.failure().unwrap_or_else(|error| Some(self.unreadable(error))))?
    }

    /// False if the server has said that it is not ready or is draining. Only avro-ipc servers say.
    #[inline]
    pub fn is_server_ready(&self) -> bool {
        self.0.is_server_ready
    }

    /// The reply's metadata.
    pub fn metadata(&self) -> &Metadata {
        &self.0.metadata
    }

    /// The reply's metadata, for a layer to change.
    pub fn metadata_mut(&mut self) -> &mut Metadata {
        &mut self.0.metadata
    }

    /// The size of the encoded response or error in bytes.
    pub fn size(&self) -> usize {
        self.0.payload.len()
    }

    /// Decodes the answer, by a plan if the server's protocol differs from ours.
    ///
    /// `error` reads the whole union of `string` and the declared errors, and is called only for a
    /// declared one.
    ///
    /// # Errors
    /// Gives the declared error, or the system error, or says why the answer cannot be read.
    #[inline]
    pub fn read<T, E>(
        &self,
        response: impl FnOnce(&mut Decoder<'_>, Option<&Plan>) -> Result<T, DataError>,
        error: impl FnOnce(&mut Decoder<'_>, Option<&Plan>) -> Result<E, DataError>,
    ) -> Result<T, CallError<E>> {
        let bytes = self.0.payload.bytes();
        let input = &mut self.0.pairing.decoder(&bytes);
        let unreadable = |error| CallError::Failed(self.unreadable(error));
        if self.0.outcome == Outcome::Success {
            return response(input, self.plan(Part::Response)).map_err(unreadable);
        }
        Err(match self.failure().map_err(unreadable)? {
            Some(failure) => CallError::Failed(failure),
            None => CallError::Declared(error(input, self.plan(Part::Errors)).map_err(unreadable)?),
        })
    }

    /// Makes a reply that came from another server fit to be passed on as our own.
    #[inline]
    pub(crate) fn resolve(&mut self) -> Result<(), Error> {
        let part = if self.0.outcome == Outcome::Success { Part::Response } else { Part::Errors };
        let resolved = self.0.payload.resolved(&self.0.pairing, self.0.index, part);
        if let Some(payload) = resolved.map_err(|error| self.unreadable(error).for_peer())? {
            self.0.payload = payload;
        }
        Ok(())
    }

    #[inline]
    fn plan(&self, part: Part) -> Option<&Plan> {
        self.0.payload.plan(&self.0.pairing, self.0.index, part)
    }

    /// The error that this reply holds, unless our protocol declares it.
    fn failure(&self) -> Result<Option<Error>, DataError> {
        let bytes = self.0.payload.bytes();
        let input = &mut self.0.pairing.decoder(&bytes);
        let branch = input.long()?;
        if branch == 0 {
            let text = String::from_utf8_lossy(input.byte_slice()?);
            return Ok(Some(Error::remote(&text, self.0.verdict)));
        }
        let Some(plan) = self.plan(Part::Errors) else { return Ok(None) };
        // A branch that the server's own union lacks is left for the decoder to refuse.
        let branch = usize::try_from(branch).unwrap_or(usize::MAX);
        let raised = plan.writer().root().as_union().and_then(|errors| errors.branch(branch));
        let Some(raised) = raised.filter(|_| !plan.matches_branch(branch)) else {
            return Ok(None);
        };
        let fields = Value::read(input, &raised.to_schema(), None)?;
        Ok(Some(Error::not_declared(raised.label(), fields)))
    }

    #[cold]
    fn unreadable(&self, error: DataError) -> Error {
        Error::from_data(format!("cannot read the reply to {:?}", self.message().name()), error)
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("outcome", &self.0.outcome)
            .field("size", &self.size())
            .field("metadata", &self.0.metadata)
            .finish()
    }
}
