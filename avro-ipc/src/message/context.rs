//! What a handler or a layer knows about a call besides its parameters.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::{Extensions, Metadata, Peer, lock};

/// What a handler or a layer knows about a call besides its parameters.
///
/// `Context::default()` suits a test that calls a handler directly.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub(crate) metadata: Metadata,
    pub(crate) deadline: Option<Instant>,
    /// Set on a server, until the call is passed on to another.
    pub(crate) received_at: Option<Instant>,
    pub(crate) peer: Option<Arc<Peer>>,
    /// A server sets it for every call. Elsewhere it is made on first use.
    pub(crate) call: OnceLock<Arc<CallState>>,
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

    /// Adds an entry to the metadata of the reply. It is sent even if the call fails.
    pub fn set_reply_metadata(&self, key: impl Into<String>, value: impl AsRef<[u8]>) {
        let (key, value) = (key.into(), value.as_ref());
        let mut state = lock(&self.call.get_or_init(Arc::default).shared);
        state.pending_metadata.insert(key.clone(), value);
        state.reply_metadata.insert(key, value);
    }

    /// What has been set for the metadata of the reply.
    pub fn reply_metadata(&self) -> Metadata {
        self.call.get().map(|call| lock(&call.shared).reply_metadata.clone()).unwrap_or_default()
    }

    /// The metadata for a reply that is being made. From now on a layer may remove its entries.
    #[inline]
    pub(crate) fn metadata_for_reply(&self) -> Metadata {
        let Some(call) = self.call.get() else { return Metadata::new() };
        let mut state = lock(&call.shared);
        state.pending_metadata = Metadata::new();
        state.reply_metadata.clone()
    }

    /// When the caller stops waiting. Only avro-ipc clients say, and not for a one-way call.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// The time left until the [`deadline`](Self::deadline).
    pub fn remaining(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// When the server had read the whole call. On the client's side there is none.
    pub fn received_at(&self) -> Option<Instant> {
        self.received_at
    }

    /// On a server, a number that the calls of one connection share while it lasts.
    #[inline]
    pub(crate) fn connection_number(&self) -> Option<usize> {
        self.received_at?;
        Some(Arc::as_ptr(self.peer.as_ref()?.account.as_ref()?).addr())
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

    /// A token that is cancelled when the caller's connection ends, or when HTTP/2 or a channel in
    /// memory says that this call was abandoned. Answering the call does not cancel it.
    ///
    /// A handler runs to its end regardless, unless it watches this.
    pub fn cancellation(&self) -> CancellationToken {
        self.peer().gone().child_token()
    }

    /// Waits until nobody wants the reply: the connection has ended or the deadline has passed.
    pub async fn cancelled(&self) {
        self.until_deadline(self.peer().gone().cancelled()).await;
    }

    /// Runs `work`, and gives `None` if the [`deadline`](Self::deadline) passes first.
    pub async fn until_deadline<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        match self.deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, work).await.ok(),
            None => Some(work.await),
        }
    }
}

/// What a server keeps of a call, whatever layers do with its request.
#[derive(Debug, Default)]
pub(crate) struct CallState {
    pub(crate) shared: Mutex<Shared>,
    /// Whether the parameters wait for memory to be decoded into.
    pub(crate) is_blocked: AtomicBool,
}

#[derive(Debug, Default)]
pub(crate) struct Shared {
    pub(crate) reply_metadata: Metadata,
    /// The entries that no reply has been given yet, which are added when the answer is sent.
    pub(crate) pending_metadata: Metadata,
    /// How often layers have passed the call to its handler.
    pub(crate) starts: u8,
    /// When it last came out of a wait for a layer to be ready.
    pub(crate) dequeued_at: Option<Instant>,
    /// When it last came out of the layers, and went to its handler.
    pub(crate) started_at: Option<Instant>,
}
