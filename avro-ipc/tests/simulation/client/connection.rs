//! One established connection, as its callers see it.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use avro_ipc::proto::client::{ClientConnection, Phase, Remote, Ticket};
use avro_ipc::{Error, Reply, Request};
use bytes::Bytes;
use tokio::sync::Notify;

use crate::{history, service};

pub(super) struct Connection {
    pub(super) id: usize,
    remote: Arc<Remote>,
    pub(super) core: RefCell<ClientConnection>,
    pub(super) driver: Cell<Option<Waker>>,
    /// Notified when the delivery of the one-way calls is known.
    pub(super) delivered: Notify,
}

impl Connection {
    pub(super) fn new(id: usize, remote: Arc<Remote>, core: ClientConnection) -> Rc<Self> {
        let (core, driver) = (RefCell::new(core), Cell::new(None));
        Rc::new(Self { id, remote, core, driver, delivered: Notify::new() })
    }

    pub(super) fn is_open(&self) -> bool {
        self.core.borrow().phase() == Phase::Open
    }

    /// Wakes the driver only when a real caller would, so that a lost wake-up shows as a hang.
    fn change<T>(&self, has_work: bool, change: impl FnOnce(&mut ClientConnection) -> T) -> T {
        let mut core = self.core.borrow_mut();
        let result = change(&mut core);
        if has_work || core.needs_driver() {
            self.driver.take().into_iter().for_each(Waker::wake);
        }
        result
    }

    pub(super) fn close(&self, is_watched: bool) {
        self.change(true, |core| core.close(is_watched));
    }

    pub(super) async fn delivery(&self) -> Result<(), Error> {
        loop {
            if let Some(delivery) = self.core.borrow().delivery() {
                return delivery;
            }
            self.delivered.notified().await;
        }
    }

    pub(super) async fn call(&self, request: &Request) -> Result<Reply, Error> {
        let mut call = InFlight { connection: self, ticket: None };
        let message = poll_fn(|cx| call.poll(cx, request)).await?;
        if request.message().is_one_way() {
            return Ok(self.remote.sent(request));
        }
        self.remote.read_reply(request, message).inspect_err(|error| {
            if !error.may_have_been_sent() {
                self.change(true, ClientConnection::retire);
            }
        })
    }
}

/// A call's place on the connection, given up when it is dropped.
struct InFlight<'a> {
    connection: &'a Connection,
    ticket: Option<Ticket>,
}

impl InFlight<'_> {
    fn poll(&mut self, cx: &Context<'_>, request: &Request) -> Poll<Result<Bytes, Error>> {
        let connection = self.connection;
        if let Some(ticket) = self.ticket {
            let result = ready!(connection.change(false, |core| core.poll(ticket, cx.waker())));
            self.ticket = None;
            return Poll::Ready(result);
        }
        self.ticket =
            Some(connection.change(true, |core| core.submit(request.clone(), cx.waker()))?);
        if !request.is_ping() {
            let id = service::id_of(request);
            history::call(id, |record| record.connection = Some(connection.id));
            history::connection(connection.id, |record| record.submitted.push(id));
        }
        Poll::Pending
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            let _ = self.connection.change(false, |core| core.abandon(ticket));
        }
    }
}
