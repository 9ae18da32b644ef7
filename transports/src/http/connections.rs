//! The HTTP connections to one server.
//!
//! hyper-util's pool dials once for every waiting request, which buries a TLS server under a burst,
//! and does not say whether a failed request was sent.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use avro_ipc::Error;
use futures_util::{FutureExt, TryFutureExt};
use http::{HeaderMap, Request, StatusCode};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::Instant;

use super::chunks::Chunks;
use super::{CONNECTION_WINDOW, FRAME_SIZE, STREAM_WINDOW};
use crate::client::dialer::{Dialed, Dialer};
use crate::lock;

/// Below the 5 s after which Node closes an idle connection, and Java's 10 s. A request that
/// crosses the server's close may have run, and so cannot be sent again.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const DIALS_AT_ONCE: usize = 8;

pub(super) type Outgoing = Request<Chunks>;

pub(super) enum Sender {
    Http1(Box<Http1>),
    /// With the connection's number.
    Http2(http2::SendRequest<Chunks>, u64),
}

pub(super) struct Http1 {
    sender: http1::SendRequest<Chunks>,
    /// The time of the last response.
    used_at: Instant,
    /// That response's map, emptied. hyper reads into the request's, so two serve all calls.
    pub(super) spare_headers: HeaderMap,
}

impl Sender {
    /// Not an `async fn`, whose future would have room for `request` as well.
    pub(super) fn send(
        &mut self,
        request: Outgoing,
    ) -> impl Future<Output = Result<(StatusCode, Incoming), TrySendError<Outgoing>>> {
        let response = match self {
            Self::Http1(connection) => connection.sender.try_send_request(request).left_future(),
            Self::Http2(sender, _) => sender.try_send_request(request).right_future(),
        };
        response.map_ok(move |response| {
            let (mut head, body) = response.into_parts();
            if let Self::Http1(connection) = self {
                head.headers.clear();
                (connection.used_at, connection.spare_headers) = (Instant::now(), head.headers);
            }
            (head.status, body)
        })
    }
}

pub(super) struct Connections {
    dialer: Arc<Dialer>,
    state: Mutex<State>,
    dials: Arc<Semaphore>,
    freed: Notify,
}

#[derive(Default)]
struct State {
    /// The most recently given back last.
    #[expect(clippy::vec_box, reason = "they move in and out for every call")]
    idle: Vec<Box<Http1>>,
    /// An HTTP/2 connection, which all calls share.
    shared: Option<http2::SendRequest<Chunks>>,
    shared_number: u64,
    last_failure: Option<(Error, Instant)>,
    has_reaper: bool,
}

impl Connections {
    pub(super) fn new(dialer: Arc<Dialer>) -> Arc<Self> {
        Arc::new(Self {
            dialer,
            state: Mutex::default(),
            dials: Arc::new(Semaphore::new(DIALS_AT_ONCE)),
            freed: Notify::new(),
        })
    }

    /// A connection that is ready for a request: one that comes free, or else a new one.
    pub(super) async fn take(self: &Arc<Self>) -> Result<Sender, Error> {
        let asked_at = Instant::now();
        loop {
            let mut sender = match self.take_idle(asked_at) {
                Some(sender) => sender,
                None => match Box::pin(self.wait_or_dial(asked_at)).await? {
                    Some(dialed) => return Ok(dialed),
                    None => continue,
                },
            };
            match &mut sender {
                Sender::Http1(idle) => {
                    if idle.sender.ready().await.is_ok() {
                        return Ok(sender);
                    }
                }
                Sender::Http2(..) => return Ok(sender),
            }
        }
    }

    /// Takes back a connection that was not used, or whose response has been read to its end.
    pub(super) fn give_back(self: &Arc<Self>, sender: Sender) {
        let Sender::Http1(connection) = sender else { return };
        let mut state = lock(&self.state);
        state.idle.push(connection);
        if !std::mem::replace(&mut state.has_reaper, true) {
            tokio::spawn(close_idle(Arc::downgrade(self)));
        }
        drop(state);
        self.freed.notify_one();
    }

