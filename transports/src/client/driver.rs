//! The task that does a client connection's I/O and keeps its deadlines.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use avro_ipc::{Error, ErrorKind};
use bytes::Bytes;
use tokio::time::{Instant, Sleep};

use super::connection::Connection;
use super::dialer::kind_of;
use super::slots::Ticket;
use super::wake_queue::WakeQueue;
use crate::framing::{Inbox, Outbox};
use crate::lock;
use crate::socket::{Socket, close_gently, give_way};

/// Reads in one poll, after which the callers get their turn.
const READS_PER_POLL: usize = 16;

pub(super) struct Driver {
    connection: Arc<Connection>,
    socket: Socket,
    inbox: Inbox,
    outbox: Outbox,
    /// The one-way calls in the outbox.
    one_ways: Vec<Ticket>,
    /// Whether the callers have had a turn to add to the current batch.
    yielded: bool,
    /// One timer serves all the calls, set for the earliest deadline.
    timer: Pin<Box<Sleep>>,
    /// Callers to wake once the lock is released.
    wakers: WakeQueue,
}

impl Driver {
    pub(super) fn new(connection: Arc<Connection>, socket: Socket, inbox: Inbox) -> Self {
        Self {
            connection,
            socket,
            inbox,
            outbox: Outbox::default(),
            one_ways: Vec::new(),
            yielded: false,
            timer: Box::pin(tokio::time::sleep_until(Instant::now())),
            wakers: WakeQueue::default(),
        }
    }

    pub(super) async fn run(mut self, peer: String) {
        if let Err(cause) = poll_fn(|cx| self.poll(cx)).await {
            tracing::debug!(target: "avro_ipc", peer, %cause, "a connection ended");
            let context = format!("the connection to {peer} was lost");
            self.fail_all(&Error::caused_by(kind_of(&cause), context, cause));
        }
        close_gently(&mut self.socket).await;
    }

    /// Ready once the connection is retired and has no callers, or has failed.
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        // Reading comes first, so that no call is written to a connection known to be closed.
        let polled = self.receive(cx).and_then(|()| self.send(cx));
        let finished = self.keep_time(cx);
        self.wakers.wake_some(cx);
        match polled {
            Ok(()) if !finished => Poll::Pending,
            ended => Poll::Ready(ended),
        }
    }

    fn receive(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        for _ in 0..READS_PER_POLL {
            match self.inbox.poll_read(cx, &mut self.socket)? {
                Poll::Pending => return Ok(()),
                Poll::Ready(0) => {
                    return Err(io::Error::new(
                        io::ErrorKind::UnexpectedEof,
                        "the server closed it",
                    ));
                }
                Poll::Ready(_) => {}
            }
            let mut state = lock(&self.connection.state);
            state.unanswered_since = None;
            while let Some(frame) = self.inbox.next()? {
                self.wakers.extend(state.calls.deliver(frame));
            }
        }
        give_way(cx);
        Ok(())
    }

    fn send(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        while self.outbox.poll_send(cx, &mut self.socket)?.is_ready() {
            let mut state = lock(&self.connection.state);
            state.blocked_since = None;
            for ticket in self.one_ways.drain(..) {
                self.wakers.extend(state.calls.settle(ticket, Ok(Bytes::new())));
            }
            if !state.calls.has_batch() {
                break;
            }
            // Tokio runs a woken task next, which would mean one write per call. Going to the back
            // of its queue once lets the callers that are ready add theirs. A lone one never waits.
            if state.calls.batch_may_grow() && !std::mem::replace(&mut self.yielded, true) {
                cx.waker().wake_by_ref();
                break;
            }
            self.yielded = false;
            self.outbox.load(state.calls.take_batch(&mut self.one_ways));
            let withheld = std::mem::take(&mut state.withheld);
            drop(state);
            self.connection.room.add_permits(withheld);
        }
        Ok(())
    }

    /// Ends overdue calls, arranges the next wake-up, and says whether the work is over.
    fn keep_time(&mut self, cx: &mut Context<'_>) -> bool {
        let mut state = lock(&self.connection.state);
        if let Some(now) = state.calls.start_clocks() {
            state.unanswered_since.get_or_insert(now);
        }
        while let Some(next) = state.calls.next_deadline() {
            if self.timer.deadline() != next {
                self.timer.as_mut().reset(next);
            }
            if self.timer.as_mut().poll(cx).is_pending() {
                break;
            }
            state.calls.expire(Instant::now(), &mut self.wakers);
        }
        if !self.outbox.is_idle() {
            state.blocked_since.get_or_insert_with(Instant::now);
        }
        if state.calls.has_batch() && self.outbox.is_idle() && !self.yielded {
            // A call came in since `send` looked.
            cx.waker().wake_by_ref();
        }
        if !self.yielded {
            state.driver = Some(cx.waker().clone());
        }
        let finished = self.connection.is_retired() && !state.calls.has_callers();
        let awaits_reply = state.calls.awaits_reply();
        drop(state);
        if awaits_reply && self.wakers.is_empty() && !self.yielded {
            self.inbox.watch(cx);
        }
        finished
    }

    fn fail_all(&mut self, error: &Error) {
        self.connection.retire();
        lock(&self.connection.state).calls.fail_all(error, &mut self.wakers);
        self.wakers.wake_all();
    }
}

/// Callers on another runtime must not wait for a driver whose own runtime has shut down.
impl Drop for Driver {
    fn drop(&mut self) {
        self.fail_all(&Error::new(ErrorKind::Connection, "the connection's task was stopped"));
    }
}
