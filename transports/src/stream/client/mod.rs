//! The connection to one server over a stream transport, opened and replaced as calls need it.

mod connection;
mod driver;
mod single_use;

use std::future::poll_fn;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use avro_ipc::client::CallsInProgress;
use avro_ipc::client::{CloseFuture, closed};
use avro_ipc::codec::Encoder;
use avro_ipc::proto::client::Remote;
use avro_ipc::proto::framing::{Deframer, Format, Frame, Outbox, READ_SIZE};
use avro_ipc::proto::handshake::ClientHandshake;
use avro_ipc::proto::memory::MemoryBudget;
use avro_ipc::proto::time::{Recheck, timed_out};
use avro_ipc::proto::yaq::{Daemon, Translator};
use avro_ipc::schema::Protocol;
use avro_ipc::{Error, ErrorKind, Reply, ReplyFuture, Request, Status, Transceiver};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::runtime::{self, Handle};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use self::connection::Connection;
use self::driver::Driver;
use super::io::{poll_read, poll_send};
use super::yaq;
use crate::lock;
use crate::net::address::Wire;
use crate::net::dialer::Dialer;
use crate::net::socket::{Socket, within};
use crate::net::stack::{Stack, Stacked};

/// How long a protocol that a server has no service for is not offered to it again.
const UNSERVED_FOR: Duration = Duration::from_secs(1);

type Opening = Shared<BoxFuture<'static, Result<Arc<Connection>, Error>>>;

/// Ruby's server hangs up on the ping that carries a handshake.
const RUBY_HINT: &str = ", or be Ruby's, which needs ?peer=ruby in the URL";

pub(crate) struct StreamTransceiver {
    dialer: Dialer,
    handshake: ClientHandshake,
    budget: Arc<MemoryBudget>,
    /// The calls that had to wait for a connection, or for room on one.
    waiting: CallsInProgress,
    /// One permit for each call in flight, where each has a connection of its own.
    single_use_sockets: Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// A handshake binds a connection to one client protocol, so there is one for each.
    current: Vec<([u8; 16], Current)>,
    /// Those connections, and the replaced ones that have not yet ended.
    all: Vec<Arc<Connection>>,
    /// Why the one-way calls of a connection that has ended may be lost.
    loss: Option<Error>,
    /// The protocols that the server has lately had no service for, and until when that is believed.
    unserved: Vec<([u8; 16], Error, Instant)>,
    /// Opened before any protocol was known, on this runtime.
    spare: Option<(Stacked, runtime::Id)>,
    is_closed: bool,
}

enum Current {
    Opening(Opening),
    Open(Arc<Connection>),
}

impl StreamTransceiver {
    pub(crate) fn new(
        dialer: Dialer,
        handshake: ClientHandshake,
        budget: Arc<MemoryBudget>,
    ) -> Arc<Self> {
        Arc::new(Self {
            single_use_sockets: Semaphore::new(dialer.limits.max_in_flight),
            dialer,
            handshake,
            budget,
            waiting: CallsInProgress::default(),
            state: Mutex::default(),
        })
    }

    /// Shows that the server can be reached, and keeps the socket for the first call.
    pub(crate) async fn connect(&self) -> Result<(), Error> {
        if self.handshake.dialect().has_one_message_per_connection() {
            return self.ping_alone().await;
        }
        let dialed = self.dialer.dial().await?;
        lock(&self.state).spare = Some((dialed, Handle::current().id()));
        Ok(())
    }

    async fn call(self: Arc<Self>, request: Request) -> Result<Reply, Error> {
        let _waiting;
        let connection = match self.connection(request.protocol())? {
            Current::Open(connection) => connection,
            Current::Opening(opening) => {
                _waiting = self.waiting.enter(&request);
                let late =
                    || timed_out(&format!("a connection to {}", self.dialer.address())).unsent();
                Box::pin(request.context().until_deadline(opening)).await.ok_or_else(late)??
            }
        };
        if let Some(daemon) = connection.daemon.get() {
            let translated = daemon.translate(&request)?;
            let reply = Box::pin(connection.call(&translated, &self.waiting)).await?;
            return daemon.restore(&request, reply);
        }
        connection.call(&request, &self.waiting).await
    }

