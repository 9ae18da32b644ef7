//! Serving HTTP/1.1 or HTTP/2 on one accepted socket.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use avro_ipc::Peer;
use bytes::Bytes;
use http::header::CONNECTION;
use http::{HeaderValue, Method, Request, Response, Version};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;

use super::service::respond;
use super::{CONNECTION_WINDOW, STREAM_WINDOW};
use crate::server::{GRACE, Shared};
use crate::socket::Socket;
use crate::stall::Stall;

/// How long a stopping HTTP/2 connection with no call may stand quite still.
const HTTP2_FAREWELL: Duration = Duration::from_secs(1);

/// What hyper does not tell of a connection.
struct Activity {
    /// A permit for each call, held until its handler ends.
    room: Arc<Semaphore>,
    max_in_flight: usize,
    requests: AtomicU64,
    is_http2: AtomicBool,
    /// Whether part of an HTTP/1 request's head has come.
    in_head: AtomicBool,
    stopping: AtomicBool,
}

impl Activity {
    fn is_idle(&self) -> bool {
        self.room.available_permits() == self.max_in_flight
    }

    fn on_read(&self, bytes: &[u8]) {
        if self.requests.load(Relaxed) == 0 && bytes.starts_with(b"PRI ") {
            self.is_http2.store(true, Relaxed);
        }
        if !bytes.is_empty() && !self.is_http2.load(Relaxed) && self.is_idle() {
            self.in_head.store(true, Relaxed);
        }
    }

    /// Hyper's own header timeout would also close idle connections, failing Python's next call.
    fn poll_stalled_head(&self, cx: &mut Context<'_>, stall: &mut Stall) -> Poll<io::Error> {
        if self.in_head.load(Relaxed) {
            return stall.poll(cx, self.requests.load(Relaxed), "a request's head");
        }
        stall.clear();
        Poll::Pending
    }

    async fn handlers_end(&self) {
        drop(self.room.acquire_many(self.max_in_flight as u32).await);
    }
}

pub(crate) async fn serve(
    socket: Socket,
    peer: Peer,
    shared: Arc<Shared>,
    stop: &CancellationToken,
) -> io::Result<()> {
    let max_in_flight = shared.handshake.limits().max_in_flight;
    let activity = Arc::new(Activity {
        room: Arc::new(Semaphore::new(max_in_flight)),
        max_in_flight,
        requests: AtomicU64::new(0),
        is_http2: AtomicBool::new(false),
        in_head: AtomicBool::new(false),
        stopping: AtomicBool::new(false),
    });
    let ended = converse(socket, peer, shared, &activity, stop).await;
    activity.handlers_end().await;
    ended
}

async fn converse(
    socket: Socket,
    peer: Peer,
    shared: Arc<Shared>,
    activity: &Arc<Activity>,
    stop: &CancellationToken,
) -> io::Result<()> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().header_read_timeout(None);
    builder
        .http2()
        .max_concurrent_streams(activity.max_in_flight as u32)
        // Past h2's default of 20, a burst of abandoned calls would end the connection for the others.
        .max_pending_accept_reset_streams(4 * activity.max_in_flight.max(5))
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW);
    let reading = activity.clone();
    let socket: Socket = Box::new(InspectReader::new(socket, move |bytes| reading.on_read(bytes)));
    let service =
        service_fn(|request| answer(request, peer.clone(), shared.clone(), activity.clone()));
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));
    let mut stall = Stall::new(shared.handshake.limits().stall_timeout);
    let mut drive = |cx: &mut Context<'_>, close: bool| {
        if close {
            connection.as_mut().graceful_shutdown();
        }
        match connection.as_mut().poll(cx) {
            Poll::Pending => activity.poll_stalled_head(cx, &mut stall).map(Err),
            Poll::Ready(Err(error)) if error.downcast_ref().is_some_and(hyper::Error::is_parse) => {
                Poll::Ready(Err(io::Error::other(format!("the peer does not speak HTTP: {error}"))))
            }
            Poll::Ready(_) => Poll::Ready(Ok(())),
        }
    };
    if let Some(ended) = stop.run_until_cancelled(poll_fn(|cx| drive(cx, false))).await {
        return ended;
    }
    // Hyper closes an idle connection unread, so a request on its way gets time to arrive.
    activity.stopping.store(true, Relaxed);
    if let Ok(ended) = timeout(GRACE, poll_fn(|cx| drive(cx, false))).await {
        return ended;
    }
    // Hyper would wait for the first request of a peer that says nothing.
    if activity.requests.load(Relaxed) == 0 {
        return Ok(());
    }
    let mut close = true;
    loop {
        // One poll begins the wait and one ends it; any more mean that the socket moved.
        let mut polls = 0;
        let was_idle = activity.is_idle();
        let driving = poll_fn(|cx| {
            polls += 1;
            drive(cx, std::mem::take(&mut close))
        });
        match timeout(HTTP2_FAREWELL, driving).await {
            Ok(ended) => return ended,
            // HTTP/2 waits for the peer to acknowledge the end, which a frozen one never does.
            Err(_)
                if activity.is_http2.load(Relaxed)
                    && was_idle
                    && activity.is_idle()
                    && polls <= 2 =>
            {
                return Ok(());
            }
            Err(_) => {}
        }
    }
}

async fn answer(
    request: Request<Incoming>,
    peer: Peer,
    shared: Arc<Shared>,
    activity: Arc<Activity>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    activity.requests.fetch_add(1, Relaxed);
    activity.in_head.store(false, Relaxed);
    let room = activity.room.clone().acquire_owned().await.ok();
    let (is_post, is_http1) =
        (request.method() == Method::POST, request.version() <= Version::HTTP_11);
    let mut response = respond(shared, peer, is_post, request.into_body(), room).await;
    if is_http1 && activity.stopping.load(Relaxed) {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    Ok(response)
}
