//! Answering one HTTP request.

use std::sync::{Arc, Mutex, Weak};
use std::{fmt, io};

use avro_ipc::codec::Encoder;
use avro_ipc::proto::framing::Framing;
use avro_ipc::proto::memory::{Charge, Usage};
use avro_ipc::proto::time::Recheck;
use avro_ipc::server::StatelessConnection;
use avro_ipc::{Health, Limits, Peer};
use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode, Version};
use hyper::body::Body;
use tokio::time::Instant;
use tower::BoxError;

use super::headers;
use crate::http::body::{BodyReader, Progress, Unread};
use crate::http::chunks::Chunks;
use crate::http::transfers::Transfers;
use crate::http::{AVRO_BINARY, CONNECTION_WINDOW, STREAM_WINDOW, UNRUN};
use crate::lock;

/// About what an open HTTP/2 stream takes in h2, hyper and its task.
const STREAM_OVERHEAD: usize = 4096;

/// What the requests of one connection share.
pub(crate) struct Exchanges {
    pub(crate) calls: StatelessConnection,
    pub(crate) progress: Progress,
    pub(crate) limits: Limits,
    pub(crate) downloads: Transfers,
    /// For what h2 buffers while streams wait: a window for each, until they cover the connection's.
    windows: Mutex<[Weak<Charge>; (CONNECTION_WINDOW / STREAM_WINDOW) as usize]>,
}

impl Exchanges {
    pub(crate) fn new(calls: StatelessConnection, limits: &Limits) -> Self {
        let (progress, downloads, windows) = Default::default();
        Self { calls, progress, limits: *limits, downloads, windows }
    }

    pub(crate) async fn respond<B>(&self, peer: Peer, request: Request<B>) -> Response<Chunks>
    where
        B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
    {
        if request.method() != Method::POST {
            let mut response =
                plain_text(StatusCode::METHOD_NOT_ALLOWED, "Avro RPC takes only POST");
            response.headers_mut().insert(ALLOW, HeaderValue::from_static("POST"));
            return response;
        }
        if request.headers().get(CONTENT_TYPE).is_some_and(|it| it == "application/grpc") {
            let reason = "this is Avro RPC over HTTP (http:// or https://), not gRPC";
            return plain_text(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason);
        }
        let (is_http2, began_at) = (request.version() == Version::HTTP_2, Instant::now());
        let (peer, headers, mut body) = self.open(peer, request);
        let receive = async {
            let may_wait = self.admit(is_http2).await?;
            body.message(&self.limits, self.calls.account(), may_wait).await
        };
        let message = match receive.await {
            Ok(message) => message,
            Err(Unread::Refused(error)) => {
                tokio::spawn(body.discard());
                return plain_text(StatusCode::PAYLOAD_TOO_LARGE, error);
            }
            Err(Unread::NoRoom) => {
                let reason = self.calls.account().budget().exhausted("another request");
                let mut response = plain_text(StatusCode::SERVICE_UNAVAILABLE, reason);
                response.headers_mut().insert(UNRUN, HeaderValue::from_static("1"));
                return response;
            }
            Err(Unread::Broken(error)) if error.kind() == io::ErrorKind::TimedOut => {
                return plain_text(StatusCode::REQUEST_TIMEOUT, error);
            }
            Err(Unread::Broken(error)) => return plain_text(StatusCode::BAD_REQUEST, error),
        };
        // From here on the call is charged for the headers.
        drop((body, headers));
        let (answer, charge) = self.calls.answer_since(began_at, peer, message).await;
        let mut out = Encoder::with_capacity(512);
        Framing::Plain.frame(&mut out, 0, |out| answer.write(out, &self.limits));
        drop(answer);
        let download = if is_http2 { self.downloads.admit(out.len()).await } else { None };
        let mut response = Response::new(Chunks::from(out).holding((charge, download)));
        response.headers_mut().insert(CONTENT_TYPE, AVRO_BINARY);
        response
    }

    /// Parts the body from what handlers may see of the request, and charges for the latter.
    pub(crate) fn open<B>(&self, peer: Peer, request: Request<B>) -> (Peer, Charge, BodyReader<B>)
    where
        B: Body<Error: Into<BoxError>> + Unpin,
    {
        let (mut head, body) = request.into_parts();
        headers::detach(&mut head.headers);
        let peer = peer.with_http_request(head.headers, head.extensions);
        let charge = self.calls.account().charge_for(Usage::Arriving, peer.http_headers_size());
        (peer, charge, BodyReader::new(body, self.progress.clone(), &self.limits))
    }

    /// Waits until a request's body may be read. The result says whether its reader may wait for
    /// memory, and holds the charges for that.
    ///
    /// An HTTP/1 request that has to wait is simply not read. HTTP/2 reads on for the sake of its
    /// other streams, so there a request waits only if the budget can cover a whole window.
    pub(crate) async fn admit(&self, is_http2: bool) -> Result<impl FnMut() -> bool, Unread> {
        let (account, mut window) = (self.calls.account(), None);
        if is_http2 && !account.has_room(STREAM_OVERHEAD) && self.charge_window().is_none() {
            return Err(Unread::NoRoom);
        }
        let stream = is_http2.then(|| account.charge_for(Usage::Arriving, STREAM_OVERHEAD));
        let mut may_wait = move || {
            let _held = &stream;
            window = window.take().or_else(|| is_http2.then(|| self.charge_window())?);
            !is_http2 || window.is_some()
        };
        let mut recheck = Recheck::default();
        while !self.calls.dispatcher().wants_input() {
            if !may_wait() {
                return Err(Unread::NoRoom);
            }
            Box::pin(tokio::time::sleep(recheck.next_pause())).await;
        }
        Ok(may_wait)
    }

    /// Charges for one more stream that waits. It also keeps the charges of those before it.
    fn charge_window(&self) -> Option<Vec<Arc<Charge>>> {
        let mut windows = lock(&self.windows);
        let mut held: Vec<_> = windows.iter().filter_map(Weak::upgrade).collect();
        if let Some(unused) = windows.iter_mut().find(|window| window.strong_count() == 0) {
            let (budget, size) = (self.calls.account().budget(), STREAM_WINDOW as usize);
            if !budget.has_room_to_keep(size) {
                return None;
            }
            let charge = Arc::new(budget.account().charge_for(Usage::Connections, size));
            *unused = Arc::downgrade(&charge);
            held.push(charge);
        }
        Some(held)
    }
}

/// The answer to a GET, as Kubernetes and load balancers send to see whether a server wants calls.
pub(crate) fn health_report(health: &Health) -> Response<Chunks> {
    match (health.is_ready(), health.is_draining()) {
        (true, _) => plain_text(StatusCode::OK, "ready"),
        (_, true) => plain_text(StatusCode::SERVICE_UNAVAILABLE, "draining"),
        _ => plain_text(StatusCode::SERVICE_UNAVAILABLE, "not ready"),
    }
}

pub(crate) fn plain_text(status: StatusCode, reason: impl fmt::Display) -> Response<Chunks> {
    let mut response = Response::new(Chunks::from(format!("{reason}\n")));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
