//! The connection to one server over a stream transport, opened and replaced as calls need it.

use std::future::poll_fn;
use std::io;
use std::sync::{Arc, Mutex};

use avro_ipc::codec::Encoder;
use avro_ipc::schema::Protocol;
use avro_ipc::wire::{ClientHandshake, Remote};
use avro_ipc::{Error, ErrorKind};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use super::calls::NO_REPLY;
use super::connection::Connection;
use super::dialer::Dialer;
use super::driver::Driver;
use crate::framing::{Framing, Inbox, Outbox};
use crate::lock;
use crate::socket::{Socket, within};

type Opening = Shared<BoxFuture<'static, Result<Arc<Connection>, Error>>>;

pub(super) struct StreamLink {
    dialer: Arc<Dialer>,
    handshake: ClientHandshake,
    /// A handshake binds a connection to one client protocol, so there is one for each.
    connections: Mutex<Vec<([u8; 16], State)>>,
    /// Opened before any protocol was known.
    spare: Mutex<Option<Socket>>,
}

enum State {
    Opening(Opening),
    Open(Arc<Connection>),
}

impl StreamLink {
    pub(super) fn new(dialer: Arc<Dialer>, handshake: ClientHandshake) -> Arc<Self> {
        Arc::new(Self { dialer, handshake, connections: Mutex::default(), spare: Mutex::default() })
    }

    pub(super) fn keep_spare(&self, socket: Socket) {
        *lock(&self.spare) = Some(socket);
    }

    /// The open connection for `protocol`, or else the attempt to open one, which all callers
    /// share. The attempt is a task of its own, so no caller's deadline cuts it short for others.
    #[inline]
    pub(super) fn connection(
        self: &Arc<Self>,
        protocol: &Protocol,
    ) -> Result<Arc<Connection>, Opening> {
        let hash = protocol.md5();
        let mut connections = lock(&self.connections);
        match connections.iter().find(|(key, _)| *key == hash) {
            Some((_, State::Open(connection))) if !connection.is_retired() => {
                Ok(connection.clone())
            }
            Some((_, State::Opening(opening))) if opening.peek().is_none() => Err(opening.clone()),
            _ => {
                let opening = self.start_opening(protocol.clone());
                connections.retain(|(key, _)| *key != hash);
                connections.push((hash, State::Opening(opening.clone())));
                Err(opening)
            }
        }
    }

    #[cold]
    fn start_opening(self: &Arc<Self>, protocol: Protocol) -> Opening {
        let link = self.clone();
        let task = tokio::spawn(async move {
            let (hash, opened) = (protocol.md5(), link.open(&protocol).await);
            let mut connections = lock(&link.connections);
            connections.retain(|(key, _)| *key != hash);
            connections
                .extend(opened.iter().map(|connection| (hash, State::Open(connection.clone()))));
            opened
        });
        let stopped =
            |cause| Error::caused_by(ErrorKind::Connection, "cannot connect", cause).unsent();
        task.map(move |joined| joined.map_err(stopped)?).boxed().shared()
    }

    async fn open(&self, protocol: &Protocol) -> Result<Arc<Connection>, Error> {
        let spare = lock(&self.spare).take();
        if let Some(socket) = spare {
            match self.establish(socket, protocol).await {
                // The server may have closed it while it lay unused.
                Err(error) if was_closed(&error) => self.dialer.backoff.succeed(),
                settled => return settled,
            }
        }
        self.establish(self.dialer.dial().await?.socket, protocol).await
    }

    async fn establish(
        &self,
        mut socket: Socket,
        protocol: &Protocol,
    ) -> Result<Arc<Connection>, Error> {
        let Dialer { address, limits, backoff, .. } = &*self.dialer;
        let framing = Framing::of(address.wire);
        let mut inbox = Inbox::new(framing, limits, None);
        let handshake = self.shake_hands(&mut socket, &mut inbox, protocol);
        let remote =
            within(limits.handshake_timeout, "handshake_timeout", "the Avro handshake", handshake)
                .await
                .map_err(|error| self.dialer.unreachable(explain(error)))?
                .map_err(Error::unsent)
                .inspect_err(|_| backoff.fail())?;
        backoff.succeed();
        let connection = Connection::new(remote, framing, *limits);
        tokio::spawn(Driver::new(connection.clone(), socket, inbox).run(address.to_string()));
        Ok(connection)
    }

    /// A ping carries the handshake, not the first call. That costs a round trip, but a slow first
    /// call holds no other back, a large one is never sent twice, and a failure has run nothing.
    async fn shake_hands(
        &self,
        socket: &mut Socket,
        inbox: &mut Inbox,
        protocol: &Protocol,
    ) -> io::Result<Result<Remote, Error>> {
        let mut attempt = self.handshake.attempt(protocol);
        loop {
            let mut ping = Encoder::default();
            Framing::of(self.dialer.address.wire)
                .put(&mut ping, NO_REPLY, |out| attempt.write_ping(out));
            let answer = round_trip(socket, inbox, ping).await?;
            if let Some(settled) = answer.and_then(|answer| attempt.read(&answer)).transpose() {
                return Ok(settled.map(|(remote, _)| remote));
            }
        }
    }
}

impl Drop for StreamLink {
    fn drop(&mut self) {
        for (_, state) in lock(&self.connections).iter() {
            if let State::Open(connection) = state {
                connection.retire();
            }
        }
    }
}

async fn round_trip(
    socket: &mut Socket,
    inbox: &mut Inbox,
    message: Encoder,
) -> io::Result<Result<Bytes, Error>> {
    let mut outbox = Outbox::default();
    outbox.load(message);
    // If the server has closed, what it said first explains more than the failed write.
    let sent = poll_fn(|cx| outbox.poll_send(cx, socket)).await;
    loop {
        if let Some(frame) = inbox.next()? {
            return Ok(frame.refusal.map_or(Ok(frame.bytes), Err));
        }
        let read = poll_fn(|cx| {
            let read = inbox.poll_read(cx, socket);
            if read.is_pending() {
                inbox.watch(cx);
            }
            read
        });
        if read.await? == 0 {
            return Err(sent.err().unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into()));
        }
    }
}

fn was_closed(error: &Error) -> bool {
    let cause = error.cause().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::ConnectionAborted)
}

/// Java hangs up or stays silent on a framing that it does not expect, so say what to check.
fn explain(error: io::Error) -> io::Error {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
    const HINT: &str = "it may expect another transport, TLS or compression";
    match error.kind() {
        UnexpectedEof | ConnectionReset | BrokenPipe => io::Error::new(
            ConnectionAborted,
            format!("the server closed the connection during the handshake; {HINT}"),
        ),
        TimedOut => io::Error::new(TimedOut, format!("{error}; {HINT}")),

        _ => error,
    }
}