    /// The open connection for `protocol`, or else the attempt to open one, which all callers
    /// share. The attempt is a task of its own, so no caller's deadline cuts it short for others.
    #[inline]
    fn connection(self: &Arc<Self>, protocol: &Protocol) -> Result<Current, Error> {
        let (hash, mut state) = (protocol.md5(), lock(&self.state));
        Ok(match state.current.iter().find(|(key, _)| *key == hash) {
            _ if state.is_closed => return Err(closed()),
            Some((_, Current::Open(connection))) if connection.is_open() => {
                Current::Open(connection.clone())
            }
            Some((_, Current::Opening(opening))) if opening.peek().is_none() => {
                Current::Opening(opening.clone())
            }
            _ => {
                state.unserved.retain(|(.., until)| *until > Instant::now());
                if let Some((_, error, _)) = state.unserved.iter().find(|(key, ..)| *key == hash) {
                    return Err(error.clone());
                }
                let opening = self.start_opening(protocol.clone());
                state.current.retain(|(key, _)| *key != hash);
                state.current.push((hash, Current::Opening(opening.clone())));
                Current::Opening(opening)
            }
        })
    }

    #[cold]
    fn start_opening(self: &Arc<Self>, protocol: Protocol) -> Opening {
        let this = self.clone();
        let task = tokio::spawn(async move {
            let (hash, opened) = (protocol.md5(), this.open(&protocol).await);
            let mut state = lock(&this.state);
            state.current.retain(|(key, _)| *key != hash);
            state.forget_ended();
            if let Some(error) = opened.as_ref().err().filter(|error| is_unserved(error)) {
                state.unserved.push((hash, error.clone(), Instant::now() + UNSERVED_FOR));
            }
            if let Ok(connection) = &opened {
                connection.follow(&state.all);
                state.current.push((hash, Current::Open(connection.clone())));
                state.all.push(connection.clone());
            }
            opened
        });
        let stopped =
            |cause| Error::caused_by(ErrorKind::Connection, "cannot connect", cause).unsent();
        task.map(move |joined| joined.map_err(stopped)?).boxed().shared()
    }

    async fn open(&self, protocol: &Protocol) -> Result<Arc<Connection>, Error> {
        // A socket only works while the runtime that opened it runs.
        let spare = lock(&self.state).spare.take().filter(|(_, id)| *id == Handle::current().id());
        if let Some((dialed, _)) = spare {
            match self.establish(dialed, protocol).await {
                // The server may have closed it while it lay unused.
                Err(error) if was_closed(&error) => self.dialer.backoff.succeed(),
                settled => return settled,
            }
        }
        self.establish(self.dialer.dial().await?, protocol).await
    }

    async fn establish(
        &self,
        mut dialed: Stacked,
        protocol: &Protocol,
    ) -> Result<Arc<Connection>, Error> {
        let Dialer { stack: Stack { address, .. }, limits, backoff, .. } = &self.dialer;
        let (format, account) = (address.wire.format(), self.budget.account());
        if address.wire == Wire::Yaq {
            dialed.socket = yaq::translate(dialed.socket, Translator::client(limits, &account));
        }
        let mut deframer =
            Deframer::new(format.framing, limits, account.clone()).checking_protocol();
        let mut frames = Vec::new();
        let handshake = self.shake_hands(&mut dialed.socket, &mut deframer, &mut frames, protocol);
        let hint = if format == Format::SOCKET { RUBY_HINT } else { "" };
        let (remote, format) =
            within(limits.handshake_timeout, "handshake_timeout", "the Avro handshake", handshake)
                .await
                .map_err(|error| self.dialer.unreachable(explain(error, hint)))?
                .map_err(|error| if is_unserved(&error) { error } else { error.unreachable() })
                .inspect_err(|error| {
                    if error.is_unreachable() {
                        backoff.fail()
                    }
                })?;
        backoff.succeed();
        let connection = if address.wire == Wire::Yaq {
            let daemon = Daemon::new(remote, limits, &account).map_err(Error::unreachable)?;
            let limits = Daemon::connection_limits(limits);
            let connection = Connection::new(daemon.remote(), format, limits, &account);
            connection.daemon.get_or_init(|| Box::new(daemon));
            connection
        } else {
            Connection::new(remote, format, *limits, &account)
        };
        // A server that is stopping sends its go-away right behind the answer.
        frames.into_iter().for_each(|frame| connection.state().core.on_frame(frame));
        let driver = Driver::new(connection.clone(), dialed, deframer, limits);
        tokio::spawn(driver.run(address.to_string()));
        Ok(connection)
    }

