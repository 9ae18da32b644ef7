//! Calling one server over HTTP.

mod pool;

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use avro_ipc::client::CallsInProgress;
use avro_ipc::client::{CloseFuture, closed};
use avro_ipc::codec::Encoder;
use avro_ipc::proto::framing::Framing;
use avro_ipc::proto::handshake::{Attempt, ClientHandshake};
use avro_ipc::proto::memory::{Account, MemoryBudget};
use avro_ipc::proto::time::timed_out;
use avro_ipc::{Error, ErrorKind, Reply, ReplyFuture, Request, Status, Transceiver};
use http::header::{CONTENT_TYPE, HOST, RETRY_AFTER};
use http::uri::Scheme;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, Uri};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use self::pool::{Outgoing, Pool, Sender};
use super::body::{BodyReader, Progress, Unread};
use super::chunks::Chunks;
use super::{AVRO_BINARY, UNRUN};
use crate::balance::is_server_away;
use crate::net::address::is_grpc;
use crate::net::dialer::{Dialer, kind_of};
use crate::net::stack::Stack;
use crate::settings::invalid;

/// The most of an error page that an error repeats.
const QUOTED_CHARS: usize = 300;
/// Connections that may close before taking a request, as pooled ones and nginx's HTTP/2 ones do.
const MAX_CONNECTIONS_TRIED: usize = 32;
/// Those of them with no response to any call in between, as when a client certificate is missing.
const MAX_TRIED_IN_VAIN: usize = 3;

pub(crate) struct HttpTransceiver {
    handshake: ClientHandshake,
    pool: Arc<Pool>,
    account: Arc<Account>,
    /// HTTP/1 wants a path and a Host header, and HTTP/2 the whole URL.
    http1_head: (Uri, HeaderMap),
    http2_head: (Uri, HeaderMap),
    /// Over HTTP/1.1 each call in flight is a connection.
    room: Semaphore,
    calls: CallsInProgress,
    is_closed: AtomicBool,
    responses: AtomicUsize,
}

/// What a call is waiting for.
enum Step {
    Room,
    Connection,
    Uploads,
    Reply,
}

/// The connections that have failed one request before taking it.
#[derive(Default)]
struct Tries {
    failed: usize,
    in_vain: usize,
    /// The count of responses when the last try began.
    responses_before: usize,
}

impl HttpTransceiver {
    pub(crate) fn new(
        dialer: Dialer,
        handshake: ClientHandshake,
        budget: &Arc<MemoryBudget>,
        headers: &HeaderMap,
    ) -> Result<Arc<Self>, Error> {
        let address = dialer.address();
        let unusable = |cause: &dyn std::error::Error| {
            invalid(format!("cannot use the URL of {address}: {cause}"))
        };
        let url: Uri = address.url().parse().map_err(|cause| unusable(&cause))?;
        let path = url.path_and_query().map_or_else(Uri::default, |path| path.clone().into());
        let (own, default_port) = (
            url.authority().map_or("", |it| it.as_str()),
            if address.tls { ":443" } else { ":80" },
        );
        let own = HeaderValue::try_from(own.strip_suffix(default_port).unwrap_or(own));
        let mut headers = headers.clone();
        let host = headers.remove(HOST).map_or(own, Ok).map_err(|cause| unusable(&cause))?;
        let mut parts = url.into_parts();
        parts.authority = Some(host.as_bytes().try_into().map_err(|cause| unusable(&cause))?);
        if is_grpc(address.scheme) {
            parts.scheme = Some(if address.tls { Scheme::HTTPS } else { Scheme::HTTP });
        } else {
            headers.entry(CONTENT_TYPE).or_insert(AVRO_BINARY);
        }
        let http2_head =
            (Uri::from_parts(parts).map_err(|cause| unusable(&cause))?, headers.clone());
        headers.insert(HOST, host);
        Ok(Arc::new(Self {
            handshake,
            account: budget.account(),
            http1_head: (path, headers),
            http2_head,
            room: Semaphore::new(dialer.limits.max_in_flight),
            calls: CallsInProgress::default(),
            is_closed: AtomicBool::new(false),
            responses: AtomicUsize::new(0),
            pool: Pool::new(dialer),
        }))
    }

