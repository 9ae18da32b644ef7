//! Writing a reply in the client's protocol, for a client that could not be told the server's.

use std::sync::Arc;

use super::Payload;
use crate::{CallError, Error, Outcome, Peer, Reply};

impl Reply {
    /// Resolves the reply as `client` would have, had it known the server's protocol.
    #[cold]
    pub(crate) fn in_protocol_of(mut self, client: &Peer) -> Result<Self, Error> {
        let (Some(pairing), Some(account)) = (&client.pairing, &client.account) else {
            return Ok(self);
        };
        let index = pairing.peer.message_index(self.message().name());
        let Some(index) = index.filter(|_| self.outcome() != Outcome::SystemError) else {
            return Ok(self);
        };
        // The client's defaults can make the value far larger than the reply, and the value and
        // its encoding are held together. A small one is made even when the budget is spent.
        let budget = account.budget();
        let room = (budget.limit().saturating_sub(budget.used()) / 2).max(budget.limit() / 256);
        self.0.payload = Payload::Received(self.0.payload.bytes().into_owned());
        (self.0.pairing, self.0.index) = (Arc::new(pairing.reversed(room)), index);
        // An error that the client does not declare must not be taken for one that it does.
        if self.outcome() == Outcome::DeclaredError
            && let Err(CallError::Failed(error)) = self.response()
        {
            return Err(error.for_peer());
        }
        self.resolve()?;
        Ok(self)
    }
}
