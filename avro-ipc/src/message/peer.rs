//! The client at the other end of a call.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use avro_ipc_schema::Protocol;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio_util::sync::CancellationToken;

use super::Pairing;
use crate::proto::memory::Account;
use crate::proto::server::Costs;
use crate::{Extensions, Metadata};

/// The client at the other end of a call.
#[derive(Clone, Debug, Default)]
pub struct Peer {
    address: Option<SocketAddr>,
    certificates: Option<Arc<[Bytes]>>,
    pub(crate) handshake_metadata: Metadata,
    /// Holds the client's protocol, and keeps it charged to the memory budget.
    pub(crate) pairing: Option<Arc<Pairing>>,
    http_headers: Option<HeaderMap>,
    /// What the transport has attached, until it is passed on to the call's context.
    pub(crate) extensions: Extensions,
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

    /// The same client, as the sender of an HTTP request with these headers and extensions.
    ///
    /// Every header is marked as sensitive, so that `Debug` leaves out its value.
    #[must_use]
    pub fn with_http_request(self, mut headers: HeaderMap, extensions: http::Extensions) -> Self {
        headers.values_mut().for_each(|value| value.set_sensitive(true));
        Self { http_headers: Some(headers), extensions: extensions.into(), ..self }
    }

    /// The memory that the HTTP headers take, which a transport charges until it hands over the call.
    #[inline]
    pub fn http_headers_size(&self) -> usize {
        const ENTRY: usize = size_of::<(HeaderName, HeaderValue, [usize; 5])>();
        self.http_headers.as_ref().map_or(0, |headers| {
            let text = headers.iter().map(|(name, value)| name.as_str().len() + value.len());
            text.sum::<usize>() + headers.capacity().max(headers.len()) * ENTRY
        })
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

    /// The client's version of the protocol. There is none on a transport without a handshake.
    pub fn protocol(&self) -> Option<&Protocol> {
        self.pairing.as_ref().map(|pairing| &pairing.peer)
    }

    /// The hash by which the client's handshake names its [`protocol`](Self::protocol): the MD5 of
    /// its text, which differs between languages for one protocol file.
    ///
    /// If a client sends its text under a false hash, this is the true one.
    pub fn protocol_hash(&self) -> Option<[u8; 16]> {
        self.pairing.as_ref().map(|pairing| pairing.peer_hash)
    }

    /// The headers of the HTTP request that carried the call, if one did. The request's extensions
    /// are among the [context's](crate::Context::extensions).
    pub fn http_headers(&self) -> Option<&HeaderMap> {
        self.http_headers.as_ref()
    }
}