    /// Shows that the server can be reached.
    pub(crate) async fn connect(&self) -> Result<(), Error> {
        self.pool.dialer.dial().await.map(drop)
    }

    async fn call(self: Arc<Self>, request: Request) -> Result<Reply, Error> {
        let mut step = Step::Room;
        let result = request.context().until_deadline(self.exchange(&request, &mut step)).await;
        result.unwrap_or_else(|| {
            Err(match step {
                Step::Room => timed_out("room (Limits::max_in_flight)").unsent(),
                Step::Connection => {
                    timed_out(&format!("a connection to {}", self.pool.dialer.address())).unsent()
                }
                Step::Uploads => timed_out("the call to be sent").unsent(),
                Step::Reply => timed_out("a reply"),
            })
        })
    }

    async fn exchange(&self, request: &Request, step: &mut Step) -> Result<Reply, Error> {
        if self.is_closed.load(Relaxed) {
            return Err(closed());
        }
        let _call = self.calls.enter(request);
        let _permit = self.room.acquire().await;
        let (mut attempt, mut tries) = (None, Tries::default());
        loop {
            // Waiting comes first, so that the time it takes is not promised to the handler, and
            // the handshake knows what other calls have learnt meanwhile.
            *step = Step::Connection;
            let mut sender = self.pool.take().await?;
            *step = Step::Uploads;
            let (upload, progress) = match &sender {
                Sender::Http1(_) => (None, Progress::default()),
                Sender::Http2(shared) => {
                    (shared.uploads.admit(request.size()).await, shared.progress.clone())
                }
            };
            let attempt = attempt.get_or_insert_with(|| self.handshake.attempt(request.protocol()));
            let post = match (self.post(&sender, attempt, request), upload) {
                (Ok(post), Some(upload)) => post.map(|body| body.holding(upload)),
                (Ok(post), None) => post,
                (Err(error), _) => {
                    self.pool.give_back(sender);
                    return Err(error);
                }
            };
            *step = Step::Reply;
            tries.responses_before = self.responses.load(Relaxed);
            let response = match sender.send(post).await {
                Ok(response) => response,
                Err(failed) => {
                    self.try_again(&sender, request, failed, &mut tries)?;
                    continue;
                }
            };
            let read = self.read(sender, response, progress, attempt, request).await;
            if let Some(reply) = read.map_err(|error| attempt.explain(request, error))? {
                return Ok(reply);
            }
            tries = Tries::default();
        }
    }

    fn post(
        &self,
        sender: &Sender,
        attempt: &Attempt<'_>,
        request: &Request,
    ) -> Result<Outgoing, Error> {
        #[cfg(feature = "grpc")]
        if is_grpc(self.pool.dialer.address().scheme) {
            let (head, limits) = (self.http2_head.clone(), &self.pool.dialer.limits);
            return crate::grpc::client::request(head, attempt, request, limits);
        }
        let mut message = Encoder::with_capacity(256);
        Framing::Plain
            .try_frame(&mut message, 0, |out| attempt.write_call(request, Instant::now(), out))?;
        let mut post = http::Request::new(Chunks::from(message));
        let head =
            if matches!(sender, Sender::Http1(_)) { &self.http1_head } else { &self.http2_head };
        (*post.uri_mut(), *post.headers_mut()) = head.clone();
        *post.method_mut() = Method::POST;
        Ok(post)
    }

    /// Reads the response and gives the connection back. `None` means that the server ran nothing,
    /// and wants the call again with our protocol's text.
    async fn read(
        &self,
        sender: Sender,
        response: Response<Incoming>,
        progress: Progress,
        attempt: &mut Attempt<'_>,
        request: &Request,
    ) -> Result<Option<Reply>, Error> {
        let Dialer { stack: Stack { address, .. }, limits, backoff, .. } = &self.pool.dialer;
        self.responses.fetch_add(1, Relaxed);
        if is_server_away(response.status().as_u16()) {
            backoff.fail()
        } else {
            backoff.succeed()
        }
        if response.status() != StatusCode::OK {
            return Err(self.status_error(response).await);
        }
        let explain = |unread| match unread {
            Unread::Refused(error) => error,
            Unread::NoRoom => self.account.budget().exhausted("the reply"),
            Unread::Broken(cause) => {
                let reset = cause.get_ref().and_then(|it| self.explain_reset(request, it));
                let context = format!("cannot read the reply from {address}");
                reset.unwrap_or_else(|| Error::caused_by(kind_of(&cause), context, cause))
            }
        };
        #[cfg(feature = "grpc")]
        if is_grpc(address.scheme) {
            let received = crate::grpc::client::receive(response, progress, limits, &self.account);
            let (headers, message) = received.await.map_err(explain)?;
            return avro_ipc::proto::grpc::read_reply(attempt, request, &headers, message, limits);
        }
        let mut body = BodyReader::new(response.into_body(), progress, limits);
        let message = body.message(limits, &self.account, || true).await.map_err(explain)?;
        self.pool.give_back(sender);
        attempt.read_reply(request, &message)
    }

