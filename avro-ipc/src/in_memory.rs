//! The transceiver that joins a client to a server in the same process.

use std::sync::Arc;

use bytes::Bytes;
use tokio::time::timeout_at;

use crate::codec::Encoder;
use crate::wire::{self, ClientHandshake, ServerHandshake};
use crate::{Error, Limits, Peer, ReplyFuture, Request, Responder, Transceiver};

pub(crate) struct InMemory {
    client: ClientHandshake,
    server: Arc<ServerHandshake>,
}

impl InMemory {
    pub(crate) fn new(responder: Responder, limits: Limits) -> Self {
        Self {
            client: ClientHandshake::new(limits, crate::Metadata::new()),
            server: Arc::new(ServerHandshake::new(responder, limits)),
        }
    }

    async fn round_trip(&self, request: Encoder) -> Result<Bytes, Error> {
        let mut reply = Encoder::default();
        self.server
            .answer_alone(Peer::default(), request.into_bytes(), ())
            .await
            .write(&mut reply, self.server.limits());
        Ok(reply.into_bytes())
    }
}

impl Transceiver for InMemory {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(async move {
            // Nothing else here need suspend, and a caller in a loop would starve the runtime.
            tokio::task::coop::consume_budget().await;
            let call = self.client.call_alone(&request, |message| self.round_trip(message));
            let reply = timeout_at(wire::deadline_of(&request), call).await;
            reply.unwrap_or_else(|_| Err(wire::timed_out("a reply")))
        })
    }
}
