//! The transceiver that joins a client to a server in the same process.

use std::sync::Arc;

use tokio::time::timeout_at;

use crate::codec::Encoder;
use crate::wire::{self, ClientHandshake, ServerHandshake};
use crate::{Error, Limits, Peer, Reply, ReplyFuture, Request, Responder, Transceiver};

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

    async fn call(&self, request: &Request) -> Result<Reply, Error> {
        let mut attempt = self.client.attempt(request.protocol());
        loop {
            let (mut call, mut answer) = (Encoder::with_capacity(256), Encoder::with_capacity(256));
            attempt.write_call(request, &mut call)?;
            self.server
                .answer_alone(Peer::default(), call.into_bytes(), ())
                .await
                .write(&mut answer, self.server.limits());
            if let Some(reply) = attempt.read_reply(request, &answer.into_bytes())? {
                return Ok(reply);
            }
        }
    }
}

impl Transceiver for InMemory {
    fn transceive(self: Arc<Self>, mut request: Request) -> ReplyFuture {
        let deadline = wire::start_clock(&mut request);
        Box::pin(async move {
            // Nothing else here need suspend, and a caller in a loop would starve the runtime.
            tokio::task::coop::consume_budget().await;
            let reply = timeout_at(deadline, self.call(&request)).await;
            reply.unwrap_or_else(|_| Err(wire::timed_out("a reply")))
        })
    }
}
