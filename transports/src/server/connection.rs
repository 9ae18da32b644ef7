//! The task of one accepted socket, from its first byte to the end of its last handler.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use avro_ipc::Peer;
use avro_ipc::proto::memory::{Charge, Usage};
use avro_ipc::proto::server::{Lifetime, is_hang_up};
use avro_ipc::proto::time::Recheck;
use avro_ipc::proto::yaq::{Service, Translator};
use avro_ipc::server::{Acceptor, Dispatcher};
use avro_ipc::telemetry::OpenConnection;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Binding;
use crate::net::address::Wire;
use crate::net::socket::Socket;
use crate::net::stack::Stacked;
use crate::stream::server::Driver;
use crate::stream::yaq;

/// What the layers of an idle connection hold: our own state, rustls, hyper, and zlib.
const STREAM_STATE: usize = 4 * 1024;
const TLS_STATE: usize = 12 * 1024;
const HTTP_STATE: usize = 24 * 1024;
const DEFLATE_STATE: usize = 420 * 1024;

/// How long a stopping server waits for a TLS or SASL handshake to end.
const OPENING_GRACE: Duration = Duration::from_millis(500);

pub(super) struct Connection {
    pub(super) binding: Arc<Binding>,
    pub(super) acceptor: Acceptor,
    pub(super) peer: Option<SocketAddr>,
    pub(super) stop: CancellationToken,
    pub(super) lifetime: Lifetime,
    /// What the port offers, if it is one of `yaq://`.
    pub(super) yaq: Option<Arc<Service>>,
}

impl Connection {
    /// `place` is the connection's among `Limits::max_connections`, and `charge` its [`charge`](Self::charge).
    pub(super) async fn serve(
        self,
        socket: Socket,
        place: OwnedSemaphorePermit,
        charge: io::Result<Charge>,
    ) {
        let (mut dispatcher, open) = (None, OpenConnection::accepted(self.peer));
        if let Err(error) = self.converse(socket, charge, &mut dispatcher).await
            && !is_hang_up(&error)
        {
            let (peer, error) = (self.peer.map(tracing::field::display), error.to_string());
            tracing::warn!(target: "avro_ipc", peer, error, "closed a connection");
        }
        // Handlers that are stuck must not keep other clients out.
        drop((place, open));
        if let Some(dispatcher) = dispatcher {
            dispatcher.finished().await;
        }
    }

    /// The rare paths are boxed, to keep the task of an idle connection small.
    async fn converse(
        &self,
        socket: Socket,
        charge: io::Result<Charge>,
        dispatcher: &mut Option<Dispatcher>,
    ) -> io::Result<()> {
        let Self { binding, acceptor, stop, .. } = self;
        let _charge = charge?;
        let opening = Box::pin(async {
            // An HTTP client sends its call right behind the TLS handshake, and could not repeat it.
            let given_up = async {
                stop.cancelled().await;
                sleep(OPENING_GRACE).await;
            };
            tokio::select! {
                opened = binding.stack.wrap(socket, acceptor.limits()) => Some(opened),
                () = given_up => None,
            }
        });
        let Some(Stacked { socket, traffic, certificates, .. }) = opening.await.transpose()? else {
            return Ok(());
        };
        let peer = Peer::new(self.peer, certificates);
        #[cfg(feature = "http")]
        if binding.stack.address.wire == Wire::Http {
            let calls = acceptor.accept_stateless();
            *dispatcher = Some(calls.dispatcher().clone());
            return Box::pin(crate::http::serve(
                socket,
                crate::net::address::is_grpc(binding.stack.address.scheme),
                peer,
                calls,
                acceptor,
                self.lifetime,
                stop,
            ))
            .await;
        }
        let socket = match self.yaq.clone() {
            Some(it) => {
                yaq::translate(socket, Translator::server(it, &acceptor.budget().account()))
            }
            None => socket,
        };
        let mut driver = {
            let mut accepted = acceptor.accept_stream(binding.stack.address.wire.format(), peer);
            accepted.0.set_lifetime(self.lifetime);
            *dispatcher = Some(accepted.1.clone());
            Box::new(Driver::new(socket, traffic, accepted, acceptor.limits().busy_poll))
        };
        driver.run(stop).await;
        Box::pin(driver.close(|| binding.stack.notice())).await
    }

    /// Charges what the connection holds however idle it is.
    pub(super) fn charge(&self) -> io::Result<Charge> {
        let (budget, address) = (self.acceptor.budget(), &self.binding.stack.address);
        // Asking for more than is taken leaves room for the protocols of other clients.
        if address.deflate.is_some() && !budget.has_room_to_keep(4 * DEFLATE_STATE) {
            return Err(io::Error::other(budget.exhausted("another compressed connection")));
        }
        let parts = [
            (true, STREAM_STATE),
            (address.tls, TLS_STATE),
            (address.wire == Wire::Http, HTTP_STATE),
            (address.deflate.is_some(), DEFLATE_STATE),
        ];
        let size = parts.into_iter().filter_map(|(applies, size)| applies.then_some(size)).sum();
        Ok(budget.account().charge_for(Usage::Connections, size))
    }
}

/// Waits until the server may take another connection, and gives its place.
pub(super) async fn room_for_one(
    acceptor: &Acceptor,
    places: &Arc<Semaphore>,
) -> Option<OwnedSemaphorePermit> {
    let (place, mut recheck) = (places.clone().acquire_owned().await.ok()?, Recheck::default());
    while !acceptor.budget().has_room_to_keep(4 * HTTP_STATE) {
        sleep(recheck.next_pause()).await;
    }
    Some(place)
}
