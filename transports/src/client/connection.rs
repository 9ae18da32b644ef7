//! One established connection, as its callers see it. The `Driver` task does its I/O.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker, ready};

use avro_ipc::wire::{Deadline, LastHead, Remote, start_clock, timed_out};
use avro_ipc::{Error, ErrorKind, Limits, Reply, Request};
use bytes::Bytes;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::calls::Calls;
use super::slots::Ticket;
use crate::framing::Framing;
use crate::lock;

pub(super) struct Connection {
    remote: Remote,
    limits: Limits,
    /// One permit for each call in flight.
    pub(super) room: Semaphore,
    /// Set once the connection takes no new calls. It closes when the last caller leaves.
    retired: AtomicBool,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub(super) calls: Calls,
    last_head: LastHead,
    pub(super) driver: Option<Waker>,
    /// The permits of abandoned calls whose bytes still wait in the batch. Giving them back early
    /// would let a server that does not read grow the batch without bound.
    pub(super) withheld: usize,
    /// Since when two-way calls have been sent with nothing heard back.
    pub(super) unanswered_since: Option<Instant>,
    /// Since when the socket has not taken the batch that is being written.
    pub(super) blocked_since: Option<Instant>,
}

impl Connection {
    pub(super) fn new(remote: Remote, framing: Framing, limits: Limits) -> Arc<Self> {
        let state = State {
            calls: Calls::new(framing),
            last_head: LastHead::default(),
            driver: None,
            withheld: 0,
            unanswered_since: None,
            blocked_since: None,
        };
        Arc::new(Self {
            remote,
            limits,
            room: Semaphore::new(limits.max_in_flight),
            retired: AtomicBool::new(false),
            state: Mutex::new(state),
        })
    }

    #[inline]
    pub(super) fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Relaxed)
    }

    /// Takes no more calls, and lets those in flight finish.
    pub(super) fn retire(&self) {
        let driver = {
            let mut state = lock(&self.state);
            self.retired.store(true, Ordering::Relaxed);
            state.driver.take()
        };
        self.room.close();
        driver.into_iter().for_each(Waker::wake);
    }

    /// Callers are giving up. If the server has long been silent too, the path may be dead, so
    /// later calls take another.
    fn retire_if_silent(&self) {
        let state = lock(&self.state);
        let since = state.unanswered_since.into_iter().chain(state.blocked_since).min();
        drop(state);
        if since.is_some_and(|since| since.elapsed() >= self.limits.stall_timeout) {
            self.retire();
        }
    }

    /// Sends a call and waits for its reply, until its deadline.
    ///
    /// # Cancel safety
    /// Dropping the future abandons the call, and disturbs no other.
    pub(super) async fn call(&self, request: &mut Request) -> Result<Reply, Error> {
        let permit = match self.room.try_acquire() {
            Ok(permit) => permit,
            Err(_) => Box::pin(self.wait_for_room(start_clock(request))).await?,
        };
        let mut call = InFlight { connection: self, ticket: None, permit: Some(permit) };
        let message = poll_fn(|cx| call.poll(request, cx.waker())).await?;
        if request.message().is_one_way() {
            return Ok(self.remote.sent(request));
        }
        self.remote.read_reply(request, message).inspect_err(|error| {
            // Only a server that is shutting down says that it did not run a call.
            if !error.may_have_been_sent() {
                self.retire();
            }
        })
    }

    async fn wait_for_room(&self, deadline: Instant) -> Result<SemaphorePermit<'_>, Error> {
        if lock(&self.state).withheld > 0 {
            self.retire_if_silent();
        }
        match timeout_at(deadline, self.room.acquire()).await {
            Ok(permit) => permit.map_err(|_| closing()),
            Err(_) => Err(timed_out("room on the connection (Limits::max_in_flight)").unsent()),
        }
    }

    #[inline]
    fn submit(&self, request: &Request, waker: &Waker) -> Result<Ticket, Error> {
        let deadline = Deadline::of(request);
        let left = deadline.left();

        let one_way = request.message().is_one_way();
        let mut state = lock(&self.state);
        if self.is_retired() || state.calls.is_out_of_serials() {
            drop(state);
            self.retire();
            return Err(closing());
        }
        let State { calls, last_head, .. } = &mut *state;
        let write =
            |out: &mut _| self.remote.write_request(request, out, left, last_head, &self.limits);
        let ticket = calls.submit(one_way, deadline, waker, write)?;

        let driver = state.driver.take();
        drop(state);
        driver.into_iter().for_each(Waker::wake);
        Ok(ticket)
    }
}

fn closing() -> Error {
    Error::new(ErrorKind::Connection, "the connection closed before the call was sent").unsent()
}

/// A call's place on the connection, given up when it is dropped.
struct InFlight<'a> {
    connection: &'a Connection,
    ticket: Option<Ticket>,
    permit: Option<SemaphorePermit<'a>>,
}

impl InFlight<'_> {
    #[inline]
    fn poll(&mut self, request: &mut Request, waker: &Waker) -> Poll<Result<Bytes, Error>> {
        let Some(ticket) = self.ticket else {
            self.ticket = Some(self.connection.submit(request, waker)?);
            return Poll::Pending;
        };
        let settled = ready!(lock(&self.connection.state).calls.poll(ticket, waker));
        Poll::Ready(match settled {
            Some((result, deadline)) => {
                self.ticket = None;
                // A retry must not start the timeout afresh.
                deadline.apply_to(request);
                result
            }
            None if request.message().is_one_way() => Err(timed_out("the call to be sent")),
            None => Err(timed_out("a reply")),
        })
    }
}

impl Drop for InFlight<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            let mut state = lock(&self.connection.state);
            if state.calls.abandon(ticket) {
                state.withheld += 1;
                self.permit.take().into_iter().for_each(SemaphorePermit::forget);
            }
            drop(state);
            self.connection.retire_if_silent();
        }
        if self.connection.is_retired() {
            // The driver waits for the last caller to leave.
            self.connection.retire();
        }
    }
}