    fn take_idle(&self, now: Instant) -> Option<Sender> {
        let mut state = lock(&self.state);
        state.shared.take_if(|sender| sender.is_closed());
        match &state.shared {
            Some(sender) => Some(Sender::Http2(sender.clone(), state.shared_number)),
            None => std::iter::from_fn(|| state.idle.pop())
                .find(|idle| now - idle.used_at < IDLE_TIMEOUT)
                .map(Sender::Http1),
        }
    }

    /// `None` means that a connection may have come free.
    async fn wait_or_dial(self: &Arc<Self>, asked_at: Instant) -> Result<Option<Sender>, Error> {
        let permit = tokio::select! {
            biased;
            () = self.freed.notified() => return Ok(None),
            permit = self.dials.clone().acquire_owned() => permit,
        };
        {
            let state = lock(&self.state);
            if state.shared.is_some() {
                return Ok(None);
            }
            // Those who waited behind a failed dial share its result.
            if let Some((error, _)) = state.last_failure.as_ref().filter(|(_, at)| *at > asked_at) {
                return Err(error.clone());
            }
        }
        // The dial is a task of its own, so that one caller's deadline does not waste it.
        let (connections, (done, dialed)) = (self.clone(), oneshot::channel());
        tokio::spawn(async move {
            if let Err(Ok(unwanted)) = done.send(connections.dial().await) {
                connections.give_back(unwanted);
            }
            drop(permit);
        });
        dialed.await.ok().transpose()
    }

    async fn dial(&self) -> Result<Sender, Error> {
        let opened = match self.dialer.dial().await {
            Ok(dialed) => self
                .open(dialed)
                .await
                .map_err(|error| self.dialer.unreachable(std::io::Error::other(error))),
            Err(error) => Err(error),
        };
        opened.inspect_err(|error| {
            lock(&self.state).last_failure = Some((error.clone(), Instant::now()))
        })
    }

    async fn open(&self, Dialed { socket, http2 }: Dialed) -> hyper::Result<Sender> {
        let socket = TokioIo::new(socket);
        if !http2 {
            let (sender, connection) = http1::handshake(socket).await?;
            tokio::spawn(connection);
            let (used_at, spare_headers) = (Instant::now(), HeaderMap::new());
            return Ok(Sender::Http1(Box::new(Http1 { sender, used_at, spare_headers })));
        }
        // Calls that time out leave an HTTP/2 connection open, so only pings find a dead one.
        let patience = self.dialer.limits.stall_timeout.min(Duration::from_secs(3600)) / 2;
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(patience)
            .keep_alive_timeout(patience)
            .keep_alive_while_idle(true)
            // hyper would open 100 before it knows the server's limit, and have the excess refused.
            .initial_max_send_streams(1)
            .max_frame_size(FRAME_SIZE)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .handshake(socket)
            .await?;
        tokio::spawn(connection);
        let mut state = lock(&self.state);
        state.shared = Some(sender.clone());
        state.shared_number += 1;
        Ok(Sender::Http2(sender, state.shared_number))
    }

    /// Gives no more requests to a connection that failed one.
    pub(super) fn discard(&self, sender: &Sender) {
        let mut state = lock(&self.state);
        if matches!(sender, Sender::Http2(_, number) if *number == state.shared_number) {
            state.shared = None;
        }
    }
}

async fn close_idle(connections: Weak<Connections>) {
    loop {
        tokio::time::sleep(IDLE_TIMEOUT).await;
        let Some(connections) = connections.upgrade() else { return };
        let mut state = lock(&connections.state);
        state.idle.retain(|idle| idle.used_at.elapsed() < IDLE_TIMEOUT);
        if state.idle.is_empty() {
            state.has_reaper = false;
            return;
        }
    }
}