    /// A ping carries the handshake, not the first call. That costs a round trip, but a slow first
    /// call holds no other back, a large one is never sent twice, and a failure has run nothing.
    async fn shake_hands(
        &self,
        socket: &mut Socket,
        deframer: &mut Deframer,
        frames: &mut Vec<Frame>,
        protocol: &Protocol,
    ) -> io::Result<Result<(Remote, Format), Error>> {
        let (mut attempt, mut answers) = (self.handshake.attempt(protocol), 0);
        let format = self.dialer.address().wire.format();
        loop {
            let mut ping = Encoder::default();
            format.framing.frame(&mut ping, 0, |out| attempt.write_ping(out));
            let Frame { serial, bytes, refusal } =
                round_trip(socket, deframer, frames, ping.into(), |_| READ_SIZE).await?;
            answers += 1;
            let mut read = refusal.map_or_else(|| attempt.read(&bytes), Err);
            if format == Format::SOCKET {
                read = attempt.check_dialect().and(read);
            }
            if let Some(settled) = read.transpose() {
                let format = self.handshake.dialect().settle(format, answers, serial);
                return Ok(settled.map(|(remote, _)| (remote, format)));
            }
        }
    }
}

impl State {
    fn forget_ended(&mut self) {
        self.all.retain(|connection| {
            let delivery = connection.final_delivery();
            self.loss = self.loss.take().or(delivery.clone().and_then(Result::err));
            delivery.is_none()
        });
    }
}

impl Transceiver for StreamTransceiver {
    fn transceive(self: Arc<Self>, request: Request) -> ReplyFuture {
        if self.handshake.dialect().has_one_message_per_connection() {
            return Box::pin(async move { self.call_alone(request).await });
        }
        Box::pin(self.call(request))
    }

    fn close(self: Arc<Self>) -> CloseFuture {
        lock(&self.state).is_closed = true;
        Box::pin(async move {
            self.waiting.end().await;
            let (connections, loss, limits) = {
                let mut state = lock(&self.state);
                state.spare = None;
                (state.all.clone(), state.loss.clone(), self.dialer.limits)
            };
            connections.iter().for_each(|connection| connection.close(true));
            let mut outcome = loss.map_or(Ok(()), Err);
            for connection in connections {
                // The driver gives up on a silent server, but only if its runtime is running.
                let patience = limits.call_timeout.saturating_add(limits.stall_timeout);
                let delivery = match connection.is_on_own_runtime() {
                    true => connection.delivery().await,
                    false => {
                        tokio::time::timeout(patience, connection.delivery()).await.unwrap_or_else(
                            |_| Err(timed_out("the runtime that opened the connection")),
                        )
                    }
                };
                outcome = outcome.and(delivery);
            }
            outcome
        })
    }
}

impl Drop for StreamTransceiver {
    fn drop(&mut self) {
        lock(&self.state).all.iter().for_each(|connection| connection.close(false));
    }
}

/// Gives the answer to `message`, and leaves any frames that came with it in `frames`. It waits
/// while `read_size` gives zero.
async fn round_trip(
    socket: &mut Socket,
    deframer: &mut Deframer,
    frames: &mut Vec<Frame>,
    mut message: Outbox,
    read_size: fn(&mut Deframer) -> usize,
) -> io::Result<Frame> {
    // If the server has closed, what it said first explains more than the failed write.
    let sent = poll_fn(|cx| poll_send(cx, socket, &mut message)).await;
    let mut recheck = Recheck::default();
    while frames.is_empty() {
        let size = read_size(deframer);
        if size == 0 {
            tokio::time::sleep(recheck.next_pause()).await;
            continue;
        }
        let Some(bytes) = poll_fn(|cx| poll_read(cx, socket, deframer, size)).await? else {
            return Err(sent.err().unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into()));
        };
        let fed = deframer.feed(&bytes, |frame| frames.push(frame));
        fed.or_else(|error| if frames.is_empty() { Err(error) } else { Ok(()) })?;
    }
    Ok(frames.remove(0))
}

/// Whether the server is there, and only lacks the service. Its other services are not affected.
fn is_unserved(error: &Error) -> bool {
    error.status() == Status::Unimplemented
}

fn was_closed(error: &Error) -> bool {
    let cause = error.cause().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::ConnectionAborted)
}

/// Java hangs up or stays silent on a framing that it does not expect, so say what to check.
fn explain(error: io::Error, if_closed: &str) -> io::Error {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
    const HINT: &str = "it may expect another transport, TLS or compression";
    match error.kind() {
        UnexpectedEof | ConnectionReset | BrokenPipe => io::Error::new(
            ConnectionAborted,
            format!("the server closed the connection during the handshake; {HINT}{if_closed}"),
        ),
        TimedOut => io::Error::new(
            TimedOut,
            format!("{error}; {HINT}; a yaq daemon is silent unless it is called as yaq://"),
        ),
        _ => error,
    }
}
