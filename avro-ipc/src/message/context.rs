//! What a handler or a layer knows about a call besides its parameters.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::proto::time::instant_after;
use crate::{Extensions, Metadata, Peer, lock};

/// What a handler or a layer knows about a call besides its parameters.
///
/// A test that calls a handler directly builds one:
///
/// ```
/// use std::time::Duration;
///
/// use avro_ipc::{Context, Peer};
///
/// let cx = Context::new()
///     .with_timeout(Duration::from_secs(1))
///     .with_peer(Peer::new("10.0.0.7:4000".parse().ok(), Vec::new()))
///     .with_metadata("tenant", "a");
/// cx.set_reply_metadata("served-by", "b");
/// assert_eq!(cx.reply_metadata().get_str("served-by"), Some("b"));
/// ```
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub(crate) metadata: Metadata,
    pub(crate) deadline: Option<Instant>,
    /// Whether nobody waits for the call, so that its caller may leave at any time.
    pub(crate) is_one_way: bool,
    /// On a client, the server as its channel names it.
    pub(crate) server: Option<Arc<ServerName>>,
    /// Whether this copy is the one that layers have passed to the handler.
    pub(crate) is_in_handler: bool,
    pub(crate) received_at: Option<Instant>,
    pub(crate) peer: Option<Arc<Peer>>,
    /// A server sets it for every call. Elsewhere it is made on first use.
    pub(crate) call: OnceLock<Arc<CallState>>,
    pub(crate) extensions: Extensions,
}

/// The host or socket of a channel, for spans and metrics.
#[derive(Debug)]
pub(crate) struct ServerName {
    pub(crate) host: String,
    pub(crate) port: Option<u16>,
}

impl Context {
    /// A context with no deadline, peer or metadata. Its clones share their reply metadata.
    pub fn new() -> Self {
        Self { call: Arc::<CallState>::default().into(), ..Self::default() }
    }

    /// Sets the deadline.
    #[must_use]
    pub fn with_deadline(self, deadline: impl Into<Instant>) -> Self {
        Self { deadline: Some(deadline.into()), ..self }
    }

    /// Sets the deadline to `timeout` from now.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        self.with_deadline(instant_after(Instant::now(), timeout))
    }

    /// Sets the caller.
    #[must_use]
    pub fn with_peer(self, peer: Peer) -> Self {
        let gone = self.peer.as_ref().map(|earlier| earlier.gone().clone());
        Self { peer: Some(Arc::new(peer.renewed(gone))), ..self }
    }

    /// Has the caller seem to leave when `token` is cancelled.
    #[must_use]
    pub fn with_cancellation(self, token: CancellationToken) -> Self {
        Self { peer: Some(Arc::new(self.peer().clone().renewed(Some(token)))), ..self }
    }

    /// Adds an entry to the call's metadata.
    #[must_use]
    pub fn with_metadata(mut self, key: impl Into<String>, value: impl AsRef<[u8]>) -> Self {
        self.metadata.insert(key, value);
        self
    }

    /// Attaches a value, as a layer would.
    #[must_use]
    pub fn with_extension(mut self, value: impl Send + Sync + 'static) -> Self {
        self.extensions.insert(value);
        self
    }

    /// An entry of the trace context that came with the call. A proxy, or the agent of a Java
    /// client, puts it in the HTTP headers.
    pub(crate) fn trace_entry(&self, key: &str) -> Option<&str> {
        let headers = self.peer().http_headers();
        match headers.filter(|_| self.metadata.get("traceparent").is_none()) {
            Some(headers) if headers.contains_key(key) => headers.get(key)?.to_str().ok(),
            _ => self.metadata.get_str(key),
        }
    }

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

    /// When a server had read the whole call. A call that a client has made has none.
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
    /// Whether the layers and the handler have ended.
    pub(crate) is_answered: AtomicBool,
    /// Names the server's span, without keeping it open.
    #[cfg(feature = "opentelemetry")]
    pub(crate) span_context: OnceLock<opentelemetry::trace::SpanContext>,
}

#[derive(Debug, Default)]
pub(crate) struct Shared {
    pub(crate) reply_metadata: Metadata,
    /// The entries that no reply has been given yet, which are added when the answer is sent.
    pub(crate) pending_metadata: Metadata,
    /// How often layers have passed the call to its handler, and that has not refused it.
    pub(crate) starts: u8,
    /// When it last came out of a wait for a layer to be ready.
    pub(crate) dequeued_at: Option<Instant>,
    /// When it last came out of the layers, and went to its handler.
    pub(crate) started_at: Option<Instant>,
}
