//! The HTTP connections to one server.
//!
//! hyper-util's pool dials once for every waiting request, which buries a TLS server under a burst,
//! and does not say whether a failed request was sent.

use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use avro_ipc::Error;
use avro_ipc::proto::framing::foreign;
use avro_ipc::telemetry::OpenConnection;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::Instant;
use tokio_util::io::InspectReader;

use crate::http::body::Progress;
use crate::http::chunks::Chunks;
use crate::http::transfers::Transfers;
use crate::http::{CONNECTION_WINDOW, FRAME_SIZE, STREAM_WINDOW};
use crate::lock;
use crate::net::address::is_grpc;
use crate::net::dialer::Dialer;
use crate::net::monitor::Traffic;
use crate::net::socket::within;
use crate::net::stack::Stacked;

/// Below the 5 s after which Node closes an idle connection, and Java's 10 s. A request that
/// crosses the server's close may have run, and so cannot be sent again.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const DIALS_AT_ONCE: usize = 8;
/// Each call in flight has one, which by default could grow to 400 kB. It also bounds a response's head.
const HTTP1_BUFFER: usize = 64 * 1024;
/// The type of the frame with which every HTTP/2 server begins.
const SETTINGS: u8 = 4;

pub(super) type Outgoing = Request<Chunks>;

pub(super) enum Sender {
    Http1(Http1),
    Http2(Http2),
}

pub(super) struct Http1 {
    sender: http1::SendRequest<Chunks>,
    traffic: Arc<Traffic>,
    /// The time of the last response.
    used_at: Instant,
}

#[derive(Clone)]
pub(super) struct Http2 {
    sender: http2::SendRequest<Chunks>,
    traffic: Arc<Traffic>,
    /// The time of the last request.
    used_at: Instant,
    /// The socket's count of reads, and the time of the first request since it last changed.
    unanswered_since: (u64, Instant),
    pub(super) progress: Progress,
    pub(super) uploads: Transfers,
}

impl Http2 {
    /// Notes a request at `now`, and says whether the connection is fit to carry it.
    ///
    /// Calls that time out leave it open, so a silent one is replaced and left to its last calls.
    /// A keep-alive ping would wait behind a slow upload, and end a connection that works.
    fn takes_request(&mut self, now: Instant, stall_timeout: Duration) -> bool {
        let used_at = std::mem::replace(&mut self.used_at, now);
        if self.unanswered_since.0 != self.traffic.reads() {
            self.unanswered_since = (self.traffic.reads(), now);
        }
        now - self.unanswered_since.1 < stall_timeout
            && !self.sender.is_closed()
            && !self.traffic.has_closed_since(used_at, now)
    }
}

impl Sender {
    pub(super) async fn send(
        &mut self,
        request: Outgoing,
    ) -> Result<Response<Incoming>, TrySendError<Outgoing>> {
        match self {
            Self::Http1(connection) => {
                let response = connection.sender.try_send_request(request).await;
                connection.used_at = Instant::now();
                response
            }
            Self::Http2(connection) => connection.sender.try_send_request(request).await,
        }
    }
}

pub(super) struct Pool {
    pub(super) dialer: Dialer,
    state: Mutex<State>,
    dials: Arc<Semaphore>,
    freed: Notify,
}

#[derive(Default)]
struct State {
    /// The most recently given back last.
    idle: Vec<Http1>,
    /// An HTTP/2 connection, which all calls share.
    shared: Option<Http2>,
    /// Whether the last connection was one.
    was_http2: bool,
    last_failure: Option<(Error, Instant)>,
    has_reaper: bool,
}

impl Pool {
    pub(super) fn new(dialer: Dialer) -> Arc<Self> {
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
        state.shared.take_if(|shared| !shared.takes_request(now, self.dialer.limits.stall_timeout));
        let is_usable = |idle: &Http1| {
            now - idle.used_at < IDLE_TIMEOUT && !idle.traffic.has_closed_since(idle.used_at, now)
        };
        match &state.shared {
            Some(shared) => Some(Sender::Http2(shared.clone())),
            None => std::iter::from_fn(|| state.idle.pop()).find(is_usable).map(Sender::Http1),
        }
    }

    /// Closes the connections that no call is using.
    pub(super) fn clear(&self) {
        let mut state = lock(&self.state);
        (state.idle, state.shared) = (Vec::new(), None);
    }

