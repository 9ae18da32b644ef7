//! The transceiver that joins a client to a server in the same process.

use std::sync::Arc;

use tokio::time::Instant;

use crate::codec::Encoder;
use crate::proto::handshake::ClientHandshake;
use crate::proto::memory::MemoryBudget;
use crate::proto::time::timed_out;
use crate::server::{Acceptor, StatelessConnection};
use crate::{Error, Limits, Metadata, Peer, Reply, ReplyFuture, Request, Responder, Transceiver};

pub(crate) struct InMemory {
    client: ClientHandshake,
    server: StatelessConnection,
    limits: Limits,
}

impl InMemory {
    pub(crate) fn new(responder: Responder, limits: Limits) -> Self {
        Self {
            client: ClientHandshake::new(limits, Metadata::new(), &MemoryBudget::new(&limits)),
            server: Acceptor::new(responder, Limits { max_in_flight: usize::MAX, ..limits })
                .accept_stateless(),
            limits,
        }
    }

    async fn call(&self, request: &Request) -> Result<Reply, Error> {
        let mut attempt = self.client.attempt(request.protocol());
        loop {
            let (mut call, mut answer) = (Encoder::with_capacity(256), Encoder::with_capacity(256));
            attempt.write_call(request, Instant::now(), &mut call)?;
            let (answered, _charge) = self.server.answer(Peer::default(), call.into_bytes()).await;
            answered.write(&mut answer, &self.limits);
            if let Some(reply) = attempt.read_reply(request, &answer.into_bytes())? {
                return Ok(reply);
            }
        }
    }
}

impl Transceiver for InMemory {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(async move {
            // A call that fails at once never suspends, and a caller in a loop would starve the runtime.
            tokio::task::coop::consume_budget().await;
            let reply = request.context().until_deadline(self.call(&request)).await;
            reply.unwrap_or_else(|| Err(timed_out("a reply")))
        })
    }
}
