//! Calling one server over HTTP.

use std::error::Error as _;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::Poll;

use avro_ipc::codec::Encoder;
use avro_ipc::schema::Protocol;
use avro_ipc::wire::{self, Attempt, ClientHandshake, start_clock, timed_out};
use avro_ipc::{Error, ErrorKind, Reply, Request};
use http::header::{CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;
use tokio::sync::Semaphore;
use tokio::time::timeout_at;

use super::body::{Unread, read_message};
use super::connections::{Connections, Outgoing, Sender};
use super::{AVRO_BINARY, Lookout};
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
    lookout: Lookout,
}

/// The connections that have failed one request before taking it.
#[derive(Default)]
struct Tries {
    failed: usize,
    in_vain: usize,
    /// The link's count of responses when the last try began.
    responses_before: usize,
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
            lookout: Lookout::new(dialer.limits.busy_poll),
            dialer,
        }))
    }

    pub(crate) async fn call(&self, request: &mut Request) -> Result<Reply, Error> {
        if self.room.available_permits() < self.dialer.limits.max_in_flight {
            // Replies that have come are read first. Doing like work together keeps its code in the caches.
            go_to_the_back().await;
        }
        let (has_room, sent) = (AtomicBool::new(false), AtomicBool::new(false));
        let deadline = start_clock(request);
        // Pinned here, this large future is not copied into the timeout.
        let call = pin!(self.exchange(request, &has_room, &sent));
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

    /// The size of this future shows in the rate of calls, so whatever is rare in it is boxed.
    async fn exchange(
        &self,
        request: &Request,
        has_room: &AtomicBool,
        sent: &AtomicBool,
    ) -> Result<Reply, Error> {
        let _permit = match self.room.try_acquire() {
            Ok(permit) => Ok(permit),
            Err(_) => Box::pin(self.room.acquire()).await,
        };
        has_room.store(true, Relaxed);
        let (mut attempt, mut tries) = (None, Tries::default());
        loop {
            // Connecting comes first, so that the time it takes is not promised to the handler, and
            // the handshake knows what other calls have learnt meanwhile.
            let mut sender = self.connections.take().await?;
            let attempt = attempt.get_or_insert_with(|| self.handshake.attempt(request.protocol()));
            let post = match self.post(&mut sender, attempt, request) {
                Ok(post) => post,
                Err(error) => {
                    self.connections.give_back(sender);
                    // Nothing has suspended yet, and a caller in a loop would starve the runtime.
                    tokio::task::coop::consume_budget().await;
                    return Err(error);
                }
            };
            sent.store(true, Relaxed);
            tries.responses_before = self.responses.load(Relaxed);
            self.lookout.expect();
            let (status, mut body) = match sender.send(post).await {
                Ok(response) => response,
                Err(failed) => {
                    self.try_again(&sender, failed, &mut tries)?;
                    sent.store(false, Relaxed);
                    continue;
                }
            };
            self.count_response(status);
            if status != StatusCode::OK {
                return Err(Box::pin(self.status_error(status, body)).await);
            }
            let message = read_message(&mut body, &self.dialer.limits, None).await;
            let message = message.map_err(|unread| self.unread_error(unread))?;
            self.connections.give_back(sender);
            if let Some(reply) = attempt.read_reply(request, &message)? {
                return Ok(reply);
            }
            tries = Tries::default();
        }
    }

    fn post(
        &self,
        sender: &mut Sender,
        attempt: &Attempt<'_>,
        request: &Request,
    ) -> Result<Outgoing, Error> {
        let mut message = Encoder::with_capacity(256);
        Framing::Plain.frame(&mut message, 0, |out| attempt.write_call(request, out))?;
        let mut post = http::Request::new(message.into());
        *post.method_mut() = Method::POST;
        let (uri, headers) = match sender {
            Sender::Http1(connection) => {
                std::mem::swap(post.headers_mut(), &mut connection.spare_headers);
                &self.http1_head
            }
            Sender::Http2(..) => &self.http2_head,
        };
        *post.uri_mut() = uri.clone();
        for (name, value) in headers {
            post.headers_mut().append(name, value.clone());
        }
        Ok(post)
    }

    fn count_response(&self, status: StatusCode) {
        self.responses.fetch_add(1, Relaxed);
        self.lookout.arrived();
        if is_server_away(status.as_u16()) {
            self.dialer.backoff.fail();
        } else {
            self.dialer.backoff.succeed();
        }
    }

    /// `Ok` if the request was not sent, and another connection is worth a try.
    #[cold]
    fn try_again(
        &self,
        sender: &Sender,
        failed: TrySendError<Outgoing>,
        tries: &mut Tries,
    ) -> Result<(), Error> {
        self.connections.discard(sender);
        // Over HTTP/2, hyper cancels only a request whose body it has not begun to send.
        let parked = matches!(sender, Sender::Http2(..)) && failed.error().is_canceled();
        let unsent = failed.message().is_some() || parked || was_turned_away(failed.error());
        let was_in_vain = self.responses.load(Relaxed) == tries.responses_before;
        tries.failed += 1;
        tries.in_vain = if was_in_vain { tries.in_vain + 1 } else { 0 };
        if unsent && tries.failed < MAX_CONNECTIONS_TRIED && tries.in_vain < MAX_TRIED_IN_VAIN {
            return Ok(());
        }
        self.dialer.backoff.fail();
        let error = self.explain(failed.into_error());
        Err(if unsent { error.unsent() } else { error })
    }

    fn unread_error(&self, unread: Unread) -> Error {
        match unread {
            Unread::Refused(error) => error,
            Unread::Broken(cause) => {
                let context = format!("cannot read the reply from {}", self.dialer.address);
                Error::caused_by(kind_of(&cause), context, cause)
            }
        }
    }

    async fn status_error(&self, status: StatusCode, mut body: Incoming) -> Error {
        let page = body.frame().await.and_then(|frame| frame.ok()?.into_data().ok());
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

/// Lets the tasks that are ready run. `yield_now` would wait for the runtime to poll its sockets too.
async fn go_to_the_back() {
    let mut has_waited = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
