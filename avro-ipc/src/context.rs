//! What a handler or a layer knows about a call besides its parameters.

use std::net::SocketAddr;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{Extensions, Metadata};

/// What a handler or a layer knows about a call besides its parameters.
///
/// `Context::default()` suits a test that calls a handler directly.
#[derive(Debug, Default)]
pub struct Context {
    pub(crate) metadata: Metadata,
    pub(crate) deadline: Option<Instant>,
    pub(crate) peer: Option<Arc<Peer>>,
    pub(crate) reply_metadata: Mutex<Metadata>,
    pub(crate) extensions: Extensions,
}

impl Context {
    /// The call's metadata.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The call's metadata, for a layer to change.
    pub fn metadata_mut(&mut self) -> &mut Metadata {
        &mut self.metadata
    }

    /// Adds an entry to the metadata of the reply.
    pub fn set_reply_metadata(&self, key: impl Into<String>, value: impl AsRef<[u8]>) {
        self.reply_metadata.lock().unwrap_or_else(PoisonError::into_inner).insert(key, value);
    }

    /// When the caller stops waiting. Only avro-ipc clients say, and not for a one-way call.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// The time left until the [`deadline`](Self::deadline).
    pub fn remaining(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// The client, as the server sees it. On the client's side it is empty.
    pub fn peer(&self) -> &Peer {
        static NOBODY: LazyLock<Peer> = LazyLock::new(Peer::default);
        self.peer.as_deref().unwrap_or_else(|| &NOBODY)
    }

    /// The values that layers have attached.
    pub fn extensions(&self) -> &Extensions {
        &self.extensions
    }

    /// The values that layers have attached, for a layer to add to.
    pub fn extensions_mut(&mut self) -> &mut Extensions {
        &mut self.extensions
    }

    /// A token that is cancelled when the caller's connection ends.
    ///
    /// A handler runs to its end regardless, unless it watches this.
    pub fn cancellation(&self) -> CancellationToken {
        self.peer().gone().child_token()
    }

    /// Waits until nobody wants the reply: the connection has ended or the deadline has passed.
    pub async fn cancelled(&self) {
        let gone = self.peer().gone().cancelled();
        match self.deadline {
            Some(deadline) => drop(tokio::time::timeout_at(deadline, gone).await),
            None => gone.await,
        }
    }
}

impl Clone for Context {
    fn clone(&self) -> Self {
        let reply_metadata = self.reply_metadata.lock().unwrap_or_else(PoisonError::into_inner);
        Self {
            metadata: self.metadata.clone(),
            deadline: self.deadline,
            peer: self.peer.clone(),
            reply_metadata: Mutex::new(reply_metadata.clone()),
            extensions: self.extensions.clone(),
        }
    }
}

/// The client at the other end of a call.
#[derive(Clone, Debug, Default)]
pub struct Peer {
    address: Option<SocketAddr>,
    certificates: Option<Arc<[Bytes]>>,
    pub(crate) handshake_metadata: Metadata,
    /// Made when it is first asked for, since over HTTP every call has a peer of its own.
    gone: OnceLock<CancellationToken>,
}

impl Peer {
    /// A peer with the given address and verified certificate chain.
    pub fn new(address: Option<SocketAddr>, certificates: Vec<Bytes>) -> Self {
        let certificates = (!certificates.is_empty()).then(|| certificates.into());
        Self { address, certificates, ..Self::default() }
    }

    /// The same client on a new connection or request, with a cancellation of its own.
    pub(crate) fn renewed(self) -> Self {
        Self { gone: OnceLock::new(), ..self }
    }

    pub(crate) fn gone(&self) -> &CancellationToken {
        self.gone.get_or_init(CancellationToken::new)
    }

    /// Whether anyone but the holder of `peer` can still learn that it has gone.
    pub(crate) fn is_watched(peer: &mut Arc<Self>) -> bool {
        Arc::get_mut(peer).is_none_or(|peer| peer.gone.get().is_some())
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
