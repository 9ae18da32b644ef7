//! A transport written from the public interface alone.

use std::sync::Arc;

use crate::support::lab::Journal;
use avro_ipc::codec::Encoder;
use avro_ipc::proto::{client::Remote, handshake::ClientHandshake, memory::MemoryBudget};
use avro_ipc::server::{Acceptor, StatelessConnection};
use avro_ipc::{Limits, Metadata, Peer, ReplyFuture, Request, Responder, Transceiver};
use tokio::time::Instant;

/// Hands each message straight to a server in this process.
pub(crate) struct Own {
    pub(crate) server: StatelessConnection,
    pub(crate) handshake: Option<ClientHandshake>,
    pub(crate) limits: Limits,
}

impl Own {
    pub(crate) fn serving(
        responder: Responder,
        limits: Limits,
        handshake: bool,
    ) -> Arc<dyn Transceiver> {
        let server = Acceptor::new(responder, limits).accept_stateless();
        let server = if handshake { server } else { server.without_handshake() };
        let handshake = handshake
            .then(|| ClientHandshake::new(limits, Metadata::new(), &MemoryBudget::new(&limits)));
        Arc::new(Self { server, handshake, limits })
    }

    pub(crate) fn lab(journal: &Journal) -> Arc<dyn Transceiver> {
        Self::serving(journal.server().into(), Limits::default(), true)
    }

    async fn exchange(&self, call: Encoder) -> avro_ipc::Bytes {
        let (answer, _charge) = self.server.answer(Peer::default(), call.into_bytes()).await;
        let mut out = Encoder::new();
        answer.write(&mut out, &self.limits);
        out.into_bytes()
    }
}

impl Transceiver for Own {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(async move {
            let Some(handshake) = &self.handshake else {
                let (remote, mut call) =
                    (Remote::without_handshake(request.protocol(), &self.limits), Encoder::new());
                remote.write_call(&request, Instant::now(), &mut call, &self.limits)?;
                return remote.read_reply(&request, self.exchange(call).await);
            };
            let mut attempt = handshake.attempt(request.protocol());
            loop {
                let mut call = Encoder::new();
                attempt.write_call(&request, Instant::now(), &mut call)?;
                if let Some(reply) = attempt.read_reply(&request, &self.exchange(call).await)? {
                    return Ok(reply);
                }
            }
        })
    }
}
