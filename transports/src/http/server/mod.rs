//! Serving HTTP/1.1 or HTTP/2 on one accepted socket.

mod activity;
pub(crate) mod exchange;
mod headers;
mod service;
mod socket;

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use avro_ipc::Peer;
use avro_ipc::proto::memory::Usage;
use avro_ipc::proto::server::Lifetime;
use avro_ipc::proto::time::instant_after;
use avro_ipc::server::{Acceptor, StatelessConnection};
use http::header::CONNECTION;
use http::{HeaderValue, Method, Request, Response, Version};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use self::activity::Activity;
use self::exchange::{Exchanges, health_report};
pub use self::service::HttpService;
use self::socket::HyperSocket;
use super::chunks::Chunks;
use super::{CONNECTION_WINDOW, FRAME_SIZE, STREAM_WINDOW};
use crate::net::socket::Socket;
use crate::net::timer::Timer;

/// How often a stopping connection is looked at, and the least that it waits for a request on its way.
const GRACE: Duration = Duration::from_millis(100);
/// An HTTP/1 connection cannot be closed without a race, so one that is in use gets this long to
/// bring another request, whose response then says that it is the last.
const LAST_REQUEST: Duration = Duration::from_secs(1);

pub(crate) async fn serve(
    socket: Socket,
    is_grpc: bool,
    peer: Peer,
    calls: StatelessConnection,
    acceptor: &Acceptor,
    lifetime: Lifetime,
    stop: &CancellationToken,
) -> io::Result<()> {
    let limits = acceptor.limits();
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().header_read_timeout(None);
    builder
        .http2()
        .max_concurrent_streams(limits.max_in_flight as u32)
        // Past h2's default of 20, a burst of abandoned calls would end the connection for the others.
        .max_pending_accept_reset_streams(4 * limits.max_in_flight.max(5))
        .max_frame_size(FRAME_SIZE)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW);
    let activity = Activity::new(limits, lifetime);
    let socket =
        HyperSocket::new(socket, activity.clone(), calls.account().charge(Usage::Connections));
    let exchanges = Arc::new(Exchanges::new(calls, limits));
    let service = service_fn(|request: Request<Incoming>| {
        let is_probe = matches!(*request.method(), Method::GET | Method::HEAD);
        let report = is_probe.then(|| health_report(acceptor.health()));
        answer(request, is_grpc, report, peer.clone(), exchanges.clone(), activity.clone())
    });
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));
    let mut timer = Timer::default();
    let mut drive = |cx: &mut Context<'_>, close: bool| {
        if close {
            connection.as_mut().graceful_shutdown();
        }
        match connection.as_mut().poll(cx) {
            Poll::Pending => loop {
                let wanted = activity.state().check(Instant::now())?;
                if activity.state().take_retirement() {
                    connection.as_mut().graceful_shutdown();
                    cx.waker().wake_by_ref();
                }
                ready!(timer.poll(cx, wanted));
            },
            Poll::Ready(Err(error)) if error.downcast_ref().is_some_and(hyper::Error::is_parse) => {
                Poll::Ready(Err(io::Error::other(format!("the peer does not speak HTTP: {error}"))))
            }
            Poll::Ready(_) => Poll::Ready(Ok(())),
        }
    };
    if let Some(ended) = stop.run_until_cancelled(poll_fn(|cx| drive(cx, false))).await {
        return ended;
    }
    let (stopped_at, patience) = (Instant::now(), limits.drain_timeout - limits.drain_timeout / 10);
    activity.state().stopping_until = Some(instant_after(stopped_at, patience));
    let mut has_closed = false;
    loop {
        let mut close = {
            let (state, now) = (activity.state(), Instant::now());
            let has_waited = now >= stopped_at + GRACE;
            let is_idle = state.open_requests + state.unsent_replies == 0;
            let is_quiet = state.quiet_at().is_some_and(|at| at <= now);
            // Hyper would wait for the first request of a peer that says nothing, and for a frozen
            // HTTP/2 peer to acknowledge the end.
            if has_waited && (!state.has_had_requests || (state.is_http2 && is_idle && is_quiet)) {
                return Ok(());
            }
            let last_request_by =
                (state.heard_at + LAST_REQUEST).min(instant_after(stopped_at, patience / 2));
            !has_closed && (state.is_http2 || (has_waited && now >= last_request_by))
        };
        has_closed |= close;
        if let Ok(ended) = timeout(GRACE, poll_fn(|cx| drive(cx, std::mem::take(&mut close)))).await
        {
            return ended;
        }
    }
}

async fn answer(
    request: Request<Incoming>,
    #[cfg_attr(not(feature = "grpc"), expect(unused_variables))] is_grpc: bool,
    report: Option<Response<Chunks>>,
    peer: Peer,
    exchanges: Arc<Exchanges>,
    activity: Activity,
) -> Result<Response<Chunks>, Infallible> {
    let (is_http2, _open) = (request.version() == Version::HTTP_2, activity.open_request());
    let mut response = match report {
        Some(report) => report,
        #[cfg(feature = "grpc")]
        None if is_grpc => crate::grpc::server::respond(&exchanges, peer, request).await,
        None => exchanges.respond(peer, request).await,
    };
    if is_http2 {
        return Ok(response.map(|reply| reply.holding(activity.unsent_reply())));
    }
    if activity.state().wants_to_close() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    Ok(response)
}
