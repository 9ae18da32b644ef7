//! Serving HTTP/1.1 or HTTP/2 on one accepted socket.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use avro_ipc::{Limits, Peer};
use http::header::CONNECTION;
use http::{HeaderValue, Request, Response, Version};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::activity::Activity;
use super::chunks::Chunks;
use super::service::{Head, respond};
use super::{CONNECTION_WINDOW, FRAME_SIZE, STREAM_WINDOW};
use crate::server::{GRACE, Shared};
use crate::socket::Socket;
use crate::stall::Stall;

/// How long a stopping HTTP/2 connection with no call may stand quite still.
const HTTP2_FAREWELL: Duration = Duration::from_secs(1);

pub(crate) async fn serve(
    socket: Socket,
    peer: Peer,
    shared: Arc<Shared>,
    stop: &CancellationToken,
) -> io::Result<()> {
    let activity = Activity::new(shared.handshake.limits().max_in_flight);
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
    let Limits { max_in_flight, stall_timeout, .. } = *shared.handshake.limits();
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().header_read_timeout(None);
    builder
        .http2()
        .max_concurrent_streams(max_in_flight as u32)
        // Past h2's default of 20, a burst of abandoned calls would end the connection for the others.
        .max_pending_accept_reset_streams(4 * max_in_flight.max(5))
        .max_frame_size(FRAME_SIZE)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW);
    let service =
        service_fn(|request| answer(request, peer.clone(), shared.clone(), activity.clone()));
    let socket = TokioIo::new(activity.observe(socket));
    let mut connection = pin!(builder.serve_connection(socket, service));
    let mut stall = Stall::new(stall_timeout);
    let mut drive = |cx: &mut Context<'_>, close: bool| {
        if close {
            connection.as_mut().graceful_shutdown();
        }
        match connection.as_mut().poll(cx) {
            Poll::Pending => activity.poll_stalled(cx, &mut stall).map(Err),
            Poll::Ready(Err(error)) if error.downcast_ref().is_some_and(hyper::Error::is_parse) => {
                Poll::Ready(Err(io::Error::other(format!("the peer does not speak HTTP: {error}"))))
            }
            Poll::Ready(_) => Poll::Ready(Ok(())),
        }
    };
    if let Some(ended) = stop.run_until_cancelled(poll_fn(|cx| drive(cx, false))).await {
        return ended;
    }
    activity.stopping.store(true, Relaxed);
    // Hyper closes an idle connection unread, so a request on its way gets time to arrive.
    if let Ok(ended) = timeout(GRACE, poll_fn(|cx| drive(cx, false))).await {
        return ended;
    }
    // Hyper would wait for the first request of a peer that says nothing.
    if !activity.has_had_requests() {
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
            Err(_) if activity.is_http2() && was_idle && activity.is_idle() && polls <= 2 => {
                return Ok(());
            }
            Err(_) => {}
        }
    }
}

/// Not an `async fn`, whose future would have room for the whole request.
fn answer(
    request: Request<Incoming>,
    peer: Peer,
    shared: Arc<Shared>,
    activity: Arc<Activity>,
) -> impl Future<Output = Result<Response<Chunks>, Infallible>> {
    let is_http1 = request.version() <= Version::HTTP_11;
    let (head, body) = Head::split(request);
    async move {
        let room = activity.admit().await;
        let mut response = respond(shared, peer, head, body, room).await;
        if is_http1 && activity.stopping.load(Relaxed) {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response.map(|reply| activity.track(reply)))
    }
}
