//! One established connection, as its callers see it. The `Driver` task does its I/O.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use avro_ipc::client::CallsInProgress;
use avro_ipc::proto::client::{ClientConnection, Phase, Remote, Ticket};
use avro_ipc::proto::framing::Format;
use avro_ipc::proto::memory::Account;
use avro_ipc::proto::time::timed_out;
use avro_ipc::proto::yaq::Daemon;
use avro_ipc::{Error, ErrorKind, Limits, Reply, Request};
use bytes::Bytes;
use tokio::runtime::{self, Handle};
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::time::{Sleep, sleep_until, timeout};

use crate::lock;

pub(super) struct Connection {
    remote: Arc<Remote>,
    /// On `yaq://`, what puts calls into the protocol of `remote`.
    pub(super) daemon: OnceLock<Box<Daemon>>,
    /// One permit for each call in flight.
    room: Semaphore,
    /// A copy of whether the phase is open, which needs no lock.
    is_open: AtomicBool,
    /// The runtime of the driver, whose one timer serves all the calls that are polled there.
    runtime: runtime::Id,
    /// Replaced connections whose one-way calls go before this one's calls, and whether there are any.
    predecessors: (Mutex<Vec<Arc<Self>>>, AtomicBool),
    /// Notified when the delivery of the one-way calls is known, or they have been handed over.
    pub(super) delivered: Notify,
    state: Mutex<State>,
}

pub(super) struct State {
    pub(super) core: ClientConnection,
    driver: Option<Waker>,
}

impl Connection {
    pub(super) fn new(
        remote: Remote,
        format: Format,
        limits: Limits,
        account: &Arc<Account>,
    ) -> Arc<Self> {
        let remote = Arc::new(remote);
        let core = ClientConnection::new(remote.clone(), format, limits, account);
        Arc::new(Self {
            remote,
            daemon: OnceLock::new(),
            room: Semaphore::new(limits.max_in_flight),
            is_open: AtomicBool::new(true),
            runtime: Handle::current().id(),
            predecessors: Default::default(),
            delivered: Notify::new(),
            state: Mutex::new(State { core, driver: None }),
        })
    }

    #[inline]
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    /// Unlocks the state, and passes on what has changed in it.
    #[inline]
    pub(super) fn release(&self, mut state: MutexGuard<'_, State>, has_work: bool) {
        let needs_driver = has_work || state.core.needs_driver();
        let driver = state.driver.take_if(|_| needs_driver);
        self.unlock(state);
        driver.into_iter().for_each(Waker::wake);
    }

    /// Like [`release`](Self::release), for the driver, which is to be woken by the next change.
    #[inline]
    pub(super) fn park_driver(&self, mut state: MutexGuard<'_, State>, waker: &Waker) {
        state.driver = Some(waker.clone());
        self.unlock(state);
    }

    #[inline]
    fn unlock(&self, state: MutexGuard<'_, State>) {
        let has_closed = state.core.phase() != Phase::Open && self.is_open.swap(false, Relaxed);
        drop(state);
        if has_closed {
            self.room.close();
        }
    }

    /// See [`ClientConnection::close`].
    pub(super) fn close(&self, is_watched: bool) {
        let mut state = self.state();
        state.core.close(is_watched);
        self.release(state, true);
    }

    /// The outcome of the one-way calls, if the connection is over.
    pub(super) fn final_delivery(&self) -> Option<Result<(), Error>> {
        let state = self.state();
        state.core.delivery().filter(|_| state.core.phase() == Phase::Closed)
    }

    /// Waits until it is known whether the server has taken every one-way call.
    pub(super) async fn delivery(&self) -> Result<(), Error> {
        loop {
            let notified = pin!(self.delivered.notified());
            if let Some(delivery) = self.state().core.delivery() {
                return delivery;
            }
            notified.await;
        }
    }

    /// Has calls wait for the one-way calls that the server has yet to take from `earlier` connections.
    pub(super) fn follow(&self, earlier: &[Arc<Self>]) {
        let earlier = earlier.iter().filter(|it| it.state().core.is_handing_over());
        let mut predecessors = lock(&self.predecessors.0);
        predecessors.extend(earlier.cloned());
        self.predecessors.1.store(!predecessors.is_empty(), Relaxed);
    }

