//! The client at the other end of a call.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use crate::Metadata;
use crate::proto::memory::Account;
use crate::proto::server::Costs;

/// The client at the other end of a call.
#[derive(Clone, Debug, Default)]
pub struct Peer {
    address: Option<SocketAddr>,
    certificates: Option<Arc<[Bytes]>>,
    pub(crate) handshake_metadata: Metadata,
    /// The memory that the client's connection holds.
    pub(crate) account: Option<Arc<Account>>,
    /// What the server has learnt about its handlers.
    pub(crate) costs: Option<Arc<Costs>>,
    /// The end of the connection, where each call on it has a peer of its own.
    connection_gone: Option<CancellationToken>,
    /// Made when it is first asked for, since most handlers never do.
    gone: OnceLock<CancellationToken>,
}

impl Peer {
    /// A peer with the given address and verified certificate chain.
    pub fn new(address: Option<SocketAddr>, certificates: Vec<Bytes>) -> Self {
        let certificates = (!certificates.is_empty()).then(|| certificates.into());
        Self { address, certificates, ..Self::default() }
    }

    /// The same client on a new connection or request, with a cancellation of its own.
    pub(crate) fn renewed(self, connection_gone: Option<CancellationToken>) -> Self {
        Self { gone: OnceLock::new(), connection_gone, ..self }
    }

    pub(crate) fn gone(&self) -> &CancellationToken {
        self.gone.get_or_init(|| {
            self.connection_gone.as_ref().map(CancellationToken::child_token).unwrap_or_default()
        })
    }

    /// The client's address. There is none in memory or on a Unix socket.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    /// The client's verified TLS certificates in DER, its own first. Empty without mutual TLS.
    pub fn certificates(&self) -> &[Bytes] {
        self.certificates.as_deref().unwrap_or_default()
    }

    /// The metadata of the client's handshake.
    pub fn handshake_metadata(&self) -> &Metadata {
        &self.handshake_metadata
    }
}