    /// `None` means that a connection may have come free.
    async fn wait_or_dial(self: &Arc<Self>, asked_at: Instant) -> Result<Option<Sender>, Error> {
        // One HTTP/2 connection serves all the calls that wait, so they do not each dial.
        let places = if lock(&self.state).was_http2 { DIALS_AT_ONCE } else { 1 };
        let permit = tokio::select! {
            biased;
            () = self.freed.notified() => return Ok(None),
            permit = self.dials.clone().acquire_many_owned(places as u32) => permit,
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
        let (pool, (done, dialed)) = (self.clone(), oneshot::channel());
        tokio::spawn(async move {
            if let Err(Ok(unwanted)) = done.send(pool.dial().await) {
                pool.give_back(unwanted);
            }
            drop(permit);
        });
        dialed.await.ok().transpose()
    }

    async fn dial(&self) -> Result<Sender, Error> {
        let opened = match self.dialer.dial().await {
            Ok(dialed) => self.open(dialed).await.map_err(|error| self.dialer.unreachable(error)),
            Err(error) => Err(error),
        };
        opened.inspect_err(|error| {
            lock(&self.state).last_failure = Some((error.clone(), Instant::now()))
        })
    }

    async fn open(&self, Stacked { socket, traffic, is_http2, .. }: Stacked) -> io::Result<Sender> {
        // gRPC is HTTP/2 without being agreed on.
        let is_assumed = !is_http2 && is_grpc(self.dialer.address().scheme);
        let is_http2 = is_http2 || is_assumed;
        lock(&self.state).was_http2 = is_http2;
        if !is_http2 {
            let (sender, connection) = http1::Builder::new()
                .max_buf_size(HTTP1_BUFFER)
                .handshake(TokioIo::new(socket))
                .await
                .map_err(io::Error::other)?;
            self.drive(connection);
            return Ok(Sender::Http1(Http1 { sender, traffic, used_at: Instant::now() }));
        }
        let (report, greeting) = oneshot::channel();
        let mut report = is_assumed.then_some(report);
        let socket = InspectReader::new(socket, move |bytes: &[u8]| {
            if let Some(report) = report.take() {
                // Nobody listens once the dial has been given up.
                let _ = report.send(check_greeting(bytes));
            }
        });
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            // hyper would open 100 before it knows the server's limit, and have the excess refused.
            .initial_max_send_streams(1)
            .max_frame_size(FRAME_SIZE)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .handshake(TokioIo::new(socket))
            .await
            .map_err(io::Error::other)?;
        self.drive(connection);
        if is_assumed {
            // No call is risked on a peer that has not shown what it speaks.
            let greeted = async { greeting.await.unwrap_or_else(|_| Err(hung_up())) };
            let limit = self.dialer.limits.handshake_timeout;
            within(limit, "handshake_timeout", "the HTTP/2 handshake", greeted).await?;
        }
        let (progress, uploads) = Default::default();
        let shared = Http2 {
            sender,
            traffic,
            used_at: Instant::now(),
            unanswered_since: (0, Instant::now()),
            progress,
            uploads,
        };
        lock(&self.state).shared = Some(shared.clone());
        Ok(Sender::Http2(shared))
    }

    fn drive(&self, connection: impl Future + Send + 'static) {
        let open = OpenConnection::dialed(self.dialer.address());
        tokio::spawn(async move {
            // A failure is reported to the calls that it concerns.
            connection.await;
            drop(open);
        });
    }

    /// Gives no more requests to a connection that failed one.
    pub(super) fn discard(&self, sender: &Sender) {
        if let Sender::Http2(failed) = sender {
            lock(&self.state)
                .shared
                .take_if(|shared| Arc::ptr_eq(&shared.traffic, &failed.traffic));
        }
    }
}

/// Checks a server's first bytes, which may be too few to tell.
fn check_greeting(bytes: &[u8]) -> io::Result<()> {
    match bytes {
        [] => Err(hung_up()),
        [_, _, _, frame_type, ..] if *frame_type != SETTINGS => Err(foreign::error(bytes)),
        _ => Ok(()),
    }
}

fn hung_up() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the peer closed without speaking HTTP/2")
}

async fn close_idle(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(IDLE_TIMEOUT).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut state = lock(&pool.state);
        state.idle.retain(|idle| idle.used_at.elapsed() < IDLE_TIMEOUT);
        if state.idle.is_empty() {
            state.has_reaper = false;
            return;
        }
    }
}
