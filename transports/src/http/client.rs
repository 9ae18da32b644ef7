//! Calling one server over HTTP.

use std::error::Error as _;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use avro_ipc::schema::Protocol;
use avro_ipc::wire::{self, ClientHandshake, start_clock, timed_out};
use avro_ipc::{Error, ErrorKind, Reply, Request};
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use tokio::sync::Semaphore;
use tokio::time::timeout_at;

use super::AVRO_BINARY;
use super::body::{Unread, read_message};
use super::connections::{Connections, Outgoing, Sender};
use crate::client::dialer::{Dialer, kind_of};
use crate::client::is_server_away;
use crate::framing::Framing;
use crate::settings::invalid;

/// The most of an error page that an error repeats.
const QUOTED_CHARS: usize = 300;
/// Connections that may close before taking a request, as pooled ones and nginx's HTTP/2 ones do.
const MAX_CONNECTIONS_TRIED: usize = 32;
/// Those of them with no response to any call in between, as when a client certificate is missing.
const MAX_TRIED_IN_VAIN: usize = 3;

pub(crate) struct HttpLink {
    dialer: Arc<Dialer>,
    handshake: ClientHandshake,
    connections: Arc<Connections>,
    /// HTTP/1 wants a path and a Host header, and HTTP/2 the whole URL.
    http1_head: (Uri, HeaderMap),
    http2_head: (Uri, HeaderMap),
    /// Over HTTP/1.1 each call in flight is a connection.
    room: Semaphore,
    probing: AtomicBool,
    responses: AtomicUsize,
}

impl HttpLink {
    pub(crate) fn new(
        dialer: Arc<Dialer>,
        handshake: ClientHandshake,
        headers: &HeaderMap,
    ) -> Result<Arc<Self>, Error> {
        let address = &dialer.address;
        let unusable = |cause: &dyn std::error::Error| {
            invalid(format!("cannot use the URL of {address}: {cause}"))
        };
        let url: Uri = address.url().parse().map_err(|cause| unusable(&cause))?;
        let path = url.path_and_query().map_or_else(Uri::default, |path| path.clone().into());
        let default_port = if address.tls { ":443" } else { ":80" };
        let host = url
            .authority()
            .map_or("", |authority| authority.as_str().trim_end_matches(default_port));
        let host = HeaderValue::try_from(host).map_err(|cause| unusable(&cause))?;
        let mut headers = headers.clone();
        headers.entry(CONTENT_TYPE).or_insert(AVRO_BINARY);
        let http2_head = (url, headers.clone());
        headers.entry(HOST).or_insert(host);
        Ok(Arc::new(Self {
            handshake,
            connections: Connections::new(dialer.clone()),
            http1_head: (path, headers),
            http2_head,
            room: Semaphore::new(dialer.limits.max_in_flight),
            probing: AtomicBool::new(false),
            responses: AtomicUsize::new(0),
            dialer,
        }))
    }

    pub(crate) async fn call(&self, request: &mut Request) -> Result<Reply, Error> {
        let (has_room, sent) = (AtomicBool::new(false), AtomicBool::new(false));
        let deadline = start_clock(request);
        // Pinned here, this large future is not copied into the timeout.
        let call = pin!(async {
            let _permit = self.room.acquire().await;
            has_room.store(true, Relaxed);
            // Connecting comes first, so that the time it takes is not promised to the handler.
            let mut first = Some(self.connections.take().await?);
            let round_trip = |message| self.round_trip(message, first.take(), &sent);
            let outcome = self
                .handshake
                .call_alone(request, |out, write| Framing::Plain.frame(out, 0, write), round_trip)
                .await;
            if let Some(unused) = first {
                self.connections.give_back(unused);
            }
            outcome
        });
        timeout_at(deadline, call).await.unwrap_or_else(|_| {
            Err(match sent.load(Relaxed) {
                true => timed_out("a reply"),
                false if !has_room.load(Relaxed) => {
                    timed_out("room (Limits::max_in_flight)").unsent()
                }
                false => timed_out(&format!("a connection to {}", self.dialer.address)).unsent(),
            })
        })
    }

    /// Finds out in the background whether a failing server is back.
    pub(crate) fn probe(self: &Arc<Self>, protocol: &Protocol) {
        if !self.probing.swap(true, Relaxed) {
            let (link, mut ping) =
                (self.clone(), wire::ping(protocol, self.dialer.limits.call_timeout));
            tokio::spawn(async move {
                // The call itself records how the server did.
                let _ = link.call(&mut ping).await;
                link.probing.store(false, Relaxed);
            });
        }
    }

