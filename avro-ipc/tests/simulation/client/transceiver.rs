//! The connection to one server, opened and replaced as calls need it.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;

use avro_ipc::codec::Encoder;
use avro_ipc::proto::client::{ClientConnection, Remote};
use avro_ipc::proto::framing::{Deframer, Format, Frame, Outbox, READ_SIZE};
use avro_ipc::proto::handshake::ClientHandshake;
use avro_ipc::proto::memory::MemoryBudget;
use avro_ipc::proto::time::timed_out;
use avro_ipc::{Error, ErrorKind, Limits, Metadata, Reply, Request};
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared};
use tokio::sync::{RwLock, oneshot};

use super::connection::Connection;
use super::driver::Driver;
use super::wiretap::Wiretap;
use crate::executor::{now, spawn, until};
use crate::network::{Path, dial};
use crate::scenario::Scenario;
use crate::server::Server;
use crate::tcp::Socket;

/// An attempt to open a connection, which gives `None` if it fails.
type Opening = Shared<LocalBoxFuture<'static, Option<Rc<Connection>>>>;

pub(super) struct Transceiver {
    format: Format,
    limits: Limits,
    path: Path,
    server: Rc<Server>,
    handshake: ClientHandshake,
    budget: Arc<MemoryBudget>,
    current: RefCell<Option<Opening>>,
    all: RefCell<Vec<Rc<Connection>>>,
    /// The calls that had to wait for a connection hold it for reading.
    waiting: RwLock<()>,
    is_closed: Cell<bool>,
}

impl Transceiver {
    pub(super) fn new(
        scenario: &Scenario,
        path: Path,
        server: Rc<Server>,
        budget: Arc<MemoryBudget>,
    ) -> Rc<Self> {
        let limits = scenario.client_limits;
        Rc::new(Self {
            format: scenario.format,
            limits,
            path,
            server,
            handshake: ClientHandshake::new(limits, Metadata::new(), &budget),
            budget,
            current: RefCell::default(),
            all: RefCell::default(),
            waiting: RwLock::default(),
            is_closed: Cell::new(false),
        })
    }

    pub(super) async fn call(self: &Rc<Self>, request: &Request) -> Result<Reply, Error> {
        if self.is_closed.get() {
            return Err(avro_ipc::client::closed());
        }
        let (opening, deadline) = (self.connection(), request.context().deadline().unwrap());
        let _waiting = opening.peek().is_none().then(|| self.waiting.try_read().unwrap());
        let connection = until(deadline, opening)
            .await
            .ok_or_else(|| timed_out("a connection").unsent())?
            .ok_or_else(|| Error::new(ErrorKind::Connection, "cannot connect").unreachable())?;
        connection.call(request).await
    }

    pub(super) async fn close(&self) -> Result<(), Error> {
        self.is_closed.set(true);
        drop(self.waiting.write().await);
        let connections = self.all.borrow().clone();
        connections.iter().for_each(|connection| connection.close(true));
        let mut outcome = Ok(());
        for connection in connections {
            outcome = outcome.and(connection.delivery().await);
        }
        outcome
    }

    fn connection(self: &Rc<Self>) -> Opening {
        let mut current = self.current.borrow_mut();
        let is_open =
            |opened: &Option<Rc<Connection>>| opened.as_ref().is_some_and(|c| c.is_open());
        current.take_if(|opening| opening.peek().is_some_and(|opened| !is_open(opened)));
        let start = || {
            let (this, (sender, receiver)) = (self.clone(), oneshot::channel());
            spawn("dialler", async move { drop(sender.send(this.open().await)) });
            receiver.map(Result::unwrap).boxed_local().shared()
        };
        current.get_or_insert_with(start).clone()
    }

    async fn open(&self) -> Option<Rc<Connection>> {
        let (id, mut socket) = dial(self.path, &self.server).await?;
        let (Self { format, limits, .. }, account) = (self, self.budget.account());
        let mut deframer = Deframer::new(format.framing, limits, account.clone());
        let mut frames = Vec::new();
        let handshake = self.shake_hands(&mut socket, &mut deframer, &mut frames);
        let remote = Arc::new(until(now() + limits.handshake_timeout, handshake).await??);
        let mut core = ClientConnection::new(remote.clone(), *format, *limits, &account);
        frames.into_iter().for_each(|frame| core.on_frame(frame));
        let connection = Connection::new(id, remote, core);
        let wiretap = Wiretap::new(format.framing);
        let driver = Driver::new(connection.clone(), socket, deframer, wiretap, limits);
        spawn("client connection", driver.run());
        self.all.borrow_mut().push(connection.clone());
        Some(connection)
    }

    /// Leaves the frames that came behind the server's answer in `frames`.
    async fn shake_hands(
        &self,
        socket: &mut Socket,
        deframer: &mut Deframer,
        frames: &mut Vec<Frame>,
    ) -> Option<Remote> {
        let mut attempt = self.handshake.attempt(self.server.responder.protocol());
        loop {
            let mut ping = Encoder::default();
            self.format.framing.frame(&mut ping, 0, |out| attempt.write_ping(out));
            let mut ping = Outbox::from(ping);
            poll_fn(|cx| socket.poll_send(cx, &mut ping, |_| {})).await.ok()?;
            while frames.is_empty() {
                let bytes = poll_fn(|cx| socket.poll_read(cx, READ_SIZE)).await.ok()??;
                deframer.feed(&bytes, |frame| frames.push(frame)).unwrap();
            }
            if let Some((remote, _)) = attempt.read(&frames.remove(0).bytes).unwrap() {
                return Some(remote);
            }
        }
    }
}

impl Drop for Transceiver {
    fn drop(&mut self) {
        self.all.get_mut().iter().for_each(|connection| connection.close(false));
    }
}
