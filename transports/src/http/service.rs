//! An Avro service as a tower service of HTTP requests.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use avro_ipc::codec::Encoder;
use avro_ipc::{Error, Limits, Peer, Responder};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::{ALLOW, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::combinators::BoxBody;
use hyper::body::Body;
use tokio::sync::OwnedSemaphorePermit;
use tower::{BoxError, Service};

use super::AVRO_BINARY;
use super::body::{Unread, discard, read_message};
use super::chunks::Chunks;
use crate::framing::Framing;
use crate::server::Shared;
use crate::settings::check_limits;

/// An Avro service as a tower service of HTTP requests, to mount in axum or serve with hyper.
///
/// Handlers see the [`Peer`] or the `SocketAddr` that is in the request's extensions, if any.
///
/// | Status | When |
/// |---|---|
/// | 200 | any Avro reply, errors included |
/// | 400 | the body is not a framed message |
/// | 405 | the method is not POST |
/// | 408 | the body stalled |
/// | 413 | the message is over a limit |
#[derive(Clone)]
pub struct HttpService(Arc<Shared>);

impl HttpService {
    /// Serves `service` with the default limits.
    pub fn new(service: impl Into<Responder>) -> Self {
        Self(Shared::new(service.into(), Limits::default()))
    }

    /// Serves `service` with these limits. Those on connections are left to the HTTP server.
    ///
    /// # Errors
    /// Fails if a limit is out of range.
    pub fn with_limits(service: impl Into<Responder>, limits: Limits) -> Result<Self, Error> {
        check_limits(&limits)?;
        Ok(Self(Shared::new(service.into(), limits)))
    }
}

impl<B> Service<Request<B>> for HttpService
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    type Response = Response<BoxBody<Bytes, Infallible>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let extensions = request.extensions();
        let address = || Peer::new(extensions.get::<SocketAddr>().copied(), Vec::new());
        let peer = extensions.get::<Peer>().cloned().unwrap_or_else(address);
        let (head, body) = Head::split(request);
        respond(self.0.clone(), peer, head, body, None)
            .map(|response| Ok(response.map(BoxBody::new)))
            .boxed()
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpService").finish_non_exhaustive()
    }
}

/// What is kept of a request's head.
pub(super) struct Head {
    is_post: bool,
    /// Emptied for the response. hyper reads the next request into it again.
    headers: HeaderMap,
}

impl Head {
    pub(super) fn split<B>(request: Request<B>) -> (Self, B) {
        let (Parts { method, mut headers, .. }, body) = request.into_parts();
        headers.clear();
        (Self { is_post: method == Method::POST, headers }, body)
    }
}

/// `room` is held until the handler ends, even if its caller has left.
pub(super) async fn respond<B>(
    shared: Arc<Shared>,
    peer: Peer,
    head: Head,
    mut body: B,
    room: Option<OwnedSemaphorePermit>,
) -> Response<Chunks>
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    if !head.is_post {
        let mut response = refusal(StatusCode::METHOD_NOT_ALLOWED, "Avro RPC takes only POST");
        response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
        return response;
    }
    shared.lookout.arrived();
    let limits = shared.handshake.limits();
    let message = match read_message(&mut body, limits, Some(shared.allowance.share())).await {
        Ok(message) => message,
        Err(Unread::Refused(error)) => {
            tokio::spawn(discard(body, limits.stall_timeout));
            return refusal(StatusCode::PAYLOAD_TOO_LARGE, error);
        }
        Err(Unread::Broken(error)) if error.kind() == io::ErrorKind::TimedOut => {
            return refusal(StatusCode::REQUEST_TIMEOUT, error);
        }
        Err(Unread::Broken(error)) => return refusal(StatusCode::BAD_REQUEST, error),
    };
    let answer = shared.handshake.answer_alone(peer, message, room).await;
    let mut out = Encoder::with_capacity(512);
    Framing::Plain.put(&mut out, 0, |out| answer.write(out, limits));
    shared.lookout.expect();
    let mut response = Response::new(Chunks::from(out));
    *response.headers_mut() = head.headers;
    response.headers_mut().insert(CONTENT_TYPE, AVRO_BINARY);
    response
}

fn refusal(status: StatusCode, reason: impl fmt::Display) -> Response<Chunks> {
    let mut response = Response::new(Chunks::from(format!("{reason}\n")));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
