//! Calling one server over HTTP, on hyper's connection pool.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use avro_ipc::codec::Encoder;
use avro_ipc::wire::{ClientHandshake, deadline_of, timed_out};
use avro_ipc::{Error, ErrorKind, Reply, Request};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::sync::Semaphore;
use tokio::time::timeout_at;

use super::body::{Unread, read_message};
use super::{AVRO_BINARY, CONNECTION_WINDOW, STREAM_WINDOW};
use crate::client::dialer::{Dialer, kind_of};
use crate::framing::Framing;
use crate::settings::invalid;
use crate::socket::Socket;

/// Below the 5 s after which Node closes an idle connection, and Java's 10 s. A request that
/// crosses the server's close may have run, and so cannot be sent again.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// The most of an error page that an error repeats.
const QUOTED_CHARS: usize = 300;

pub(crate) struct HttpLink {
    dialer: Arc<Dialer>,
    handshake: ClientHandshake,
    client: Client<Dial, Full<Bytes>>,
    uri: Uri,
    headers: HeaderMap,
    /// Over HTTP/1.1 each call in flight is a connection.
    room: Semaphore,
    probing: AtomicBool,
}

impl HttpLink {
    pub(crate) fn new(
        dialer: Arc<Dialer>,
        handshake: ClientHandshake,
        headers: &HeaderMap,
    ) -> Result<Arc<Self>, Error> {
        let address = &dialer.address;
        let uri = address
            .url()
            .parse()
            .map_err(|cause| invalid(format!("cannot use the path of {address}: {cause}")))?;
        let mut headers = headers.clone();
        headers.entry(CONTENT_TYPE).or_insert(AVRO_BINARY);
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .build(Dial(dialer.clone()));
        let room = Semaphore::new(dialer.limits.max_in_flight);
        Ok(Arc::new(Self {
            dialer,
            handshake,
            client,
            uri,
            headers,
            room,
            probing: AtomicBool::new(false),
        }))
    }

    pub(crate) async fn call(&self, request: &Request) -> Result<Reply, Error> {
        let call = async {
            let _permit = self.room.acquire().await;
            self.handshake.call_alone(request, |message| self.round_trip(message)).await
        };
        timeout_at(deadline_of(request), call).await.unwrap_or_else(|_| Err(timed_out("a reply")))
    }

    /// Finds out in the background whether a failing server is back.
    pub(crate) fn probe(self: &Arc<Self>) {
        if !self.probing.swap(true, Relaxed) {
            let link = self.clone();
            tokio::spawn(async move {
                let _ = Dial(link.dialer.clone()).open().await;
                link.probing.store(false, Relaxed);
            });
        }
    }

    async fn round_trip(&self, message: Encoder) -> Result<Bytes, Error> {
        let mut body = Encoder::with_capacity(message.capacity() + 8);
        Framing::Plain.put(&mut body, 0, |out| out.append(&message));
        drop(message);
        let mut request = http::Request::new(Full::new(body.into_bytes()));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = self.headers.clone();
        let response = self.client.request(request).await.map_err(|error| self.explain(error))?;
        if response.status() != StatusCode::OK {
            return Err(Box::pin(self.status_error(response)).await);
        }
        read_message(response.into_body(), &self.dialer.limits, None).await.map_err(|unread| {
            match unread {
                Unread::Refused(error) => error,
                Unread::Broken(cause) => {
                    let context = format!("cannot read the reply from {}", self.dialer.address);
                    Error::caused_by(kind_of(&cause), context, cause)
                }
            }
        })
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

    fn explain(&self, error: legacy::Error) -> Error {
        let source = std::error::Error::source(&error);
        if let Some(ours) = source.and_then(|source| source.downcast_ref::<Error>()) {
            return ours.clone();
        }
        let cause = source.and_then(|source| source.downcast_ref::<hyper::Error>());
        let address = &self.dialer.address;
        if cause.is_some_and(hyper::Error::is_parse) {
            return Error::caused_by(
                ErrorKind::Malformed,
                format!("{address} does not speak HTTP"),
                error,
            );
        }
        let unsent = error.is_connect();
        let error = Error::caused_by(
            ErrorKind::Connection,
            format!("the connection to {address} was lost"),
            error,
        );
        if unsent { error.unsent() } else { error }
    }
}

/// The dialer, as hyper's pool calls it.
#[derive(Clone)]
struct Dial(Arc<Dialer>);

impl Dial {
    async fn open(self) -> Result<Pooled, Error> {
        let dialed = self.0.dial().await?;
        self.0.backoff.succeed();
        Ok(Pooled { io: TokioIo::new(dialed.socket), http2: dialed.http2 })
    }
}

impl tower::Service<Uri> for Dial {
    type Response = Pooled;
    type Error = Error;
    type Future = BoxFuture<'static, Result<Pooled, Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        self.clone().open().boxed()
    }
}

struct Pooled {
    io: TokioIo<Socket>,
    http2: bool,
}

impl Connection for Pooled {
    fn connected(&self) -> Connected {
        if self.http2 { Connected::new().negotiated_h2() } else { Connected::new() }
    }
}

impl Read for Pooled {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buf)
    }
}

impl Write for Pooled {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
