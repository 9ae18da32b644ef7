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

    async fn round_trip(&self, request: Bytes) -> Result<Bytes, Error> {
        let mut reply = Encoder::default();
        self.server
            .answer_alone(Peer::default(), request, ())
            .await
            .write(&mut reply, self.server.limits());
        Ok(reply.into_bytes())
    }
}

impl Transceiver for InMemory {
    fn transceive(self: Arc<Self>, mut request: Request) -> ReplyFuture {
        let deadline = wire::start_clock(&mut request);
        Box::pin(async move {
            // Nothing else here need suspend, and a caller in a loop would starve the runtime.
            tokio::task::coop::consume_budget().await;
            let call = self.client.call_alone(
                &request,
                |out, write| write(out),
                |message| self.round_trip(message),
            );
            let reply = timeout_at(deadline, call).await;
            reply.unwrap_or_else(|_| Err(wire::timed_out("a reply")))
        })
    }
}