    /// `Ok` if the request was not sent, and another connection is worth a try.
    #[cold]
    fn try_again(
        &self,
        sender: &Sender,
        request: &Request,
        failed: TrySendError<Outgoing>,
        tries: &mut Tries,
    ) -> Result<(), Error> {
        if let Some(error) = self.explain_reset(request, failed.error()) {
            return Err(error);
        }
        self.pool.discard(sender);
        // Over HTTP/2, hyper cancels only a request whose body it has not begun to send.
        let parked = matches!(sender, Sender::Http2(..)) && failed.error().is_canceled();
        let unsent = failed.message().is_some() || parked || was_turned_away(failed.error());
        let was_in_vain = self.responses.load(Relaxed) == tries.responses_before;
        tries.failed += 1;
        tries.in_vain = if was_in_vain { tries.in_vain + 1 } else { 0 };
        if unsent && tries.failed < MAX_CONNECTIONS_TRIED && tries.in_vain < MAX_TRIED_IN_VAIN {
            return Ok(());
        }
        self.pool.dialer.backoff.fail();
        let error = self.explain(failed.into_error());
        Err(if unsent { error.unreachable() } else { error })
    }

    async fn status_error(&self, response: Response<Incoming>) -> Error {
        let (head, mut body) = response.into_parts();
        let status = head.status;
        let page = body.frame().await.and_then(|frame| frame.ok()?.into_data().ok());
        let page = String::from_utf8_lossy(page.as_deref().unwrap_or_default());
        let quoted: String = page.trim().chars().take(QUOTED_CHARS).collect();
        let text =
            format!("{} answered with HTTP status {status}: {quoted}", self.pool.dialer.address());
        let error =
            Error::from_http_status(status.as_u16(), text.trim_end_matches([':', ' ']).to_owned());
        let retry_after =
            head.headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
        let error =
            retry_after.map(Duration::from_secs).into_iter().fold(error, Error::with_retry_after);
        match head.headers.contains_key(UNRUN) {
            true => error.with_status(Status::ResourceExhausted).refused(),
            false => error,
        }
    }

    /// The error for a call that a gRPC server has cancelled, as Java's does when the deadline
    /// passes. The connection is still good.
    fn explain_reset(
        &self,
        request: &Request,
        error: &(dyn std::error::Error + 'static),
    ) -> Option<Error> {
        let address = self.pool.dialer.address();
        let cause = error.source()?.downcast_ref::<h2::Error>()?;
        let is_cancel = cause.is_reset() && cause.reason() == Some(h2::Reason::CANCEL);
        (is_grpc(address.scheme) && is_cancel && cause.is_remote()).then(|| {
            if request.context().deadline().is_some_and(|deadline| deadline <= Instant::now()) {
                return timed_out("a reply");
            }
            let text = format!("{address} cancelled the call");
            Error::new(ErrorKind::Other, text).with_status(Status::Cancelled)
        })
    }

    fn explain(&self, cause: hyper::Error) -> Error {
        let address = self.pool.dialer.address();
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

impl Transceiver for HttpTransceiver {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        Box::pin(self.call(request))
    }

    /// A one-way call returns only once it has run, so this just waits for the calls in flight.
    fn close(self: Arc<Self>) -> CloseFuture {
        self.is_closed.store(true, Relaxed);
        Box::pin(async move {
            self.calls.end().await;
            self.pool.clear();
            Ok(())
        })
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
