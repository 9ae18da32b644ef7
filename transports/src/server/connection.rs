//! The task of one accepted socket, from its first byte to the end of its last handler.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use avro_ipc::Peer;
use avro_ipc::proto::memory::{Charge, Usage};
use avro_ipc::proto::server::is_hang_up;
use avro_ipc::server::{Acceptor, Dispatcher};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use crate::net::binding::{Binding, Opened};
use crate::net::socket::Socket;
use crate::stream::server::Driver;

/// What zlib holds for the two directions of a compressed connection.
const DEFLATE_STATE: usize = 420 * 1024;

pub(super) struct Connection {
    pub(super) binding: Arc<Binding>,
    pub(super) acceptor: Acceptor,
    pub(super) peer: Option<SocketAddr>,
    pub(super) stop: CancellationToken,
}

impl Connection {
    /// `place` is the connection's among `Limits::max_connections`.
    pub(super) async fn serve(self, socket: Socket, place: OwnedSemaphorePermit) {
        let mut dispatcher = None;
        if let Err(error) = self.converse(socket, &mut dispatcher).await
            && !is_hang_up(&error)
        {
            let (peer, error) = (self.peer.map(tracing::field::display), error.to_string());
            tracing::warn!(target: "avro_ipc", peer, error, "closed a connection");
        }
        // Handlers that are stuck must not keep other clients out.
        drop(place);
        if let Some(dispatcher) = dispatcher {
            dispatcher.finished().await;
        }
    }

    /// The rare paths are boxed, to keep the task of an idle connection small.
    async fn converse(
        &self,
        socket: Socket,
        dispatcher: &mut Option<Dispatcher>,
    ) -> io::Result<()> {
        let Self { binding, acceptor, stop, .. } = self;
        let _charge = self.charge_for_compression()?;
        let opening = Box::pin(stop.run_until_cancelled(binding.open(socket, acceptor.limits())));
        let Some(Opened { socket, traffic, certificates }) = opening.await.transpose()? else {
            return Ok(());
        };
        let peer = Peer::new(self.peer, certificates);
        #[cfg(feature = "http")]
        if binding.address.wire == crate::net::address::Wire::Http {
            let calls = acceptor.accept_stateless();
            *dispatcher = Some(calls.dispatcher().clone());
            return Box::pin(crate::http::serve(socket, peer, calls, acceptor.limits(), stop))
                .await;
        }
        let mut driver = {
            let accepted = acceptor.accept_stream(binding.address.wire.format(), peer);
            *dispatcher = Some(accepted.1.clone());
            Box::new(Driver::new(socket, traffic, accepted, acceptor.limits().busy_poll))
        };
        driver.run(stop).await;
        Box::pin(driver.close(|| binding.notice())).await
    }

    fn charge_for_compression(&self) -> io::Result<Option<Charge>> {
        let budget = self.acceptor.budget();
        if self.binding.address.deflate.is_none() {
            return Ok(None);
        }
        // Asking for more than is taken leaves room for the protocols of other clients.
        if !budget.has_room_to_keep(4 * DEFLATE_STATE) {
            return Err(io::Error::other(budget.exhausted("another compressed connection")));
        }
        Ok(Some(budget.account().charge_for(Usage::Connections, DEFLATE_STATE)))
    }
}
