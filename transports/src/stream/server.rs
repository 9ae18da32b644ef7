//! The task that does the I/O of one connection of a server.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use avro_ipc::proto::server::ServerConnection;
use avro_ipc::server::Dispatcher;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::task::coop;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::busy_poll::BusyPoll;
use super::io::{Turn, drive, poll_read, poll_send};
use crate::net::monitor::Traffic;
use crate::net::socket::{Socket, close_gently};
use crate::net::timer::Timer;

/// Reads in one poll, after which other connections get their turn.
const READS_PER_POLL: usize = 4;
/// How long TLS and compression get to say goodbye.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(100);

pub(crate) struct Driver {
    socket: Socket,
    traffic: Arc<Traffic>,
    connection: ServerConnection,
    dispatcher: Dispatcher,
    timer: Timer,
    busy_poll: BusyPoll,
    /// Whether other handlers have had a turn to add to the current batch.
    has_yielded: bool,
    has_shut_down: bool,
}

impl Driver {
    pub(crate) fn new(
        socket: Socket,
        traffic: Arc<Traffic>,
        (connection, dispatcher): (ServerConnection, Dispatcher),
        busy_poll: Duration,
    ) -> Self {
        Self {
            socket,
            traffic,
            connection,
            dispatcher,
            timer: Timer::default(),
            busy_poll: BusyPoll::new(busy_poll),
            has_yielded: false,
            has_shut_down: false,
        }
    }

    /// Serves until the client is done, or the server stops and the connection has drained.
    pub(crate) async fn run(&mut self, stop: &CancellationToken) {
        let (mut stopped, mut is_stopping) = (pin!(stop.cancelled()), false);
        drive(|cx| {
            if !is_stopping && stopped.as_mut().poll(cx).is_ready() {
                is_stopping = true;
                self.connection.shut_down(Instant::now());
            }
            self.poll(cx)
        })
        .await;
    }

    /// Closes the socket. `notice` is for a client of another protocol.
    pub(crate) async fn close(mut self, notice: impl FnOnce() -> String) -> io::Result<()> {
        let ended = self.connection.close();
        if ended.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidData) {
            if !self.connection.is_established() {
                let _ = self.socket.write_all(notice().as_bytes()).await;
            }
            close_gently(&mut self.socket).await;
        } else if !self.has_shut_down {
            let _ = timeout(SHUTDOWN_TIMEOUT, self.socket.shutdown()).await;
        }
        ended
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Turn> {
        for _ in 0..READS_PER_POLL {
            let now = Instant::now();
            let wants_input = self.dispatcher.collect(&mut self.connection, cx.waker(), now);
            // A woken task runs next, which would mean one write for each answer. Going to the back
            // of the queue once lets the handlers that are ready add theirs.
            if self.connection.batch_may_grow() && !std::mem::replace(&mut self.has_yielded, true) {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            self.has_yielded = false;
            self.send(cx, now);
            if self.read(cx, wants_input, now).is_ready() {
                continue;
            }
            let wanted = self.connection.advance(now, || self.traffic.probe());
            if self.connection.is_finished() {
                return Poll::Ready(Turn::Finished);
            }
            if self.connection.is_half_closed() && !self.has_shut_down {
                self.has_shut_down = Pin::new(&mut self.socket).poll_shutdown(cx).is_ready();
            }
            if self.timer.poll(cx, wanted).is_pending() {
                let keeps_polling = self.connection.is_idle() && self.busy_poll.goes_on();
                return if keeps_polling { Poll::Ready(Turn::Yield) } else { Poll::Pending };
            }
        }
        // A client that never pauses must not keep the time limits from being applied.
        self.connection.advance(Instant::now(), || self.traffic.probe());
        Poll::Ready(Turn::Yield)
    }

    fn send(&mut self, cx: &mut Context<'_>, now: Instant) {
        while let Some(outbox) = self.connection.outbox() {
            match poll_send(cx, &mut self.socket, outbox) {
                Poll::Ready(Ok(())) => self.connection.on_written(now),
                Poll::Ready(Err(error)) => self.connection.on_write_error(error, now),
                Poll::Pending => break,
            }
        }
        self.dispatcher.set_backlog(self.connection.backlog());
    }

    /// Ready if something was read, or the stream has just ended.
    fn read(&mut self, cx: &mut Context<'_>, wants_input: bool, now: Instant) -> Poll<()> {
        let size = self.connection.read_size(wants_input, now);
        if size == 0 {
            return Poll::Pending;
        }
        match poll_read(cx, &mut self.socket, self.connection.deframer(), size) {
            Poll::Ready(Ok(Some(bytes))) => {
                let mut work = Vec::new();
                self.connection.on_received(&bytes, now, |token, next| work.push((token, next)));
                self.dispatcher.dispatch(work);
                self.busy_poll.arrived();
            }
            Poll::Ready(ended) => self.connection.end_input(ended.err()),
            // Tokio also holds back a read from a task that has used up its budget, and then wakes it.
            Poll::Pending if !coop::has_budget_remaining() => return Poll::Pending,
            Poll::Pending => {
                self.connection.on_caught_up();
                return Poll::Pending;
            }
        }
        Poll::Ready(())
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // Any failure has been reported, unless the whole server is being dropped.
        let _ = self.connection.close();
        self.dispatcher.close();
    }
}
