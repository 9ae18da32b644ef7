//! Serving HTTP/1.1 or HTTP/2 on one accepted socket.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use avro_ipc::Peer;
use http::header::CONNECTION;
use http::{HeaderValue, Method, Request, Version};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio_util::sync::CancellationToken;

use super::service::respond;
use super::{CONNECTION_WINDOW, STREAM_WINDOW};
use crate::server::{GRACE, Shared};
use crate::socket::Socket;

#[derive(Default)]
struct Progress {
    has_had_request: AtomicBool,
    stopping: AtomicBool,
}

pub(crate) async fn serve(
    socket: Socket,
    peer: Peer,
    shared: Arc<Shared>,
    stop: &CancellationToken,
) -> io::Result<()> {
    let progress = Arc::new(Progress::default());
    let mut builder = auto::Builder::new(TokioExecutor::new());
    // Hyper's header timeout would also close idle connections, which fails Python's next call.
    builder.http1().header_read_timeout(None);
    builder
        .http2()
        .max_concurrent_streams(shared.handshake.limits().max_in_flight as u32)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW);
    let service = service_fn(|request: Request<Incoming>| {
        progress.has_had_request.store(true, Relaxed);
        let (progress, is_http1) = (progress.clone(), request.version() <= Version::HTTP_11);
        let response = respond(
            shared.clone(),
            peer.clone(),
            request.method() == Method::POST,
            request.into_body(),
        );
        async move {
            let mut response = response.await;
            if is_http1 && progress.stopping.load(Relaxed) {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            Ok::<_, Infallible>(response)
        }
    });
    let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));
    // Awaiting the connection itself trips rustc's proof that this future is `Send`.
    let mut ended = stop.run_until_cancelled(poll_fn(|cx| connection.as_mut().poll(cx))).await;
    if ended.is_none() {
        // Hyper closes an idle connection unread, so a request on its way gets time to arrive.
        progress.stopping.store(true, Relaxed);
        ended = tokio::time::timeout(GRACE, poll_fn(|cx| connection.as_mut().poll(cx))).await.ok();
    }
    // Hyper would wait for the first request of a peer that says nothing.
    if ended.is_none() && progress.has_had_request.load(Relaxed) {
        connection.as_mut().graceful_shutdown();
        ended = Some(poll_fn(|cx| connection.as_mut().poll(cx)).await);
    }
    match ended {
        Some(Err(error)) if error.downcast_ref().is_some_and(hyper::Error::is_parse) => {
            Err(io::Error::other(format!("the peer does not speak HTTP: {error}")))
        }
        _ => Ok(()),
    }
}