    async fn round_trip(
        &self,
        body: Bytes,
        ready: Option<Sender>,
        sent: &AtomicBool,
    ) -> Result<Bytes, Error> {
        let (sender, response) = self.post(body, ready, sent).await?;
        if is_server_away(response.status().as_u16()) {
            self.dialer.backoff.fail();
        } else {
            self.dialer.backoff.succeed();
        }
        if response.status() != StatusCode::OK {
            return Err(Box::pin(self.status_error(response)).await);
        }
        match read_message(&mut response.into_body(), &self.dialer.limits, None).await {
            Ok(message) => {
                self.connections.give_back(sender);
                Ok(message)
            }
            Err(Unread::Refused(error)) => Err(error),
            Err(Unread::Broken(cause)) => {
                let context = format!("cannot read the reply from {}", self.dialer.address);
                Err(Error::caused_by(kind_of(&cause), context, cause))
            }
        }
    }

    async fn post(
        &self,
        body: Bytes,
        mut ready: Option<Sender>,
        sent: &AtomicBool,
    ) -> Result<(Sender, Response<Incoming>), Error> {
        let (mut tried, mut in_vain) = (0, 0);
        loop {
            let mut sender = match ready.take() {
                Some(sender) => sender,
                None => self.connections.take().await?,
            };
            let request = self.request(&sender, body.clone());
            sent.store(true, Relaxed);
            let responses = self.responses.load(Relaxed);
            let failed = match sender.send(request).await {
                Ok(response) => {
                    self.responses.fetch_add(1, Relaxed);
                    return Ok((sender, response));
                }
                Err(failed) => failed,
            };
            self.connections.discard(&sender);
            // Over HTTP/2, hyper cancels only a request whose body it has not begun to send.
            let parked = matches!(sender, Sender::Http2(..)) && failed.error().is_canceled();
            let unsent = failed.message().is_some() || parked || was_turned_away(failed.error());
            sent.store(!unsent, Relaxed);
            tried += 1;
            in_vain = if self.responses.load(Relaxed) == responses { in_vain + 1 } else { 0 };
            if !unsent || tried == MAX_CONNECTIONS_TRIED || in_vain == MAX_TRIED_IN_VAIN {
                self.dialer.backoff.fail();
                let error = self.explain(failed.into_error());
                return Err(if unsent { error.unsent() } else { error });
            }
        }
    }

    fn request(&self, sender: &Sender, body: Bytes) -> Outgoing {
        let head =
            if matches!(sender, Sender::Http1(..)) { &self.http1_head } else { &self.http2_head };
        let mut request = http::Request::new(Full::new(body));
        *request.method_mut() = Method::POST;
        (*request.uri_mut(), *request.headers_mut()) = head.clone();
        request
    }

    async fn status_error(&self, response: Response<Incoming>) -> Error {
        let status = response.status();
        let page =
            response.into_body().frame().await.and_then(|frame| frame.ok()?.into_data().ok());
        let page = String::from_utf8_lossy(page.as_deref().unwrap_or_default());
        let quoted: String = page.trim().chars().take(QUOTED_CHARS).collect();
        let text = format!("{} answered with HTTP status {status}: {quoted}", self.dialer.address);
        Error::from_http_status(status.as_u16(), text.trim_end_matches([':', ' ']).to_owned())
    }

    fn explain(&self, cause: hyper::Error) -> Error {
        let address = &self.dialer.address;
        if cause.is_parse() {
            return Error::caused_by(
                ErrorKind::Malformed,
                format!("{address} does not speak HTTP"),
                cause,
            );
        }
        Error::caused_by(
            ErrorKind::Connection,
            format!("the connection to {address} was lost"),
            cause,
        )
    }
}

/// Whether an HTTP/2 server has promised that it did not process the request (RFC 9113, 8.7).
fn was_turned_away(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<h2::Error>());
    // h2 gives a GOAWAY only to the streams above the last one that the server took.
    let is_refusal = |cause: &h2::Error| {
        cause.is_go_away() || cause.reason() == Some(h2::Reason::REFUSED_STREAM)
    };
    cause.is_some_and(|cause| cause.is_remote() && is_refusal(cause))
}