    /// To fail the call would be worse than to let it overtake, so it waits half its time at most.
    async fn wait_for_predecessors(&self, request: &Request) {
        let predecessors = lock(&self.predecessors.0).clone();
        let handed_over = async {
            for earlier in predecessors {
                loop {
                    let notified = earlier.delivered.notified();
                    if !earlier.state().core.is_handing_over() {
                        break;
                    }
                    notified.await;
                }
            }
        };
        let patience = request.context().remaining().unwrap_or(Duration::MAX) / 2;
        let _ = timeout(patience, handed_over).await;
        self.predecessors.1.store(false, Relaxed);
        lock(&self.predecessors.0).clear();
    }

    /// Whether the current task runs on the driver's runtime. Another may be running while that
    /// one stands still.
    #[inline]
    pub(super) fn is_on_own_runtime(&self) -> bool {
        Handle::try_current().ok().is_none_or(|current| current.id() == self.runtime)
    }

    /// Sends a call and waits for its reply, until its deadline.
    ///
    /// # Cancel safety
    /// Dropping the future abandons the call, and disturbs no other.
    pub(super) async fn call(
        &self,
        request: &Request,
        waiting: &CallsInProgress,
    ) -> Result<Reply, Error> {
        let _following;
        if self.predecessors.1.load(Relaxed) && !request.is_ping() {
            _following = waiting.enter(request);
            Box::pin(self.wait_for_predecessors(request)).await;
        }
        let _waiting;
        let _permit = match self.room.try_acquire() {
            Ok(permit) => permit,
            Err(_) => {
                _waiting = waiting.enter(request);
                Box::pin(self.wait_for_room(request)).await?
            }
        };
        let mut call = InFlight { connection: self, request, ticket: None, timer: None };
        let message = poll_fn(|cx| call.poll(cx)).await?;
        if request.message().is_one_way() {
            return Ok(self.remote.sent(request));
        }
        self.remote.read_reply(request, message).inspect_err(|error| {
            // Only a server that is shutting down says that it did not run a call.
            if !error.may_have_been_sent() {
                let mut state = self.state();
                state.core.retire();
                self.release(state, true);
            }
        })
    }

    async fn wait_for_room(&self, request: &Request) -> Result<SemaphorePermit<'_>, Error> {
        let error = match request.context().until_deadline(self.room.acquire()).await {
            Some(Ok(permit)) => return Ok(permit),
            Some(Err(_)) => {
                Error::new(ErrorKind::Connection, "the connection closed before the call was sent")
            }
            None => timed_out("room on the connection (Limits::max_in_flight)"),
        };
        Err(error.unsent())
    }
}

/// A call's place on the connection, given up when it is dropped.
struct InFlight<'a> {
    connection: &'a Connection,
    request: &'a Request,
    ticket: Option<Ticket>,
    /// Keeps the deadline when the call is polled on another runtime than the driver's.
    timer: Option<Pin<Box<Sleep>>>,
}

impl InFlight<'_> {
    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<Bytes, Error>> {
        let (connection, mut state) = (self.connection, self.connection.state());
        let is_new = self.ticket.is_none();
        let polled = match self.ticket {
            Some(ticket) => state.core.poll(ticket, cx.waker()),
            None => match state.core.submit(self.request.clone(), cx.waker()) {
                Ok(ticket) => {
                    self.ticket = Some(ticket);
                    Poll::Pending
                }
                Err(error) => Poll::Ready(Err(error)),
            },
        };
        connection.release(state, is_new);
        if polled.is_ready() {
            self.ticket = None;
            return polled;
        }
        // Whoever polls a call that has not ended may be a timeout of its own, so look at the clock.
        if is_new && connection.is_on_own_runtime() {
            Poll::Pending
        } else {
            self.poll_deadline(cx)
        }
    }

    #[cold]
    fn poll_deadline(&mut self, cx: &mut Context<'_>) -> Poll<Result<Bytes, Error>> {
        let Some(deadline) = self.request.context().deadline() else { return Poll::Pending };
        // The last timer may belong to a runtime that has stopped since.
        self.timer = None;
        let is_overdue = self.request.context().remaining().is_some_and(|left| left.is_zero())
            || (!self.connection.is_on_own_runtime()
                && self.timer.insert(Box::pin(sleep_until(deadline))).as_mut().poll(cx).is_ready());
        match self.ticket.take_if(|_| is_overdue) {
            Some(ticket) => Poll::Ready(self.abandon(ticket)),
            None => Poll::Pending,
        }
    }

    fn abandon(&self, ticket: Ticket) -> Result<Bytes, Error> {
        let mut state = self.connection.state();
        let result = state.core.abandon(ticket);
        self.connection.release(state, false);
        result
    }
}

impl Drop for InFlight<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            let _ = self.abandon(ticket);
        }
    }
}
